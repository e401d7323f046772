"""Score scans against a norm, and write their z, centiles, harmonised values and findings."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.io.files import write_text
from morphosphere.io.tables import write_records, write_table
from morphosphere.stats.clusters import find_clusters
from morphosphere.stats.norms.norm import Norm
from morphosphere.studies.design.enrolment import EnrolledScan
from morphosphere.studies.measurements import Measurements
from morphosphere.studies.norms.charts import (
    CENTILES,
    age_courses,
    has_curves,
    kinds_of_people,
    rounded,
)
from morphosphere.studies.norms.fitting import NormBatch, is_outside
from morphosphere.studies.norms.reading import NormReader
from morphosphere.studies.norms.reference import CodedScans, Refusals
from morphosphere.studies.norms.stored import StoredNorm
from morphosphere.studies.norms.versions import CHARTS_VERSION

_VALUES_AT_ONCE = 2**22
_CHARTS = 4
_NO_SCORE = "has no value where the norm has one for its site and age"

Row = dict[str, Any]


class ScoreWriter:
    """``products`` are those of z, centiles and harmonised that are wanted.

    Each is a table with a row for every row of the input. It holds the values, or lists their maps.
    """

    def __init__(
        self,
        out_dir: Path,
        measured: Measurements,
        stored: StoredNorm,
        products: Sequence[str],
        *,
        charts: bool = False,
    ) -> None:
        self._dir, self._measured, self._stored = out_dir, measured, stored
        self._reader = NormReader(stored, measured)
        self._space, self._numbers = measured.space, self._reader.numbers
        self._elements = np.full(int(stored.places.used.sum()), -1)
        self._elements[self._numbers[self._numbers >= 0]] = np.flatnonzero(self._numbers >= 0)
        self._regions = np.full(len(self._numbers), None, object)
        for _, name, members in self._space.regions:
            self._regions[members] = name
        wanted = [name for name in products if name != "harmonised" or stored.has_sites]
        self._cells: dict[str, dict[EnrolledScan, list[Any]]] = {name: {} for name in wanted}
        self._people: dict[EnrolledScan, Row] = {}
        self._findings: dict[EnrolledScan, list[Row]] = {}
        self._charts: dict[str, list[Row]] = {}
        self._shown = _shown_places(stored.norm) if charts and has_curves(stored) else []
        self._dots: dict[str, list[float]] = {}
        self._beyond = 0

    def score(self, batches: Iterable[NormBatch]) -> None:
        """Read, score and write a few scans at a time."""
        step = max(1, _VALUES_AT_ONCE // int(np.prod(self._measured.shape)))
        for coded, norm in batches:
            for start in range(0, len(coded.scans), step):
                self._score(coded.take(range(len(coded.scans))[start : start + step]), norm)

    def write(self, refused: Refusals, members: Sequence[EnrolledScan] | None = None) -> Row:
        """The tables and counts, by output name. ``members`` are marked as the reference group."""
        measured, reference = self._measured, set(members or ())
        people, findings, left_out = [], [], []
        for ids, scan in zip(measured.ids, measured.rows, strict=True):
            row, why = dict[str, Any](ids), scan if isinstance(scan, str) else None
            if not isinstance(scan, str):
                row["scan"] = measured.labels[scan]
                row |= {"reference": "yes" if scan in reference else "no"} if reference else {}
                why = None if scan in self._people else refused.get(scan, _NO_SCORE)
                row |= self._people.get(scan, {})
                findings += [ids | {"scan": row["scan"]} | f for f in self._findings.pop(scan, ())]
            left_out += [f"{' '.join(filter(None, ids.values()))} {why}"] if why else []
            people.append((row, why))
        if not self._people:
            raise InputError(f"nobody can be scored: {some_of(left_out, 3)}.")
        own = dict.fromkeys(max(people, key=lambda pair: len(pair[0]))[0])
        header = [*measured.ids[0], "scan", *self._finding(0, 0, 0, None, None)]
        cells = ([finding[name] for name in header] for finding in findings)
        flagged = sum(row["findings"] > 0 for row in self._people.values())
        return {name: self._table(name) for name in self._cells} | {
            "people": write_records(
                self._dir / "people.tsv", [own | row | {"left_out": why} for row, why in people]
            ),
            "findings": write_table(self._dir / "findings.tsv", header, cells),
            "threshold": self._stored.threshold,
            "scored": len(self._people),
            "with_findings": flagged,
            "values_beyond_range": self._beyond,
            "left_out": some_of(left_out, 20) or "nobody",
        }

    def write_charts(self) -> Path:
        """Each scan's charts; and the norm's, with all moved to one site and kind of person."""
        basis, overview = self._stored.coding.basis, []
        kind = kinds_of_people(basis)[0]
        if self._shown:
            courses = age_courses(self._stored.coverage, self._shown, kind)
            labels, norm = sorted(self._dots), self._stored.norm.at_average_site()
            ages, *scores = np.array([self._dots[label] for label in labels]).T
            rows, site = courses[self._shown[0]].rows_at(ages), np.zeros(len(ages), int)
            for place, z in zip(self._shown, scores, strict=True):
                values = norm.values_at(z[:, None], rows, site, slice(place, place + 1))[:, 0]
                known = np.flatnonzero(np.isfinite(values))
                dots = zip(rounded(ages[known]), rounded(values[known]), strict=True)
                chart = courses[place].chart(norm, 0, place, self._stored.threshold)
                chart["dots"] = {labels[k]: own for k, own in zip(known, dots, strict=True)}
                overview.append(chart | {"place": self._where(self._elements[place])})
        content = {"FormatVersion": CHARTS_VERSION, "Centiles": CENTILES, "ShownFor": kind}
        content |= {"Norm": overview, "Scans": dict(sorted(self._charts.items()))}
        return write_text(self._dir / "charts.json", json.dumps(content, default=np.generic.item))

    def _score(self, coded: CodedScans, norm: Norm) -> None:
        rows = self._stored.coding.rows(coded)
        values = self._reader.read(coded.scans)
        self._beyond += self._stored.coverage.hide_beyond(values, coded.variables)
        z = norm.scores(values, rows, coded.site)
        maps = {"z": z} | ({"centiles": 100 * special.ndtr(z)} if "centiles" in self._cells else {})
        # What sets scans side by side comes from the whole norm, since each fold's differs.
        whole, site = self._stored.norm, self._stored.coding.code(coded.scans)[0].site
        if "harmonised" in self._cells:
            maps["harmonised"] = whole.harmonised(values, rows, site)
        beside = whole.scores(values, rows, site) if self._shown and norm is not whole else z
        medians = None
        if norm.components == 1:
            medians = norm.values_at(np.zeros(1), rows, coded.site, slice(None))
        for row in np.flatnonzero(np.isfinite(z).any(axis=1)).tolist():
            scan = coded.scans[row]
            for name, cells in self._cells.items():
                cells[scan] = self._written(name, scan, maps[name][row])
            own = (values[row, :, 0], medians[row]) if medians is not None else None
            peaks = self._summarise(scan, z[row], own)
            if self._shown:
                self._draw(coded.take([row]), norm, peaks, z[row], values[row, :, 0])
                age = coded.variables[str(self._stored.coding.basis.age)][row]
                self._dots[self._measured.labels[scan]] = [age, *beside[row, self._shown]]

    def _at_elements(self, values: Floats) -> Floats:
        own = values.reshape(len(values), -1)[self._numbers]
        own[self._numbers < 0] = np.nan
        return own if own.shape[1] > 1 else own[:, 0]

    def _written(self, name: str, scan: EnrolledScan, values: Floats) -> list[Any]:
        values = self._at_elements(values)
        if not self._space.measure:
            return list(values.ravel().tolist())
        stem, intent = f"{self._measured.labels[scan]}_{name}", "z score" if name == "z" else "none"
        return [path.name for path in self._space.write(self._dir, stem, values, intent).values()]

    def _table(self, name: str) -> Path:
        measured, cells = self._measured, self._cells[name]
        width, header = len(next(iter(cells.values()))), measured.names
        if self._space.measure:
            header = ["path", "path_right"][:width]
        elif (length := width // len(header)) > 1:
            header = [f"{region}_{k + 1}" for region in header for k in range(length)]
        rows = (
            [*ids.values(), *([None] * width if isinstance(s, str) or s not in cells else cells[s])]
            for ids, s in zip(measured.ids, measured.rows, strict=True)
        )
        return write_table(self._dir / f"{name}.tsv", [*measured.ids[0], *header], rows)

    def _summarise(
        self, scan: EnrolledScan, z: Floats, values: tuple[Floats, Floats] | None
    ) -> list[int]:
        """Keep the scan's row and findings. Returns the places that are most worth a chart."""
        components, threshold = self._stored.norm.components, self._stored.threshold
        sizes = np.nan_to_num(np.abs(z) if components == 1 else z, nan=-np.inf)
        groups = self._clusters(np.where(sizes > threshold, np.sign(z), 0))
        found = {int(own[sizes[own].argmax()]): own for own in groups}
        peaks = sorted(found, key=lambda place: -sizes[place])
        self._findings[scan] = [
            self._finding(
                self._elements[place],
                float(z[place]),
                self._elements[found[place]],
                *((float(own[place]) for own in values) if values else (None, None)),
            )
            for place in peaks
        ]
        outside = is_outside(z, components).sum() / np.isfinite(z).sum()
        self._people[scan] = {name: cell.text for name, cell in scan.cells.items()} | {
            "largest_z": float(z[sizes.argmax()]),
            "findings": len(peaks),
            "share_outside": float(outside),
        }
        # Beside a map's peak lie only its neighbours, but each region is worth its own chart.
        rest = [sizes.argmax()] if self._space.measure else np.argsort(-sizes)[:_CHARTS]
        return list(dict.fromkeys([*peaks, *(int(p) for p in rest if sizes[p] > -np.inf)]))[
            :_CHARTS
        ]

    def _clusters(self, signs: Floats) -> list[Integers]:
        """The places of each connected set of one sign."""
        beyond = np.flatnonzero(signs)
        if not (self._space.measure and len(beyond)):
            return list(beyond[:, None])
        heights = np.nan_to_num(self._at_elements(signs))
        numbers = find_clusters(heights, self._space.domain, 0).numbers[self._elements[beyond]]
        ends = np.cumsum(np.bincount(numbers))[:-1]
        return np.split(beyond[np.argsort(numbers, kind="stable")], ends)

    def _where(self, element: int) -> Row:
        named = {"name": self._regions[element]} if self._space.measure else {}
        return named | self._space.where(element)

    def _finding(
        self, element: int, z: float, members: Any, value: float | None, median: float | None
    ) -> Row:
        space, row = self._space, self._where(element)
        if space.measure:
            row |= {space.elements: np.size(members)}
            row |= {space.measure: float(np.sum(space.domain.sizes[members]))}
        centile = float(100 * special.ndtr(z))
        return row | {"z_score": z, "centile": centile, "value": value, "median": median}

    def _draw(self, one: CodedScans, norm: Norm, peaks: list[int], z: Floats, own: Floats) -> None:
        basis, label = self._stored.coding.basis, self._measured.labels[one.scans[0]]
        variables = {name: value[0] for name, value in one.variables.items()}
        age = float(variables[str(basis.age)])
        self._charts[label] = [
            course.chart(norm, one.site[0], place, self._stored.threshold)
            | {"place": self._where(self._elements[place]), "z": round(float(z[place]), 3)}
            | {"dots": {label: [age, float(own[place])]}}
            for place, course in age_courses(self._stored.coverage, peaks, variables).items()
        ]


def _shown_places(norm: Norm) -> list[int]:
    """Those that the formula explains best and worst, and some between."""
    order = np.argsort(-np.linalg.norm(norm.means.weights, axis=0) / norm.sd, kind="stable")
    return list(dict.fromkeys(order[np.linspace(0, len(order) - 1, _CHARTS, dtype=int)].tolist()))
