"""What each column of a table of regions holds."""

from collections.abc import Iterable

from morphosphere.pipelines.analyses.cortex.options import MEASURES
from morphosphere.workflows.cortex_measures import AMOUNTS

# By aparcstats2table's names, with those in aparc.stats.
_FREESURFERS = {
    "numvert": ("NumVert: the region's vertices.", "count"),
    "area": ("SurfArea: area of the white surface.", "mm^2"),
    "volume": ("GrayVol: volume between the white and pial surfaces.", "mm^3"),
    "thickness": ("ThickAvg: plain mean of the thickness over the vertices.", "mm"),
    "thicknessstd": ("ThickStd: standard deviation of the thickness over the vertices.", "mm"),
    "meancurv": ("MeanCurv: rectified mean curvature times area, averaged over vertices.", "mm"),
    "gauscurv": ("GausCurv: rectified Gaussian curvature times area, likewise.", "unitless"),
    "foldind": ("FoldInd: the folding index.", "unitless"),
    "curvind": ("CurvInd: the intrinsic curvature index.", "unitless"),
}
_MEANS = {"mean": "Area-weighted mean", "sd": "Area-weighted standard deviation"}


def region_columns(measures: Iterable[str]) -> dict[str, dict[str, str]]:
    """The description and units of FreeSurfer's columns, and of ours for these measures."""
    columns = {
        name: {"Description": f"As FreeSurfer's {text}", "Units": units}
        for name, (text, units) in _FREESURFERS.items()
    }
    columns["area_mm2"] = {"Description": "White area within the cortex mask.", "Units": "mm^2"}
    for name in (name for name in measures if name != "area"):
        measure = MEASURES[name]
        for ending, moment in ({"sum": "Sum"} if name in AMOUNTS else _MEANS).items():
            columns[f"{name.replace('-', '_')}_{ending}"] = {
                "Description": f"{moment}. {measure.description} {measure.sign}",
                "Units": measure.units,
            }
    return columns
