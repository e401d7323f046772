"""Scatter and trajectory plots of people's values in clusters."""

import re
import textwrap
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from scipy.interpolate import Akima1DInterpolator

from morphosphere.core.names import raised, shortened, side_and_rest, sided_name
from morphosphere.io.tables import read_table
from morphosphere.plotting.figures import house_style
from morphosphere.stats.design import plotted_variables
from morphosphere.studies.design.enrolment import ELAPSED
from morphosphere.studies.glm.results import VARIABLE_ENDING

_MOST_CLUSTERS = 4
_MOST_IN_LEGEND = 10
_short = partial(shortened, most=16)
_GOLDEN, _GAP = (5**0.5 - 1) / 2, (np.nan, np.nan)
_WITHOUT_STAMPS = {".png": {"Software": None}, ".pdf": {"CreationDate": None}}
_OVER_POINTS = {"zorder": 3, "path_effects": [withStroke(linewidth=3.5, foreground="white")]}


class ClusterPlotter:
    """``summary`` is a model's: it says which variables were tested, and which are factors.

    ``peaks`` is its table of clusters, which names them.
    """

    def __init__(self, summary: Mapping[str, Any], peaks: Path | None = None) -> None:
        self._titles = {"0": "Peak, not significant"}
        self._titles |= _titles(peaks, summary["Elements"] == "regions") if peaks else {}
        self._summary, self._levels = summary, summary["Levels"]
        self._slopes = [name for name in summary["TestedVariables"] if name not in self._levels]
        self._factors = [name for name in summary["TestedVariables"] if name in self._levels]

    def scatter(self, table: Path, path: Path, legend: str) -> Path:
        """Adjusted values of values.tsv against the tested variable, cluster by cluster."""
        across, by = plotted_variables(self._summary["TestedVariables"], self._levels)

        def draw(axes: Any, rows: Any) -> None:
            for colour, (level, own) in enumerate(self._split(rows, by)):
                style, y = {"color": f"C{colour}"}, own["cluster_adjusted"].astype(float)
                if across in self._slopes:
                    x = own[across].astype(float)
                    axes.plot(*_curve(x, y, own.get("cluster_fitted")), **style, **_OVER_POINTS)
                else:
                    jitter = np.arange(len(y)) * _GOLDEN % 1 - 0.5
                    x = self._places(axes, own, across) + 0.3 * jitter
                    means = y.groupby(x.round()).mean()
                    axes.hlines(means, means.index - 0.25, means.index + 0.25, **style)
                axes.plot(x, y, "o", markersize=4, alpha=0.6, label=level, **style)
            axes.set_xlabel(self._axis_name(across or ""))

        return self._figure(_frame(table, "cluster_adjusted"), path, legend, by, draw)

    def trajectories(self, table: Path, path: Path, legend: str) -> Path:
        """A line through each person's values in visits.tsv, cluster by cluster."""

        def changes(rows: Any, name: str) -> bool:
            return bool(rows.groupby("participant_id")[name].nunique().max() > 1)

        everyone = _frame(table, "visit_time")
        clocks = [*self._summary["TestedVariables"], "visit_time"]
        clock = next((name for name in clocks if changes(everyone, name)), "session_id")
        by = next((name for name in self._factors if not changes(everyone, name)), None)

        def draw(axes: Any, rows: Any) -> None:
            is_number = clock in (*self._slopes, "visit_time")
            x = rows[clock].astype(float) if is_number else self._places(axes, rows, clock)
            if clock == "visit_time" and self._summary.get("TimeInYears"):
                x -= x.groupby(rows["participant_id"]).transform("min")
            rows = rows.assign(x=x, y=rows["cluster_value"].astype(float))
            for colour, (level, own) in enumerate(self._split(rows, by)):
                # One line with a gap after each person is drawn far sooner than thousands.
                people = own.sort_values("x", kind="stable").groupby("participant_id")
                line = np.vstack([np.vstack([one[["x", "y"]], _GAP]) for _, one in people])
                axes.plot(*line.T, ".-", linewidth=0.8, alpha=0.6, color=f"C{colour}", label=level)
            axes.set_xlabel(self._axis_name(clock))

        return self._figure(everyone, path, legend, by, draw)

    def _axis_name(self, column: str) -> str:
        time = self._summary["Time"]
        if column in (ELAPSED, "visit_time") and self._summary.get("TimeInYears"):
            return "years since the first visit"
        if column == ELAPSED and time:
            return f"{time} since the first visit"
        return {"visit_time": time or "session", "session_id": "session"}.get(column, column)

    def _split(self, rows: Any, by: str | None) -> list[tuple[str, Any]]:
        if not by:
            return [("", rows)]
        numbers = self._numbers(rows, by)
        return [(level, rows[numbers == k]) for k, level in enumerate(self._levels[by])]

    def _numbers(self, rows: Any, factor: str) -> Any:
        """Each row's level, from 0. Tables guard text that a spreadsheet would run with a quote."""
        known = {level: k for k, level in enumerate(self._levels[factor])}
        return rows[factor].map({f"'{level}": k for level, k in known.items()} | known)

    def _places(self, axes: Any, rows: Any, name: str | None) -> Any:
        """Name the levels along the axis, and give each row's place."""
        if name in self._levels:
            levels, places = self._levels[name], self._numbers(rows, str(name))
        else:
            cells = rows[name].fillna("") if name else pd.Series("", rows.index)
            levels = sorted(
                set(cells), key=lambda text: re.sub(r"\d+", lambda n: n[0].zfill(12), text)
            )
            places = cells.map(levels.index)
        tilt = 45 if len(levels) > 3 else 0
        axes.set_xticks(range(len(levels)), [*map(_short, levels)], rotation=tilt)
        axes.set_xlim(-0.5, len(levels) - 0.5)
        return places

    def _figure(
        self,
        everyone: Any,
        path: Path,
        legend: str,
        by: str | None,
        draw: Callable[[Any, Any], None],
    ) -> Path:
        clusters = list(everyone.groupby(level="number", sort=False))[:_MOST_CLUSTERS]
        width = (2.0 if by else 0.8) + 2.7 * len(clusters)
        with house_style():
            figure = Figure((width, 3.3), 100, layout="constrained")
            panels = figure.subplots(1, len(clusters), squeeze=False)[0]
            for axes, (number, rows) in zip(panels, clusters, strict=True):
                axes.locator_params("x", nbins=4)
                draw(axes, rows)
                axes.set_title(self._titles.get(number, f"Cluster {number}"), fontsize=11)
            panels[0].set_ylabel(textwrap.fill(raised(legend), 34))
            if by and len(self._levels[by]) <= _MOST_IN_LEGEND:
                lines = [line for line in panels[0].lines if line.get_marker() != "None"]
                figure.legend(
                    lines, map(_short, self._levels[by]), title=by, loc="outside right upper"
                )
            figure.savefig(path, metadata=_WITHOUT_STAMPS[path.suffix])
        return path


def _curve(x: Any, y: Any, fitted: Any) -> tuple[Any, Any]:
    """Through the fitted values or, for a table of an earlier release that has none, a line."""
    if x.nunique() < 2:
        return [], []
    if fitted is None:
        fitted = np.polynomial.Polynomial.fit(x, y, 1)(x)
    points = fitted.astype(float).groupby(x).mean()
    along = np.linspace(x.min(), x.max(), 200)
    return along, Akima1DInterpolator(points.index, points, method="makima")(along)


def _titles(peaks: Path, are_regions: bool) -> dict[str, str]:
    """By number, for the clusters that have a name."""
    table, titles = read_table(peaks, "cluster"), {}
    sides = table.columns.get("hemi") or [None] * len(table)
    for number, hemi, name in zip(table["cluster"], sides, table["name"], strict=True):
        if name:
            side, rest = side_and_rest(name)
            place = sided_name(hemi or side, shortened(rest, 24))
            titles[str(number)] = place if are_regions else f"Cluster {number}\n{place}"
    return titles


def _frame(path: Path, key: str) -> Any:
    """Indexed by the cluster's number, which frees that name for a variable."""
    table = read_table(path, key)
    columns = {name: cells for name, cells in table.columns.items() if name != "cluster"}
    rows = pd.MultiIndex.from_arrays([table["cluster"], range(len(table))], names=["number", None])
    return pd.DataFrame(columns, rows).rename(columns={f"cluster{VARIABLE_ENDING}": "cluster"})
