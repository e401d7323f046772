"""The folding pattern that surfaces are registered to."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.mesh import Mesh
from morphosphere.core.sphere import unit_sphere
from morphosphere.core.topology import closed_surface
from morphosphere.surface.registration.grid import grid, level_of
from morphosphere.surface.registration.pattern import folding_pattern

_MEANS = ("depth", "curvature")
_VARIANCES = ("depth_variance", "curvature_variance")


@dataclass(frozen=True, eq=False)
class Template:
    """Mean maps (n,) on a unit sphere, positive in sulci, and optionally their variances (n,).

    Units do not matter, as long as a variance has the square of its mean's unit.
    """

    sphere: Mesh
    depth: Floats
    curvature: Floats
    depth_variance: Floats | None = None
    curvature_variance: Floats | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "sphere", closed_surface(unit_sphere(self.sphere)))
        if (self.depth_variance is None) != (self.curvature_variance is None):
            raise InputError("a template needs the variance of both its maps, or of neither.")
        for name in _MEANS if self.depth_variance is None else _MEANS + _VARIANCES:
            object.__setattr__(self, name, self._checked(name))

    def _checked(self, name: str) -> Floats:
        values = np.asarray(getattr(self, name), np.float64)
        if values.shape != (self.sphere.n_vertices,):
            raise InputError(
                f"the template's {name} has shape {values.shape}, but its sphere has "
                f"{self.sphere.n_vertices} vertices."
            )
        if broken := np.count_nonzero(~np.isfinite(values)):
            raise InputError(f"the template's {name} is NaN or infinite at {broken} vertices.")
        if name in _VARIANCES and values.min() < 0:
            raise InputError(f"the template's {name} is negative, down to {values.min():.3g}.")
        if name in _MEANS and np.ptp(values) == 0:
            raise InputError(f"the template's {name} is constant, so there is nothing to match.")
        return values

    def to_arrays(self) -> dict[str, NDArray[np.generic]]:
        """Named arrays for ``numpy.savez``."""
        maps = {name: getattr(self, name) for name in _MEANS + _VARIANCES}
        present = {name: values for name, values in maps.items() if values is not None}
        return {"vertices": self.sphere.vertices, "faces": self.sphere.faces, **present}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, ArrayLike]) -> "Template":
        """The inverse of ``to_arrays``. Other names are ignored."""
        if missing := [name for name in ("vertices", "faces", *_MEANS) if name not in arrays]:
            raise InputError(f"this is not a template: it lacks {some_of(missing)}.")
        maps = {name: np.asarray(arrays[name]) for name in _MEANS + _VARIANCES if name in arrays}
        return cls(Mesh(np.asarray(arrays["vertices"]), np.asarray(arrays["faces"])), **maps)


def template_from_maps(sphere: Mesh, sulc: Floats, curv: Floats) -> Template:
    """A template from sulcal depth and curvature with FreeSurfer's signs, such as fsaverage's."""
    return Template(sphere, sulc, curv)


def template_from_surface(surface: Mesh, sphere: Mesh) -> Template:
    """One surface as the target, in the frame of its spherical map."""
    maps = folding_pattern(surface, sphere).maps
    return Template(grid(level_of(maps)), *maps.T)
