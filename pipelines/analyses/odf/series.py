"""How the app's options apply to one diffusion series."""

from morphosphere.io.images import Header
from morphosphere.pipelines.analyses.odf.options import OdfOptions
from morphosphere.studies.diffusion.acquisitions import RESPONSE_NAMES, Acquisition, OdfPlan
from morphosphere.workflows.diffusion import Series


def plan_of(
    series: Series, options: OdfOptions, header: Header | None = None
) -> tuple[Acquisition, OdfPlan]:
    """A series' gradients, and the shells and degree at which it will be fitted."""
    files = (series.dwi, series.bval, series.bvec, series.grad)
    scan = Acquisition.read(*files, options.b0_threshold, header)
    given = {tissue: getattr(options, name) for tissue, name in RESPONSE_NAMES.items()}
    settings = (options.shell, options.odf_degree, options.odf_regularisation, given)
    return scan, OdfPlan.settle(scan, options.odf_model, *settings)
