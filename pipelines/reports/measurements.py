"""The numbers by which scans are compared, taken from their statuses."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from morphosphere.pipelines.bids.candidates import SIDES
from morphosphere.pipelines.store.status import Status
from morphosphere.workflows.cortex import PARCELLATE
from morphosphere.workflows.segmentation import SEGMENT


class Column(NamedTuple):
    """``name`` heads the TSV and ``title`` the page. ``bad`` is the side on which outliers lie."""

    name: str
    title: str
    decimals: int
    bad: Literal["low", "high", "either"] = "either"


# A scan may have several of one column, for its structures or series; the worst counts.
Reading = tuple[Column, float | None]

# Each hemisphere's step, its result, and the factor to the column's units.
_CORTEX = {
    ("thickness", "mean", 1): Column("thickness_mm", "mean thickness (mm)", 2),
    ("white", "area_mm2", 0.01): Column("area_cm2", "white area (cm²)", 0),
    ("mask", "cortex_fraction", 100): Column("cortex_percent", "cortex (% of vertices)", 1),
    ("registration_check", "correlation", 1): Column(
        "sulcal_correlation", "sulcal correlation", 3, "low"
    ),
    ("spharm_white", "rmse_mm", 1): Column("spharm_rms_mm", "SPHARM misfit (mm)", 2, "high"),
    (PARCELLATE, "mean_confidence", 1): Column("confidence", "parcellation confidence", 2, "low"),
}
_REPAIRED = Column("repaired_percent", "Largest repair (% of volume)", 1, "high")
_SHAPE_MISFIT = Column("spharm_rms_mm", "Largest SPHARM misfit (mm)", 2, "high")
_SEGMENTATION = {
    "correlation": Column("model_correlation", "Correlation with the model", 3, "low"),
    "mean_uncertainty_bits": Column("uncertainty_bits", "Label uncertainty (bits)", 2, "high"),
}
_ODF = {
    "mean_fa": Column("mean_fa", "Mean FA", 3),
    "median_misfit": Column("median_misfit", "Median ODF misfit", 3, "high"),
    "voxels": Column("voxels", "Voxels fitted", 0),
    "shell": Column("shell", "Shell (s/mm²)", 0),
}
_ODF_SHARES = {
    "empty_voxels": Column("empty_percent", "Without signal (% of voxels)", 1, "high"),
    "constrained_voxels": Column("constrained_percent", "Constrained (% of voxels)", 1, "high"),
    "raised_tensors": Column("raised_percent", "Tensors raised (% of voxels)", 1, "high"),
    "samples_above_b0": Column("above_b0", "Samples above S0, per 100 voxels", 0, "high"),
}


@cache
def in_words(name: str) -> str:
    """leftHippocampus gives left hippocampus."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def raised(units: str) -> str:
    """mm^2 gives mm²."""
    return units.replace("^2", "²").replace("^3", "³")


def _cortex(status: Status) -> Iterator[Reading]:
    for (step, result, factor), (name, title, decimals, bad) in _CORTEX.items():
        for hemi, side in SIDES.items():
            if (value := status["Results"].get(f"{hemi}_{step}", {}).get(result)) is not None:
                yield (
                    Column(f"{side}_{name}", f"{side.title()} {title}", decimals, bad),
                    factor * value,
                )


def _subcortex(status: Status) -> Iterator[Reading]:
    results = status["Results"]
    for key, column in _SEGMENTATION.items():
        yield column, results.get(SEGMENT, {}).get(key)
    # A structure's two sides come together.
    for name in sorted(status["Maps"], key=lambda name: re.sub("^(left|right)", "", name) + name):
        mesh, fit = results[f"{name}_mesh"], results[f"{name}_fit"]
        yield _REPAIRED, 100 * (mesh["added_mm3"] + mesh["removed_mm3"]) / mesh["label_volume_mm3"]
        yield _SHAPE_MISFIT, fit["rmse_mm"]
        yield Column(f"{name}_mm3", f"{in_words(name).capitalize()} (mm³)", 0), fit["volume_mm3"]


def _odf(status: Status) -> Iterator[Reading]:
    for fit in (status["Results"][maps["odf"]["Step"]] for maps in status["Maps"].values()):
        yield from ((column, fit.get(key)) for key, column in _ODF.items())
        yield from ((column, 100 * fit[key] / fit["voxels"]) for key, column in _ODF_SHARES.items())


READINGS: dict[str, Callable[[Status], Iterator[Reading]]] = {
    "cortex": _cortex,
    "subcortex": _subcortex,
    "odf": _odf,
}
