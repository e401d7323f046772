"""Tidy tables of what a test found: clusters, regions, and each scan's value in the clusters."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers, unit
from morphosphere.io.tables import write_records, write_table
from morphosphere.stats.clusters import find_clusters
from morphosphere.stats.design import plotted_variables
from morphosphere.stats.stack import Stack
from morphosphere.stats.visits import numbered
from morphosphere.studies.design.enrolment import EnrolledScan
from morphosphere.studies.design.study import Study
from morphosphere.studies.glm.results import ALPHA, VARIABLE_ENDING
from morphosphere.studies.glm.spaces.space import Space

_MOST_TRACED = 20
_MOST_NAMED = 4
_UNLISTED = ("tested", "coverage")
# Columns that lead their tables, in this order.
_LEADING = ("hemi", "vertices", "area_mm2", "vertex", "x", "y", "z", "effect", "t", "p_fwe")
_VALUES = ("cluster_value", "cluster_adjusted", "cluster_fitted")

Row = dict[str, Any]


class _Weights(NamedTuple):
    """A cluster's elements, their sizes, and what each of their components counts for."""

    members: Integers
    sizes: Floats
    of_values: Floats


class Findings:
    """A cluster is a connected set of significant elements of one sign; the strongest is first."""

    def __init__(self, study: Study, space: Space, data: Stack, maps: Mapping[str, Any]) -> None:
        self._study, self._space, self._data, self._maps = study, space, data, maps
        self._statistic = maps["t"] if "t" in maps else maps["f"]
        self._signs = np.sign(self._statistic) * (maps["p_corrected"] <= ALPHA)
        numbers = find_clusters(self._signs, space.domain, 0).numbers
        order = np.argsort(numbers, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(numbers + 1))[:-1])[1:]
        self._clusters = sorted(groups, key=lambda own: -np.abs(self._statistic[own]).max())
        self._names = np.full(len(numbers), None, object)
        for _, name, members in space.regions:
            self._names[members] = name

    def write(self, out_dir: Path) -> dict[str, Path]:
        """By output name. With nothing significant, cluster 0 is the strongest element."""
        everywhere = np.arange(len(self._statistic))
        traced = dict(enumerate(self._clusters[:_MOST_TRACED], 1))
        traced = traced or {0: np.array([self._peak(everywhere)])}
        peaks = [self._cluster(number, own) for number, own in enumerate(self._clusters, 1)]
        weights = {number: self._weights(members) for number, members in traced.items()}
        means = np.vstack([_means(band, weights) for band in self._data.bands()])
        tables = {
            "values": self._values(dict(zip(traced, means.T, strict=True))),
            "regions": self._regions(),
        }
        if len(self._study.scans) > len(self._study.people):
            tables["visits"] = self._visits(weights, means)
        header = list(self._cluster(0, everywhere[:1]))
        header = [n for n in _LEADING if n in header] + [n for n in header if n not in _LEADING]
        files = {n: write_records(out_dir / f"{n}.tsv", rows) for n, rows in tables.items() if rows}
        cells = ([row[name] for name in header] for row in peaks)
        return files | {"peaks": write_table(out_dir / "peaks.tsv", header, cells)}

    def _peak(self, members: Integers) -> int:
        return int(members[np.abs(self._statistic[members]).argmax()])

    def _at(self, element: int) -> Row:
        scalars = (n for n, values in self._maps.items() if values.ndim == 1 and n not in _UNLISTED)
        return {name: self._maps[name][element].item() for name in scalars}

    def _cluster(self, number: int, members: Integers) -> Row:
        space, peak, sizes = self._space, self._peak(members), self._space.domain.sizes[members]
        row = {"cluster": number, **space.where(peak)}
        if space.measure:
            shares: Counter[str] = Counter()
            for name, size in zip(self._names[members], sizes / sizes.sum(), strict=True):
                shares[name] += size
            covered = (
                f"{name} {share:.0%}" for name, share in shares.most_common(_MOST_NAMED) if name
            )
            row |= {space.elements: len(members), space.measure: sizes.sum()}
            row |= {"name": self._names[peak], "covers": ", ".join(covered) or None}
        return row | self._at(peak)

    def _regions(self) -> list[Row]:
        """For each tested region, the shares of its size that are significant, and its peak."""
        space, rows = self._space, []
        if not space.measure:
            tested = self._maps["tested"]
            return [
                space.where(e) | (self._at(e) if tested[e] else dict.fromkeys(self._at(e)))
                for e in range(len(tested))
            ]
        for hemi, name, members in space.regions:
            total = (sizes := space.domain.sizes[members]).sum()
            if total > 0 and self._maps["tested"][members].any():
                up, down = (sizes[self._signs[members] == sign].sum() / total for sign in (1, -1))
                row = {"name": name, space.measure: total}
                row |= {"share_positive": up, "share_negative": down}
                # Under a correction by clusters, the largest statistic need not have the least p.
                p = self._maps["p_corrected"][members]
                peak = self._at(self._peak(members[p == p.min()]))
                row |= {n: peak[n] for n in _LEADING if n in peak} | peak
                rows.append(row | {"hemi": hemi})
        return rows

    def _weights(self, members: Integers) -> _Weights:
        """Vectors are taken along the largest effect."""
        sizes = self._space.domain.sizes[members] + 1e-300
        if (components := self._data.shape[2]) == 1:
            return _Weights(members, sizes, sizes)
        effects = self._maps["effect"][members].reshape(len(members), -1, components)
        largest = np.einsum("etc,etc->t", effects, effects).argmax()
        return _Weights(members, sizes, (sizes[:, None] * unit(effects[:, largest])).ravel())

    def _values(self, means: Mapping[int, Floats]) -> list[Row]:
        """What entered the model; also adjusted to the mean of the unrelated covariates, and the
        fit of that to the variables that a plot shows.
        """
        study, design, rows = self._study, self._study.design, []
        owners = np.arange(len(study.rows)) if study.varies_within else numbered(study.owners)
        first = np.unique(owners, return_index=True)[1]
        matrix, unrelated = design.matrix[first], design.unrelated
        others = (matrix - matrix.mean(axis=0))[:, unrelated]
        shown = set(plotted_variables(design.involved, design.levels))
        curves = np.c_[
            np.ones(len(first)), matrix[:, [set(own) <= shown for own in design.made_of]]
        ]
        for number, each in means.items():
            counts = np.bincount(owners, np.isfinite(each))
            values = np.bincount(owners, np.nan_to_num(each)) / np.where(counts, counts, np.nan)
            adjusted = values - others @ _fit(matrix, values)[unrelated]
            fitted = curves @ _fit(curves, adjusted)
            for index, *own in zip(first, values, adjusted, fitted, strict=True):
                row = self._about(index, study.rows[index][0], number)
                row |= {} if study.varies_within else {"session_id": None}
                rows.append(row | dict(zip(_VALUES, own, strict=True)))
        return rows

    def _visits(self, weights: Mapping[int, _Weights], means: Floats) -> list[Row]:
        """Each scan's own value, also where only the change entered the model."""
        rows = []
        for index, own in enumerate(self._study.rows):
            for scan in own:
                found = means[index]
                if own[1:]:
                    values = self._space.read(scan).reshape(1, *self._data.shape[1:])
                    found = _means(values, weights)[0]
                rows += [
                    self._about(index, scan, number)
                    | {"visit_time": scan.time, "cluster_value": float(value)}
                    for number, value in zip(weights, found, strict=True)
                ]
        return sorted(rows, key=lambda row: row["cluster"])

    def _about(self, index: int, scan: EnrolledScan, number: int) -> Row:
        variables = {
            name + VARIABLE_ENDING if name == "cluster" else name: values[index]
            for name, values in self._study.design.values.items()
        }
        who = {"participant_id": scan.visit.person, "session_id": scan.visit.session or None}
        return who | variables | {"cluster": number}


def _means(values: Floats, clusters: Mapping[int, _Weights]) -> Floats:
    """(rows, clusters), over the part of each that has values; NaN if none has."""
    means = []
    for members, sizes, weights in clusters.values():
        own = values.take(members, axis=1)
        present = np.isfinite(own).all(axis=2)
        own[~present] = 0
        total = present @ sizes
        means.append(own.reshape(len(own), -1) @ weights / np.where(total > 0, total, np.nan))
    return np.column_stack(means)


def _fit(matrix: Floats, values: Floats) -> Floats:
    """Least squares, over the rows that have a value."""
    known, lengths = np.isfinite(values), np.linalg.norm(matrix, axis=0)
    return np.asarray(np.linalg.lstsq(matrix[known] / lengths, values[known])[0] / lengths)
