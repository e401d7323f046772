"""Judge a scan's segmentation and structures from its status."""

import re
from collections.abc import Iterator

from morphosphere.core.errors import some_of
from morphosphere.core.names import in_words
from morphosphere.pipelines.analyses.quality import Column, Fault, Quality, Reading, one_by_one
from morphosphere.pipelines.store.status import Status
from morphosphere.workflows.segmentation import SEGMENT

_REPAIRED = Column("repaired_percent", "Largest repair (% of volume)", 1, "high")
_SHAPE_MISFIT = Column("spharm_rms_mm", "Largest SPHARM misfit (mm)", 2, "high")
_SEGMENTATION = {
    "correlation": Column("model_correlation", "Correlation with the model", 3, "low"),
    "mean_uncertainty_bits": Column("uncertainty_bits", "Label uncertainty (bits)", 2, "high"),
    "intracranial_mm3": Column("etiv_mm3", "Intracranial volume (mm³)", 0),
}


def _readings(status: Status) -> Iterator[Reading]:
    results = status["Results"]
    for key, column in _SEGMENTATION.items():
        yield column, results.get(SEGMENT, {}).get(key)
    # A structure's two sides come together.
    for name in sorted(status["Maps"], key=lambda name: re.sub("^(left|right)", "", name) + name):
        mesh, fit = results[f"{name}_mesh"], results[f"{name}_fit"]
        yield _REPAIRED, 100 * (mesh["added_mm3"] + mesh["removed_mm3"]) / mesh["label_volume_mm3"]
        yield _SHAPE_MISFIT, fit["rmse_mm"]
        yield Column(f"{name}_mm3", f"{in_words(name).capitalize()} (mm³)", 0), fit["volume_mm3"]


def _warnings(status: Status) -> Iterator[str]:
    if (found := status["Results"].get(SEGMENT)) and found["flagged"]:
        yield f"to the segmentation model it is {found['flags']}."
    if cut := _cut_off(status):
        yield f"{some_of(cut)} touches the image border, and may be cut off."
    for name in _structures(status):
        if (absent := status["Results"][f"{name}_mesh"]["absent_labels"]) != "none":
            yield f"{name} lacks its label {absent}."
    if swapped := [left for (left, _), is_swapped in _pairs(status).items() if is_swapped]:
        yield (
            f"{some_of(swapped)} lies to the right of its partner. The lookup table's sides may be "
            "swapped, or the image mirrored."
        )


def _faults(status: Status) -> Iterator[Fault]:
    if status["Results"].get(SEGMENT, {}).get("failed"):
        yield Fault("segmentation", "does not align with the segmentation model's template")
    pairs = _pairs(status)
    swapped = [pair for pair, is_swapped in pairs.items() if is_swapped]
    if swapped and len(swapped) == len(pairs):
        yield Fault("swapped-sides", "has swapped sides: its left structures lie on the right")
    else:
        for pair in swapped:
            text = "has swapped sides: {} lies to the right of {}".format(*pair)
            yield Fault("swapped-sides", text, pair)
    for name in _cut_off(status):
        yield Fault("cut-off", f"has a cut-off {name}, which touches the image border", (name,))


def _structures(status: Status) -> list[str]:
    return [name for name in status["Maps"] if f"{name}_mesh" in status["Results"]]


def _cut_off(status: Status) -> list[str]:
    return [n for n in _structures(status) if status["Results"][f"{n}_mesh"]["touches_border"]]


def _pairs(status: Status) -> dict[tuple[str, str], bool]:
    """Each left structure with its partner, and whether it lies to the right of that."""
    x = {name: status["Results"][f"{name}_fit"]["centre_x_mm"] for name in _structures(status)}
    pairs = ((name, f"right{name[4:]}") for name in x if name.startswith("left"))
    return {(left, right): x[left] > x[right] for left, right in pairs if right in x}


QUALITY = Quality(_readings, _warnings, one_by_one(_faults))
