"""Compare a unit's files with those of its rerun."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphosphere.core.errors import InputError
from morphosphere.io.files import has_digest
from morphosphere.pipelines.reproduce.contents import contents
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.packing import is_pack

IDENTICAL, CLOSE, DIFFERENT, NOT_REPEATED = VERDICTS = (
    "identical",
    "within tolerance",
    "different",
    "not repeated",
)
# Below this, a number such as a solver's residual is rounding error, with no size of its own.
_NEGLIGIBLE = 1e-12
# A pixel on an edge flips with the least change, so pictures are judged by their mean difference.
_PIXEL_TOLERANCE = 0.002


class Verdict(NamedTuple):
    """``difference`` is the largest one, as a share of the largest value in the same array."""

    file: str
    result: str
    difference: float | None = None
    detail: str | None = None


def data_files(unit: Unit) -> dict[str, str]:
    """Checksums by name, without the provenance, which holds times, and without packs."""
    files = unit.status().get("Files", {})
    return {n: sha for n, sha in files.items() if not (n.startswith("prov/") or is_pack(n))}


def compare_units(old: Unit, new: Unit, tolerance: float) -> Iterator[Verdict]:
    """A verdict on each data file that either of them published."""
    before, after = data_files(old), data_files(new)
    for name in sorted(before | after):
        if name not in before or name not in after:
            study = "the original" if name in before else "the rerun"
            yield Verdict(name, DIFFERENT, detail=f"only {study} has it")
        elif before[name] == after[name]:
            yield Verdict(name, IDENTICAL)
        elif has_digest(old.out_dir / name, before[name]):
            try:
                found = compare_files(old.out_dir / name, new.out_dir / name, tolerance)
            except InputError as error:
                found = DIFFERENT, None, str(error)
            yield Verdict(name, *found)
        else:
            detail = "its checksum differs, and the original is missing or altered"
            yield Verdict(name, DIFFERENT, detail=detail)


def compare_files(old: Path, new: Path, tolerance: float) -> tuple[str, float | None, str | None]:
    """The result, the largest difference and where it lies, for files that differ in bytes."""
    if old.suffix == ".pdf":  # A plot for print is judged by the same plot in pixels.
        old, new = (path.parent.parent / f"{path.stem}.png" for path in (old, new))
    before, after = contents(old), contents(new)
    if unmatched := before.keys() ^ after.keys():
        return DIFFERENT, None, f"only one has {min(unmatched)}"
    worst, where = 0.0, None
    for name, values in before.items():
        others = after[name]
        if values.shape != others.shape:
            return DIFFERENT, None, f"{name}: shape {values.shape}, then {others.shape}"
        if old.suffix == ".png":
            change, tolerance = np.abs(values / 255 - others / 255).mean(), _PIXEL_TOLERANCE
        else:
            measured = _measured(values, others)
            if unequal := np.count_nonzero(~measured & _unequal(values, others)):
                return DIFFERENT, None, f"{name}: {unequal} of {values.size} differ"
            change = _change(values[measured], others[measured]) if measured.any() else 0.0
        if change > worst:
            worst, where = float(change), name
    return CLOSE if worst <= tolerance else DIFFERENT, worst, where


def _measured(values: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    """Where a tolerance applies. Labels, words, NaN and infinity must match exactly."""
    if not values.dtype.kind == others.dtype.kind == "f":
        return np.zeros(values.shape, bool)
    return np.asarray(np.isfinite(values) & np.isfinite(others))


def _unequal(values: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    both_nan = (values != values) & (others != others)
    return np.asarray((values != others) & ~both_nan)


def _change(values: NDArray[Any], others: NDArray[Any]) -> float:
    largest = float(np.abs(values - others).max())
    if largest <= _NEGLIGIBLE:
        return 0.0
    return largest / float(max(np.abs(values).max(), np.abs(others).max()))
