"""The folding pattern that surfaces are registered to."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.locate import SphereLocator
from morphosphere.core.mesh import Mesh
from morphosphere.core.sphere import unit_sphere
from morphosphere.core.topology import closed_surface
from morphosphere.surface.registration.grid import LEVEL, coarsened, grid
from morphosphere.surface.registration.pattern import measure

_MEANS = ("depth", "curvature")
_VARIANCES = ("depth_variance", "curvature_variance")
# Of the mean variance. A small cohort agrees by chance in places, which must not pin the warp.
_VARIANCE_FLOOR = 0.5


@dataclass(frozen=True, eq=False)
class Template:
    """Mean maps (n,) on a unit sphere, positive in sulci, and optionally their variances (n,).

    Units do not matter, as long as a variance has the square of its mean's unit.
    ``freesurfer_space`` says that the maps were averaged over FreeSurfer's spheres, so that a
    subject's map is redone in their manner before it is warped. ``white`` (n, 3) is the mean white
    surface; with it, the warp also matches where the surface lies and which way it faces.
    """

    sphere: Mesh
    depth: Floats
    curvature: Floats
    depth_variance: Floats | None = None
    curvature_variance: Floats | None = None
    freesurfer_space: bool = False
    white: Floats | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "sphere", closed_surface(unit_sphere(self.sphere)))
        if (self.depth_variance is None) != (self.curvature_variance is None):
            raise InputError("a template needs the variance of both its maps, or of neither.")
        for name in _MEANS if self.depth_variance is None else _MEANS + _VARIANCES:
            object.__setattr__(self, name, self._checked(name))
        if self.white is not None and np.shape(self.white) != self.sphere.vertices.shape:
            raise InputError(
                f"the template's white surface has shape {np.shape(self.white)}, but its sphere "
                f"has {self.sphere.n_vertices} vertices."
            )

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

    def on_grid(self) -> tuple[Floats, Floats]:
        """The means on the common grid, and how much each place counts; both (10242, 2).

        A place counts as one over its variance, scaled to average 1.
        """
        means = self._resampled(_MEANS)
        if self.depth_variance is None:
            return means, np.ones_like(means)
        variances = self._resampled(_VARIANCES)
        floor = _VARIANCE_FLOOR * variances.mean(axis=0) + 1e-6 * means.var(axis=0)
        precisions = 1 / (variances + floor)
        return means, precisions / precisions.mean(axis=0)

    def white_on_grid(self) -> Floats | None:
        """The white surface's positions (10242, 3) on the common grid, if it has them."""
        return None if self.white is None else self._resampled(("white",))

    def _resampled(self, names: tuple[str, ...]) -> Floats:
        level = LEVEL + (self.sphere.n_vertices > 2 * grid(LEVEL).n_vertices)
        interpolation = SphereLocator(self.sphere).interpolation(grid(level).vertices)
        columns = np.column_stack([getattr(self, name) for name in names])
        return coarsened(interpolation @ columns, LEVEL)


def template_from_maps(
    sphere: Mesh, sulc: Floats, curv: Floats, white: Mesh | None = None
) -> Template:
    """A template from sulcal depth and curvature with FreeSurfer's signs, such as fsaverage's.

    Give its mean ``white`` surface too, if it has one: regions then line up better.
    """
    return Template(
        sphere, sulc, curv, freesurfer_space=True, white=white.vertices if white else None
    )


def template_from_surface(surface: Mesh, sphere: Mesh) -> Template:
    """One surface as the target, in the frame of its spherical map."""
    _, _, pattern = measure(surface, sphere)
    return Template(grid(LEVEL), pattern.maps[:, 0], pattern.maps[:, 1])
