"""Resampling weights, shared by consecutive nodes that use the same two spheres."""

from functools import lru_cache
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.io.files import file_digest, require_content
from morphosphere.io.fsaverage import fsaverage_sphere
from morphosphere.io.surfaces import is_unregistered, read_sphere
from morphosphere.surface.resampling import Resampler


def resampler_between(
    sphere: Path, target: Path | None, density: str, *, backwards: bool = False
) -> Resampler:
    """From a sphere to the target or, without one, to the fsaverage grid; or backwards."""
    files = [path for path in (sphere, target) if path]
    for path in files:
        require_content(path)
    if not target and is_unregistered(sphere):
        raise InputError(
            f"{sphere} is not registered to fsaverage. Give sphere.reg or the result of "
            "sphere-register, or name another sphere with --target."
        )
    return _resampler(sphere, target, density, backwards, tuple(map(file_digest, files)))


@lru_cache(maxsize=2)
def _resampler(
    sphere: Path, target: Path | None, density: str, backwards: bool, _contents: tuple[str, ...]
) -> Resampler:
    own, other = read_sphere(sphere), read_sphere(target) if target else fsaverage_sphere(density)
    return Resampler(other, own) if backwards else Resampler(own, other)
