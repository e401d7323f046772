from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments import common


class SmoothedSurface(NamedTuple):
    """The widths are those of the kernel, at the degree that was used.

    ``area_loss`` is the share of the surface's area that the smoothed one lacks.
    """

    smoothed: Path
    coefficients: Path
    degree: int
    degree_set_by: str
    rmse_mm: float
    fwhm_rad: float
    fwhm_mm: float
    converged: bool
    residual: float
    iterations: int
    area_loss: float


def spharm(
    surface: common.Surface,
    sphere: common.Sphere,
    *,
    out_dir: Path,
    degree: common.Degree = None,
    bandwidth: common.Bandwidth = 1e-4,
    method: common.Method = "least-squares",
    passes: common.Passes = 20,
) -> SmoothedSurface:
    """Smooth a surface by weighted spherical harmonics."""
    import math

    from morphosphere.io import write_coefficients, write_surface
    from morphosphere.io.registrations import registered_to
    from morphosphere.io.surfaces import hemisphere, read_sphere, read_surface, vertex_order
    from morphosphere.studies.surfaces.fitting import checked_fit, fit_status

    mesh, side = read_surface(surface), hemisphere(surface, sphere)
    ball, order = read_sphere(sphere, of=mesh), vertex_order(surface, sphere)
    fit = checked_fit(mesh.vertices, ball, degree, bandwidth, method, passes)
    status, smoothed = fit_status(fit), mesh.with_vertices(fit.smoothed)
    return SmoothedSurface(
        smoothed=write_surface(out_dir / "smoothed.surf.gii", smoothed, side, order=order),
        coefficients=write_coefficients(
            out_dir / "coefficients.npz",
            fit.series,
            side,
            registered_to=registered_to(sphere, ball),
        ),
        rmse_mm=fit.rmse,
        fwhm_mm=status["fwhm_rad"] * math.sqrt(mesh.face_areas.sum() / (4 * math.pi)),
        area_loss=1 - smoothed.face_areas.sum() / mesh.face_areas.sum(),
        **status,
    )
