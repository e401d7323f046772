"""Check a surface and its maps against a model, and make the model's features of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.io import surfaces
from morphosphere.io.files import naming
from morphosphere.parcellation.rings import vertex_count
from morphosphere.studies.parcellation.folding import Folding
from morphosphere.studies.parcellation.placing import Placed, place
from morphosphere.studies.parcellation.stored_models import SurfaceModel

# A map's mean may lie this many training deviations off, and its own be this many times theirs.
_MOST_SHIFT, _MOST_SCALING = 4.0, 5.0


class ModelInputs(NamedTuple):
    """``features`` are (vertices, columns), on the icosphere one level above the network's."""

    surface: Mesh
    placed: Placed
    features: Floats


def model_inputs(
    model: SurfaceModel,
    surface: Path,
    hemi: str,
    sphere: Path | None,
    maps: Sequence[Path] | None,
    names: Sequence[str] | None,
) -> ModelInputs:
    """Register a white surface and sample its features. Maps unlike the model's are refused."""
    definition, level = model.definition, model.network.level
    files = _in_order(maps or [], names, definition.maps)
    surfaces.hemisphere(surface, sphere, *files.values(), given=hemi)
    mesh = surfaces.read_surface(surface)
    if mesh.n_vertices < (least := min(vertex_count(level), definition.fewest_vertices) // 2):
        raise InputError(
            f"{surface} has {mesh.n_vertices:,} vertices, too coarse a resolution for this model, "
            f"which needs {least:,} or more. Give the full surface."
        )
    values = [read_known(path, mesh, hemi) for path in files.values()]
    given = surfaces.read_sphere(sphere, of=mesh) if sphere else None
    with naming(surface):
        placed = place(mesh, given, hemi, model.template)
    folding = Folding(mesh, hemi, placed, level + 1)
    side = definition.side_for(hemi, mirror=True)
    features = folding.features(definition.features, model.template, values, side)
    _require_usual(model, files, features)
    return ModelInputs(mesh, placed, features)


def read_known(path: Path, mesh: Mesh, hemi: str) -> Floats:
    """A single map that has a value somewhere."""
    values = surfaces.read_single_map(path, mesh.n_vertices, hemi)
    if np.isnan(values).all():
        raise InputError(f"{path} is NaN at every vertex.")
    return values


def _in_order(
    maps: Sequence[Path], names: Sequence[str] | None, needed: list[str]
) -> dict[str, Path]:
    names = names or [surfaces.measure_name(path) for path in maps]
    if len(names) != len(maps):
        raise InputError(f"{len(maps)} maps need as many names, not {', '.join(names)}.")
    if sorted(names) != sorted(needed):
        raise InputError(
            f"the model's features include {_listed(needed)}, but it was given {_listed(names)}. "
            "Give its maps with --maps, and say which is which with --names."
        )
    return {name: maps[list(names).index(name)] for name in needed}


def _listed(names: Sequence[str]) -> str:
    return f"the maps {', '.join(names)}" if names else "no maps"


def _require_usual(model: SurfaceModel, files: Mapping[str, Path], features: Floats) -> None:
    network = model.network
    for column, (name, path) in enumerate(files.items(), -len(files)):
        mean, spread = features[:, column].mean(dtype=float), features[:, column].std(dtype=float)
        usual_mean, usual_spread = network.means[column], network.deviations[column]
        # A map that is constant over each hemisphere, such as age, has no spread to compare.
        is_scaled = not usual_spread / _MOST_SCALING < spread < usual_spread * _MOST_SCALING
        is_shifted = abs(mean - usual_mean) > _MOST_SHIFT * usual_spread
        if (is_scaled and spread > 1e-5 * abs(mean)) or is_shifted:
            raise InputError(
                f"{path} is unlike the model's feature {name}: its values are {mean:.3g} ± "
                f"{spread:.3g}, where training had {usual_mean:.3g} ± {usual_spread:.3g}. "
                "Check the file and its units."
            )
