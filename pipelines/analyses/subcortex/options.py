"""The options and measures of the subcortical analysis."""

from dataclasses import dataclass
from math import inf
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.options.declaration import Choice, Measure, section

_scan, _model = section("participant level, subcortex"), section("group level, subcortex")
_any_model = section("group level")


@dataclass(frozen=True)
class SubcortexOptions(Options):
    """``structures`` also chooses, at the group level, which of them are tested."""

    structures: list[str] = _scan("Names, numbers or NAME=1+2. Default: six pairs.", "LABEL")
    label_lookup: Path | None = _scan("Table of label names. Default: the dseg.tsv.", "FILE")
    max_change: float | None = _scan(metavar="X", like="label_mesh", default=None, between=(0, 1))
    shape_degree: int = _scan(
        metavar="K",
        like="shape_fit.degree",
        between=(2, 48),
        choice=Choice("ShapeDegree", "SPHARM degree"),
    )
    shape_bandwidth: float = _scan(
        metavar="S",
        like="shape_fit.bandwidth",
        between=(0, 1),
        choice=Choice("ShapeBandwidth", "SPHARM bandwidth"),
    )
    built_in_model: bool = _scan("Label T1w images, even if there are label maps.")
    segmentation_model: Path | None = _scan("Label T1w images with this trained model.", "DIR")
    both_sides: bool = _scan("Also find the mirror image of that model's regions.")

    size: str = _any_model(like="shape_align", default="keep", after="measure")
    modes: int | None = _model(
        "Modes in the global test. Default: up to 10.", "N", between=(1, inf)
    )
    predict: str | None = _model("Predict this column from shape, cross-validated.", "COLUMN")

    def __post_init__(self) -> None:
        if self.both_sides and not self.segmentation_model and self.level != "group":
            raise InputError("--both-sides needs --segmentation-model.")
        super().__post_init__()


OPTIONS = SubcortexOptions

_CONVEX = "Positive where the surface is convex; FreeSurfer's curv has the opposite sign."
MEASURES = {
    "displacement": Measure(
        "displacement",
        "",
        "mm",
        "Distance from the mean shape along its normal.",
        "Positive outward.",
    ),
    "dilatation": Measure(
        "dilatation",
        "",
        "fraction",
        "Local area over the mean shape's, minus 1.",
        "Positive where there is more area.",
    ),
    "displacement-vector": Measure(
        "displacement",
        "vector",
        "mm",
        "Displacement from the mean shape in x, y and z.",
        "Its axes are RAS.",
        is_vector=True,
    ),
    "mean-curvature": Measure("curv", "mean", "1/mm", "Mean curvature.", _CONVEX),
    "radial-thickness": Measure(
        "thickness", "radial", "mm", "Distance from the structure's own medial curve."
    ),
    "log-jacobian": Measure(
        "jacobian",
        "log",
        "log ratio",
        "Natural logarithm of local area over the mean shape's.",
        "Positive where there is more area.",
    ),
    "volume": Measure("volume", "", "mm^3", "Volume of the whole structure."),
    "asymmetry": Measure(
        "asymmetry",
        "",
        "mm",
        "Displacement of the left structure minus that of the mirrored right one.",
        "Positive where the left one lies further out.",
    ),
}
