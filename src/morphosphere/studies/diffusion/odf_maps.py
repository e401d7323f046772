"""The maps of one scan's ODFs, apart from its signal so that a tensor does not load numba."""

from morphosphere.core.arrays import Floats
from morphosphere.diffusion.fit import Method, OdfFit, fit_odf
from morphosphere.diffusion.measures import generalised_fa, odf_entropy
from morphosphere.diffusion.models import csa_model, csd_model
from morphosphere.diffusion.peaks import odf_peaks
from morphosphere.diffusion.response import estimate_response
from morphosphere.studies.diffusion.acquisitions import OdfPlan
from morphosphere.studies.diffusion.signal import Signal


def odf_maps(
    signal: Signal, plan: OdfPlan, method: Method
) -> tuple[OdfFit, Floats | None, dict[str, Floats]]:
    """The planned fit, the response that a deconvolution used, and the maps by name."""
    attenuation, directions = signal.attenuation(plan.shell.volumes), plan.shell.directions
    fibre, degree = plan.response, plan.degree
    if plan.model == "csa":
        model = csa_model(directions, degree, plan.regularisation)
    else:
        if fibre is None:
            fibre = estimate_response(attenuation, signal.b0, directions, signal.tensors, degree)
        model = csd_model(directions, fibre, degree, plan.regularisation)
    fit = fit_odf(attenuation, model, method)
    maps = {
        "odf": fit.coefficients,
        "peaks": odf_peaks(fit.coefficients).reshape(-1, 9),
        "minimum": fit.minimum,
        "misfit": fit.misfit,
        "gfa": generalised_fa(fit.coefficients),
        "entropy": odf_entropy(fit.coefficients),
    }
    return fit, fibre, maps if fibre is None else maps | {"density": fit.mass * signal.b0}
