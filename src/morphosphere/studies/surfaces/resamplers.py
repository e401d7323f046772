"""Resampling weights, shared by consecutive nodes that use the same two spheres."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.labels import UNASSIGNED, Labels
from morphosphere.io.files import file_digest, require_content
from morphosphere.io.fsaverage import density_of, fsaverage_sphere
from morphosphere.io.registrations import require_fsaverage, require_one_template
from morphosphere.io.surface_names import FSAVERAGE
from morphosphere.io.surfaces import read_labels, read_sphere, vertex_order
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


def fsaverage_density(path: Path, n_vertices: int) -> str:
    """The grid of a map or parcellation that is to be carried back from fsaverage."""
    if (order := vertex_order(path)) not in (None, FSAVERAGE):
        raise InputError(
            f"{path} is on {order}, not on fsaverage. Name that template's sphere with --target."
        )
    return density_of(n_vertices)


def majority_labels(
    labels: list[Path], spheres: list[Path], density: str, side: str | None
) -> Labels:
    """At each vertex of fsaverage, the region that most parcellations have there, by name."""
    regions, votes = {UNASSIGNED.name: UNASSIGNED}, dict[str, np.ndarray]()
    for parcellation, sphere in zip(labels, spheres, strict=True):
        resampler = resampler_between(sphere, None, density)
        own = read_labels(parcellation, resampler.source.n_vertices, side)
        for key in np.unique(keys := resampler.labels(own.keys)).tolist():
            name = (region := own.regions.get(key, UNASSIGNED)).name
            regions.setdefault(name, region)
            votes[name] = votes.get(name, 0) + (keys == key).astype(np.int32)
    winners = np.argmax([votes.get(name, 0 * keys) for name in regions], axis=0)
    return Labels(winners, dict(enumerate(regions.values())))


@lru_cache(maxsize=2)
def _resampler(
    sphere: Path, target: Path | None, density: str, backwards: bool, _contents: tuple[str, ...]
) -> Resampler:
    own, other = read_sphere(sphere), read_sphere(target) if target else fsaverage_sphere(density)
    if target:
        require_one_template({sphere: own, target: other})
    else:
        require_fsaverage(sphere, own, "name its template's sphere with --target")
    return Resampler(other, own) if backwards else Resampler(own, other)
