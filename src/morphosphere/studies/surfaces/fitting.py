"""A SPHARM fit that is either sound or refused."""

from typing import Any, Literal

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import ConvergenceError
from morphosphere.core.mesh import Mesh
from morphosphere.surface.spharm.fit import SpharmFit, fit_spharm
from morphosphere.surface.spharm.width import effective_fwhm


def checked_fit(
    values: Floats,
    sphere: Mesh,
    degree: int | None,
    bandwidth: float,
    method: Literal["least-squares", "irf"] = "least-squares",
    passes: int = 1,
) -> SpharmFit:
    """Least squares must converge. Residual fitting stops after its passes, as asked."""
    fit = fit_spharm(
        values, sphere.vertices, degree=degree, bandwidth=bandwidth, method=method, passes=passes
    )
    if method == "least-squares" and not fit.converged:
        raise ConvergenceError(
            f"the sphere's {sphere.n_vertices} points leave gaps too wide to determine degree "
            f"{fit.series.degree} (residual {fit.residual:.1e} after {fit.iterations} steps). "
            "Lower the degree, or omit it to have it chosen."
        )
    return fit


def fit_status(fit: SpharmFit) -> dict[str, Any]:
    """The outputs that every fitting node reports."""
    return {
        "degree": fit.series.degree,
        "degree_set_by": fit.choice.stopped_by if fit.choice else "parameter",
        "fwhm_rad": effective_fwhm(fit.series.degree, fit.series.bandwidth),
        "converged": fit.converged,
        "residual": fit.residual,
        "iterations": fit.iterations,
    }
