"""Check a hemisphere's files before anything is computed from them."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.core.sizes import require_thickness
from morphosphere.io import surfaces
from morphosphere.io.files import naming, require_content
from morphosphere.io.volumes import check_label_header
from morphosphere.workflows.cortex import Hemisphere

_LEAST_OF_EACH_SIGN = 0.02


def quick_problems(inputs: Hemisphere) -> list[str]:
    """From headers and sizes alone, so that it can run on every subject before the first starts."""
    counts: dict[Path, int | None] = {}

    def count(path: Path) -> None:
        counts[path] = surfaces.vertex_count(path, inputs.hemi)

    arrays = (inputs.white, inputs.pial, inputs.registered_sphere, inputs.thickness, inputs.sulc)
    checks = [partial(count, path) for path in arrays if path]
    checks += [partial(require_content, path) for path in inputs.atlases.values()]
    if inputs.segmentation:
        checks.append(partial(_check_segmentation, inputs.segmentation))
    if inputs.cortex:
        checks.append(partial(require_content, inputs.cortex, text=True))
    problems = list(_complaints(checks))
    if expected := counts.get(inputs.white):
        problems += [
            f"{path} has {found} vertices, but {inputs.white.name} has {expected}. "
            "They come from different reconstructions."
            for path, found in counts.items()
            if found not in (None, expected)
        ]
    return problems


def deep_problems(inputs: Hemisphere) -> list[str]:
    """From the full content: topology, vertex order, lengths and possible values."""
    try:
        white = surfaces.read_surface(inputs.white)
    except InputError as error:
        return [str(error)]

    size = white.n_vertices
    readers: list[tuple[Path | None, Callable[[Path], object]]] = [
        (inputs.pial, partial(surfaces.read_partner, first_path=inputs.white, first=white)),
        (inputs.registered_sphere, partial(surfaces.read_sphere, of=white)),
        (inputs.thickness, partial(_check_thickness, white=white)),
        (inputs.sulc, partial(_check_depth, size=size)),
        (inputs.cortex, partial(surfaces.read_mask, n_vertices=size)),
        *(
            (path, partial(surfaces.read_labels, n_vertices=size))
            for path in inputs.atlases.values()
        ),
    ]
    return list(_complaints([partial(read, path) for path, read in readers if path]))


def _check_segmentation(path: Path) -> None:
    check_label_header(path)


def _check_thickness(path: Path, white: Mesh) -> None:
    with naming(path):
        require_thickness(surfaces.read_single_map(path, white.n_vertices), white.length)


def _check_depth(path: Path, size: int) -> None:
    depth = surfaces.read_single_map(path, size)
    if min(np.mean(depth > 0), np.mean(depth < 0)) < _LEAST_OF_EACH_SIGN:
        raise InputError(
            f"{path} is given as sulcal depth, which is positive in sulci and negative on gyri, "
            f"but it runs from {np.nanmin(depth):.3g} to {np.nanmax(depth):.3g}. It may be another "
            "measure. Restore it, or remove it to have the depth computed."
        )


def _complaints(checks: list[partial[object]] | list[partial[None]]) -> Iterator[str]:
    for check in checks:
        try:
            check()
        except InputError as error:
            yield str(error)
