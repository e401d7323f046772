"""One analysis's scans side by side, with failures and outliers first."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import some_of
from morphosphere.io.tables import write_table
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.analyses.quality import (
    Column,
    Reading,
    failure,
)
from morphosphere.pipelines.registry import label_ending
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.people import Visit

VERDICTS = ("failed", "unusable", "check", "left out", "excluded", "withdrawn", "ok")
_WORST: dict[str, Callable[[list[float]], float]] = {
    "low": min,
    "high": max,
    "either": statistics.fmean,
}
LIMIT, LEAST_SCANS = 3.5, 5
_SD_PER_MAD = 1.4826
_LEAST_SPREAD = 0.01


class Outliers(NamedTuple):
    """``scores`` are in robust standard deviations, and 0 for all that are not outliers."""

    median: float
    scores: Floats


def find_outliers(values: Floats, column: Column) -> Outliers:
    """Values may be NaN, though not all of them.

    The spread counts as at least 1% of the median and one shown digit, so that a trifle among
    nearly equal values is no outlier.
    """
    known = values[np.isfinite(values)]
    median = float(np.median(known))
    if len(known) < LEAST_SCANS:
        return Outliers(median, np.zeros(len(values)))
    spread = _SD_PER_MAD * np.median(np.abs(known - median))
    scores = (values - median) / max(spread, _LEAST_SPREAD * abs(median), 10.0**-column.decimals)
    badness = {"low": -scores, "high": scores, "either": np.abs(scores)}[column.bad]
    return Outliers(median, np.where(badness > LIMIT, scores, 0))


@dataclass
class Row:
    """``outliers`` has the score of each column in which the scan is one.

    ``warnings`` are the findings that its own page gives already.
    """

    scan: Visit
    verdict: str = "ok"
    findings: list[str] = field(default_factory=list)
    warnings: Sequence[str] = ()
    values: dict[Column, float] = field(default_factory=dict)
    outliers: dict[Column, float] = field(default_factory=dict)

    @property
    def beside_others(self) -> list[str]:
        """The findings that came from judging it with the rest of the study."""
        return [text for text in self.findings if text not in self.warnings]

    def measure(self, readings: Iterable[Reading]) -> None:
        """Of several values for one column, keep the worst or else the mean."""
        found: dict[Column, list[float]] = {}
        for column, value in readings:
            if value is not None and np.isfinite(value):
                found.setdefault(column, []).append(value)
        self.values |= {column: _WORST[column.bad](own) for column, own in found.items()}

    def flag(self, findings: Iterable[str]) -> None:
        """Add reasons to look at the scan."""
        self.findings += findings
        if self.findings and self.verdict == "ok":
            self.verdict = "check"

    def urgency(self) -> tuple[int, float, int, str]:
        """Sorts by verdict, then by the furthest outlier, then by the number of findings."""
        largest = max(map(abs, self.outliers.values()), default=0)
        return VERDICTS.index(self.verdict), -largest, -len(self.findings), self.scan.label


def read_rows(analysis: str, units: Iterable[Unit]) -> list[Row]:
    """Of scans of one analysis. Each status is judged as it is read, and none stays in memory."""
    quality, rows = analysis_named(analysis).quality, dict[Visit, Row]()

    def finished() -> Iterator[tuple[Visit, Status]]:
        for unit in units:
            status, row = unit.status(), rows.setdefault(unit.scan, Row(unit.scan))
            if why := failure(status):
                row.verdict = "withdrawn" if status.get("Status") == "withdrawn" else "failed"
                row.findings, row.warnings = [why], [why]
            else:
                row.measure(quality.readings(status))
                row.warnings = list(quality.warnings(status))
                row.flag(row.warnings)
                yield unit.scan, status

    for scan, faults in quality.faults(finished()).items():
        rows[scan].verdict = "unusable"
        rows[scan].findings[:0] = [f"{fault.text}." for fault in faults]
    return list(rows.values())


class ScanTable:
    """Marks the outliers among the rows, and sorts them."""

    def __init__(self, analysis: str, rows: list[Row]) -> None:
        self.analysis, self.medians = analysis, dict[Column, float]()
        self.ending = label_ending(analysis)
        fullest_first = sorted((row.values for row in rows), key=len, reverse=True)
        for column in dict.fromkeys(column for values in fullest_first for column in values):
            values = np.array([row.values.get(column, np.nan) for row in rows])
            self.medians[column], scores = find_outliers(values, column)
            for index in np.flatnonzero(scores):
                rows[index].outliers[column] = float(scores[index])
                rows[index].flag([self._finding(column, values[index])])
        self._flag_gaps([row for row in rows if row.verdict in ("ok", "check")])
        self.rows = sorted(rows, key=Row.urgency)

    def write(self, path: Path) -> Path:
        """As a TSV, with a row for each scan and a column for each measurement."""
        header = ["participant_id", "session_id", "analysis", "status", "findings"]
        cells = (
            [
                *scan_ids(row.scan),
                self.analysis,
                row.verdict,
                " ".join(row.findings) or None,
                *map(row.values.get, self.medians),
            ]
            for row in self.rows
        )
        return write_table(path, header + [column.name for column in self.medians], cells)

    def counts(self) -> dict[str, int]:
        """How many scans have each verdict that occurs, worst first."""
        verdicts = [row.verdict for row in self.rows]
        return {verdict: verdicts.count(verdict) for verdict in VERDICTS if verdict in verdicts}

    def for_page(self) -> dict[str, Any]:
        """What scan_table.js reads. A row's outliers are the numbers of their columns."""
        columns = list(self.medians)
        return {
            "analysis": self.analysis,
            "ending": self.ending,
            "columns": [[c.title, c.decimals, median] for c, median in self.medians.items()],
            "rows": [
                [
                    *scan_ids(row.scan),
                    row.verdict,
                    row.findings,
                    [_rounded(row.values.get(column), column) for column in columns],
                    [columns.index(column) for column in row.outliers],
                ]
                for row in self.rows
            ],
        }

    def _finding(self, column: Column, value: float) -> str:
        median, style = self.medians[column], f",.{column.decimals}f"
        side = "high" if value > median else "low"
        return f"{column.title} is {side}: {value:{style}}; the median is {median:{style}}."

    def _flag_gaps(self, rows: list[Row]) -> None:
        """A scan may lack a hemisphere or structure that most have."""
        usual = [c for c in self.medians if 2 * sum(c in row.values for row in rows) > len(rows)]
        for row in rows:
            if lacking := [column.title for column in usual if column not in row.values]:
                row.flag([f"Has no value for: {some_of(lacking, 2)}."])


def scan_ids(scan: Visit) -> tuple[str, str | None]:
    """Its cells of participant_id and session_id."""
    return f"sub-{scan.person}", f"ses-{scan.session}" if scan.session else None


def _rounded(value: float | None, column: Column) -> float | None:
    """With two more digits than are shown, for sorting."""
    return None if value is None else round(value, column.decimals + 2)
