"""The options and measures of the diffusion analysis."""

from dataclasses import dataclass
from math import inf
from pathlib import Path

from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.options.declaration import Choice, Measure, section

_scan, _model = section("participant level, odf"), section("group level, odf")


def _nominal(b: float) -> int:
    from morphosphere.diffusion.shells import nominal_b

    return nominal_b(b)


@dataclass(frozen=True)
class OdfOptions(Options):
    """Those that are None are settled for each series, by what its gradients allow."""

    shell: float | None = _scan(
        metavar="B",
        like="odf",
        between=(1, inf),
        choice=Choice("Shell", "Shell (s/mm^2)", recorded=_nominal),
    )
    b0_threshold: float = _scan(
        metavar="B",
        like="odf",
        between=(0, 1000),
        choice=Choice("B0Threshold", "Highest b that counts as 0"),
    )
    odf_model: str = _scan(like="odf.model", choice=Choice("OdfModel", "ODF model"))
    odf_degree: int | None = _scan(
        metavar="L", like="odf.degree", between=(4, 12), choice=Choice("OdfDegree", "ODF degree")
    )
    odf_regularisation: float | None = _scan(
        metavar="X",
        like="odf.regularisation",
        between=(0, 1),
        choice=Choice("Regularisation", "Regularisation"),
    )
    response: Path | None = _scan("MRtrix response of a fibre. Default: the cohort's mean.", "FILE")
    gm_response: Path | None = _scan(metavar="FILE", like="odf")
    csf_response: Path | None = _scan(metavar="FILE", like="odf")

    odf_space: str | None = _model("A template, or study for the cohort's own average.", "NAME")
    affine_only: bool = _model(like="odf_align")
    odf_fwhm: float = _model(metavar="MM", like="odf_align.fwhm", between=(0, 50))
    components: int | None = _model(metavar="N", like="odf_align", between=(2, inf))
    mask: Path | None = _model(metavar="FILE", like="odf_align")
    min_fa: float = _model(metavar="FA", like="odf_align", between=(0, 0.9))
    atlas_image: Path | None = _model(metavar="FILE", like="odf_regions")
    atlas_lookup: Path | None = _model("Names for --regions. Default: the .tsv beside it.", "FILE")
    allow_raw: bool = _model("Model diffusion scans that have not been preprocessed.")


OPTIONS = OdfOptions

MEASURES = {
    "odf": Measure("dwimap", "", "rad", "The ODF's square root.", "It has none.", is_vector=True),
    "tensor": Measure("dwimap", "", "log ratio", "The tensor.", "It has none.", is_vector=True),
    "fa": Measure("dwimap", "", "FA", "Fractional anisotropy."),
    "md": Measure("dwimap", "", "mm^2/s", "Mean diffusivity."),
    "ad": Measure("dwimap", "", "mm^2/s", "Axial diffusivity."),
    "rd": Measure("dwimap", "", "mm^2/s", "Radial diffusivity."),
    "gfa": Measure("dwimap", "", "GFA", "Generalised fractional anisotropy of the ODF."),
    "density": Measure("dwimap", "", "response units", "Fibre density."),
    "jacobian": Measure(
        "dwimap",
        "",
        "log ratio",
        "Logarithm of the Jacobian determinant from the template to the scan.",
        "Positive where the subject has more volume than the template.",
    ),
}
