"""The rows of a model's forest plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.names import side_and_rest, sided_name
from morphosphere.io.files import reading
from morphosphere.io.tables import read_table
from morphosphere.plotting.forest import MOST_ESTIMATES, Estimate, write_forest
from morphosphere.studies.glm.headline import p_text, with_limits
from morphosphere.studies.glm.results import ALPHA

# Up to this many, a region's two sides stand together. More stand in a column for each side.
_MOST_IN_PAIRS = 40
_MEASURES = ("thickness", "area", "volume", "meancurv")


def plot_estimates(
    path: Path, summary: Mapping[str, Any], regions: Path, legend: str, standardised: bool
) -> Path:
    """Of regions.tsv. An F test has no signed effect, so its effect size is drawn."""
    if summary["Elements"] != "regions":
        raise InputError(
            f"this model tested {summary['Elements']}, and the effect at a region's peak is "
            "overestimated. Fit a model of regions or of volumes for a forest plot."
        )
    column = "effect"
    if standardised or summary["Statistic"] != "t":
        size = summary.get("EffectSize", "effect size").replace("eta squared", "η²")
        column, legend = "effect_size", size[0].upper() + size[1:]
    estimates, tested = _estimates(regions, column)
    level = "false discovery rate" if summary["Correction"] == "fdr" else "corrected p"
    key = f"{level.capitalize()} ≤ {ALPHA}. Lines are 95% limits, not corrected."
    if tested > len(estimates):
        key += f" These are the strongest {len(estimates)} of {tested:,} regions."
    if summary["Statistic"] == "t":
        key += f"\nAbove zero, {summary['PositiveMeans']}."
    return write_forest(path, estimates, legend, key, pdf=True)


def _estimates(regions: Path, column: str) -> tuple[list[Estimate], int]:
    """Those to draw, in order, and how many were tested."""
    table = read_table(regions, "name")
    columns: tuple[str, ...] = (column, f"{column}_low", f"{column}_high", "p_corrected")
    columns += ("t" if "t" in table.columns else "f",)
    with reading(regions, "a table of regions' results"):
        cells = [[cell or "nan" for cell in table[name]] for name in columns]
        value, low, high, p, statistic = np.array(cells, float)
    named, rests = zip(*(side_and_rest(name or "") for name in table["name"]), strict=True)
    sides = [hemi or side for hemi, side in zip(table["hemi"], named, strict=True)]
    names = _without_measure(rests)
    first = {name: row for row, name in reversed(list(enumerate(names)))}
    tested = np.flatnonzero(~np.isnan(p)).tolist()
    rows = sorted(tested, key=lambda row: -abs(statistic[row]))[:MOST_ESTIMATES]
    rows.sort(key=lambda row: (first[names[row]], sides[row] or "", row))
    if len(rows) > _MOST_IN_PAIRS:
        rows.sort(key=lambda row: sides[row] or "M")  # Those without a side come between.
    return [
        Estimate(
            sided_name(sides[row], names[row]),
            value[row],
            low[row],
            high[row],
            p[row] <= ALPHA,
            (
                with_limits(value[row], low[row], high[row]).replace("-", "\N{MINUS SIGN}"),
                p_text(p[row]),
            ),
        )
        for row in rows
    ], len(tested)


def _without_measure(names: Sequence[str]) -> Sequence[str]:
    """aparcstats2table ends every name with the measure."""
    starts, _, endings = zip(*(name.rpartition(" ") for name in names), strict=True)
    return starts if all(starts) and len(set(endings)) == 1 and endings[0] in _MEASURES else names
