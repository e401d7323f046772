"""Resampling weights, shared by consecutive nodes that use the same two spheres."""

from pathlib import Path

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.labels import UNASSIGNED, Labels
from morphosphere.core.remembering import remembered
from morphosphere.io.files import file_digest, require_content
from morphosphere.io.fsaverage import density_of, fsaverage_sphere
from morphosphere.io.registrations import registered_to, require_one_template
from morphosphere.io.surface_names import FSAVERAGE, FSLR
from morphosphere.io.surfaces import hemisphere, read_labels, read_sphere, vertex_order
from morphosphere.studies.surfaces.fslr import fslr_density, fslr_grid, on_fsaverage
from morphosphere.surface.resampling import Resampler


def resampler_between(
    sphere: Path, target: Path | None, density: str, *, backwards: bool = False
) -> Resampler:
    """From a sphere to the target or, without one, to the fsaverage grid; or backwards."""
    files = [path for path in (sphere, target) if path]
    for path in files:
        require_content(path)
    return _resampler(sphere, target, density, backwards, tuple(map(file_digest, files)))


def order_reached(sphere: Path, target: Path | None, *, backwards: bool = False) -> str | None:
    """The template whose vertices the results of ``resampler_between`` have."""
    end = sphere if backwards else target
    return vertex_order(end) if end else FSAVERAGE


def grid_asked(target: Path | None, space: str, side: str | None) -> Path | None:
    """The sphere to resample to; None for the grid of fsaverage."""
    if target and space == FSLR:
        raise InputError("give either --target or --space fsLR.")
    return fslr_grid(side) if space == FSLR else target


def grid_of(path: Path, n_vertices: int, side: str | None) -> tuple[Path | None, str]:
    """The target and density for ``resampler_between``, to carry this file back from its grid."""
    if density := fslr_density(path, n_vertices):
        return fslr_grid(side, density), density
    return None, fsaverage_density(path, n_vertices)


def fsaverage_density(path: Path, n_vertices: int) -> str:
    """The grid of a map or parcellation that is to be carried back from fsaverage."""
    if (order := vertex_order(path)) not in (None, FSAVERAGE):
        raise InputError(
            f"{path} is on {order}, not on fsaverage. Name that template's sphere with --target."
        )
    return density_of(n_vertices)


def majority_labels(
    labels: list[Path],
    spheres: list[Path],
    density: str,
    side: str | None,
    target: Path | None = None,
) -> Labels:
    """At each vertex of the grid, the region that most parcellations have there, by name."""
    regions, votes = {UNASSIGNED.name: UNASSIGNED}, dict[str, np.ndarray]()
    for parcellation, sphere in zip(labels, spheres, strict=True):
        resampler = resampler_between(sphere, target, density)
        own = read_labels(parcellation, resampler.source.n_vertices, side)
        for key in np.unique(keys := resampler.labels(own.keys)).tolist():
            name = (region := own.regions.get(key, UNASSIGNED)).name
            regions.setdefault(name, region)
            votes[name] = votes.get(name, 0) + (keys == key).astype(np.int32)
    winners = np.argmax([votes.get(name, 0 * keys) for name in regions], axis=0)
    return Labels(winners, dict(enumerate(regions.values())))


@remembered(2, always=True)
def _resampler(
    sphere: Path, target: Path | None, density: str, backwards: bool, _contents: tuple[str, ...]
) -> Resampler:
    own, other = read_sphere(sphere), read_sphere(target) if target else fsaverage_sphere(density)
    side, advice = (
        hemisphere(sphere, target, ordered=False),
        "name its template's sphere with --target",
    )
    if not target:
        own = on_fsaverage(sphere, own, side, advice)
    elif {registered_to(sphere, own), registered_to(target, other)} == {FSAVERAGE, FSLR}:
        own, other = (
            on_fsaverage(sphere, own, side, advice),
            on_fsaverage(target, other, side, advice),
        )
    else:
        require_one_template({sphere: own, target: other})
    return Resampler(other, own) if backwards else Resampler(own, other)
