from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Bandwidth, Sphere, Surface


class FittedShape(NamedTuple):
    """``smoothed`` is the fit on an icosphere of 2,562 vertices."""

    smoothed: Path
    coefficients: Path
    volume_mm3: float
    centre_x_mm: float
    rmse_mm: float
    converged: bool
    residual: float
    iterations: int


def shape_fit(
    surface: Surface,
    sphere: Sphere,
    *,
    out_dir: Path,
    degree: Annotated[int, "Highest degree, the same for every shape of a study."] = 24,
    bandwidth: Bandwidth = 1e-3,
) -> FittedShape:
    """Fit weighted SPHARM to a structure, on the axes of its first-order ellipsoid."""
    from morphosphere.core.icosphere import icosphere
    from morphosphere.io import read_sphere, read_surface, write_coefficients, write_surface
    from morphosphere.surface import evaluate_spharm
    from morphosphere.surface.shapes.series import enclosed_volume, fit_shape, on_ellipsoid_axes

    mesh, grid = read_surface(surface), icosphere(4)
    fit = fit_shape(mesh, read_sphere(sphere, of=mesh), degree, bandwidth)
    shape = on_ellipsoid_axes(fit.series)
    smoothed = grid.with_vertices(evaluate_spharm(shape, grid.vertices))
    return FittedShape(
        write_surface(out_dir / "smoothed.surf.gii", smoothed, order=None),
        write_coefficients(out_dir / "coefficients.npz", shape),
        enclosed_volume(shape),
        smoothed.vertices[:, 0].mean(),
        fit.rmse,
        fit.converged,
        fit.residual,
        fit.iterations,
    )
