"""The diffusion analysis, and what it costs as measured on one core."""

import math

from morphosphere.diffusion.shells import FIBRE_DEGREE, USUAL_DEGREE
from morphosphere.io.images import read_header
from morphosphere.pipelines.analyses.analysis import Analysis, ModelSize, Use
from morphosphere.pipelines.analyses.odf.job import diffusion_job
from morphosphere.pipelines.analyses.odf.options import OdfOptions
from morphosphere.pipelines.analyses.odf.quality import QUALITY
from morphosphere.pipelines.analyses.odf.responses import MOST_PEOPLE
from morphosphere.pipelines.analyses.odf.scans import DiffusionPlan, DiffusionScan
from morphosphere.pipelines.analyses.odf.tables import diffusion_tables
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.options.declaration import Choice


def _scan_use(scan: DiffusionScan, options: OdfOptions) -> Use:
    headers = [read_header(series.dwi, channels=True) for series in scan.series]
    voxels, is_csa = [math.prod(header.grid) for header in headers], options.odf_model == "csa"
    degree = options.odf_degree or (USUAL_DEGREE if is_csa else FIBRE_DEGREE)
    coefficients = (degree + 1) * (degree + 2) // 2
    effort = max(1, coefficients / 45) ** 3 if is_csa else 3
    seconds = 5 * len(voxels) + 5e-5 * sum(voxels) * effort
    if scan.preparations:  # Any job may have to wait while the cohort's responses are made.
        seconds += MOST_PEOPLE * (1 + 1e-7 * voxels[0] * headers[0].channels)
    maps = (3 if is_csa else 4) * coefficients
    floats = max(n * (h.channels + maps) for n, h in zip(voxels, headers, strict=True))
    return Use(seconds, 300 + 6e-6 * floats)


def _product_bytes(scan: DiffusionScan, options: OdfOptions, name: str) -> float:
    brain = math.prod(read_header(scan.series[0].dwi, channels=True).grid) // 3
    degree, parameter = options.odf_degree or 8, parse_name(name)[0].get("param", "")
    values = {"odf": (degree + 1) * (degree + 2) // 2, "peaks": 9, "tensor": 6, "direction": 3}
    return 4 * brain * values.get(parameter, bool(parameter))


def _model_size(scan: DiffusionScan, options: OdfOptions) -> ModelSize:
    brain = math.prod(read_header(scan.series[0].dwi, channels=True).grid) // 3
    return ModelSize(brain * (options.components or 6), 5e-5 * brain, 2000)


ANALYSIS = Analysis(
    name="odf",
    title="Diffusion",
    place="diffusion scans",
    plan=DiffusionPlan,
    job=diffusion_job,
    quality=QUALITY,
    scan_use=_scan_use,
    model_size=_model_size,
    product_bytes=_product_bytes,
    query="dwi",
    tables=diffusion_tables,
    tabulates_models=True,
    own_choices=(
        Choice(
            "Preprocessing",
            "Preprocessed by",
            "scans from one program, chosen by --derivatives",
            of_source=True,
        ),
        Choice(
            "TensorShells", "Tensor's shells (s/mm^2)", "one protocol, chosen by --bids-filter-file"
        ),
        Choice("OdfShells", "ODF's shells (s/mm^2)", "one protocol, or the same --shell"),
        Choice("Response", "Response", "one output folder, or the same --response"),
    ),
)
