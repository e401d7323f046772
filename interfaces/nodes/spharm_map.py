from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments import common


class SmoothedMeasure(NamedTuple):
    """``rmse`` is in the map's unit, over the vertices that have a value."""

    smoothed: Path
    coefficients: Path
    degree: int
    degree_set_by: str
    rmse: float
    fwhm_rad: float
    converged: bool
    residual: float
    iterations: int


def spharm_map(
    values: common.Values,
    sphere: common.Sphere,
    *,
    out_dir: Path,
    degree: common.Degree = None,
    bandwidth: common.Bandwidth = 1e-4,
    mask: common.Mask = None,
    method: common.Method = "least-squares",
    passes: common.Passes = 20,
) -> SmoothedMeasure:
    """Smooth a per-vertex measure by weighted spherical harmonics.

    Masked vertices are bridged from the values around them, and come out as NaN.
    """
    import numpy as np

    from morphosphere.io import hemisphere, read_sphere, vertex_order, write_coefficients, write_map
    from morphosphere.io.registrations import registered_to
    from morphosphere.studies.surfaces.fitting import checked_fit, fit_status
    from morphosphere.studies.surfaces.masked_maps import read_masked
    from morphosphere.surface import fill_outside

    ball, side = read_sphere(sphere), hemisphere(values, sphere, mask)
    data = read_masked(values, ball, mask, side)
    fit = checked_fit(fill_outside(ball, data), ball, degree, bandwidth, method, passes)
    smoothed = np.where(np.isnan(data), np.nan, fit.smoothed)
    order = vertex_order(values, sphere, mask)
    return SmoothedMeasure(
        smoothed=write_map(out_dir / "smoothed.shape.gii", smoothed, side, order=order),
        coefficients=write_coefficients(
            out_dir / "coefficients.npz",
            fit.series,
            side,
            registered_to=registered_to(sphere, ball),
        ),
        rmse=np.sqrt(np.nanmean((smoothed - data) ** 2)),
        **fit_status(fit),
    )
