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
    subject's map is redone in their manner before it is warped.
    """

    sphere: Mesh
    depth: Floats
    curvature: Floats
    depth_variance: Floats | None = None
    curvature_variance: Floats | None = None
    freesurfer_space: bool = False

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

    def on_grid(self) -> tuple[Floats, Floats]:
        """The means on the common grid, and how much each place counts; both (10242, 2).

        A place counts as one over its variance, scaled to average 1.
        """
        level = LEVEL + (self.sphere.n_vertices > 2 * grid(LEVEL).n_vertices)
        interpolation = SphereLocator(self.sphere).interpolation(grid(level).vertices)

        def resampled(names: tuple[str, ...]) -> Floats:
            columns = np.column_stack([getattr(self, name) for name in names])
            return coarsened(interpolation @ columns, LEVEL)

        means = resampled(_MEANS)
        if self.depth_variance is None:
            return means, np.ones_like(means)
        variances = resampled(_VARIANCES)
        floor = _VARIANCE_FLOOR * variances.mean(axis=0) + 1e-6 * means.var(axis=0)
        precisions = 1 / (variances + floor)
        return means, precisions / precisions.mean(axis=0)


def template_from_maps(sphere: Mesh, sulc: Floats, curv: Floats) -> Template:
    """A template from sulcal depth and curvature with FreeSurfer's signs, such as fsaverage's."""
    return Template(sphere, sulc, curv, freesurfer_space=True)


def template_from_surface(surface: Mesh, sphere: Mesh) -> Template:
    """One surface as the target, in the frame of its spherical map."""
    _, _, pattern = measure(surface, sphere)
    return Template(grid(LEVEL), pattern.maps[:, 0], pattern.maps[:, 1])
