"""Fit a norm to a reference group and cross-validate it, or add sites to a stored one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import special

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.io.tables import write_records
from morphosphere.stats.columns import same_value
from morphosphere.stats.norms.coverage import Coverage
from morphosphere.stats.norms.curves import SiteRows
from morphosphere.stats.norms.norm import Norm, fit_norm
from morphosphere.stats.norms.pooling import by_places
from morphosphere.stats.norms.validation import (
    assign_folds,
    corrected_threshold,
    fold_norms,
    largest_scores,
)
from morphosphere.stats.visits import numbered
from morphosphere.studies.glm.results import ALPHA
from morphosphere.studies.measurements import Measurements, Scans, TableOptions
from morphosphere.studies.norms.places import NormPlaces
from morphosphere.studies.norms.reading import NormReader
from morphosphere.studies.norms.reference import (
    LEAST_ALIKE,
    LEAST_PEOPLE,
    CodedScans,
    NormQuestion,
    ReferenceGroup,
    Refusals,
    further_scans,
    group_columns,
    members_of,
    one_scan_each,
    other_sites,
    sites_of,
    without_rare,
)
from morphosphere.studies.norms.stored import StoredNorm

_LEAST_FREEDOM = 8


class NormBatch(NamedTuple):
    """Scans with the norm that is to score them, whose own numbers their sites have."""

    coded: CodedScans
    norm: Norm


class NormFit:
    """The ``stored`` norm of all reference people, and those that each lack one fold of them."""

    def __init__(self, table: Path, options: TableOptions, question: NormQuestion) -> None:
        columns = question.variables, group_columns(question.group)
        measured = self.measured = Measurements(table, options, *columns)
        group = self.group = ReferenceGroup(measured, question)
        coded, coding, skewed = group.coded, group.coding, question.distribution == "skewed"
        rows, values = coding.rows(coded), measured.read(coded.scans)
        _hide_few(values, coded.site)
        levels = [
            coded.variables[name] == level
            for name, own in coding.basis.levels.items()
            for level in own
        ]
        used = _usable(values, len(coding.sites) + rows.formula.shape[1] + _LEAST_FREEDOM, levels)
        if not used.any():
            raise InputError(
                f"none of the {measured.space.elements} has values that vary, in enough of the "
                f"{len(values)} reference people for this formula."
            )
        values = values if used.all() else values.compress(used, axis=1)
        units = [group.units[scan.visit.person] for scan in coded.scans]
        self._ages = coded.variables[coding.basis.age] if coding.basis.age else None
        order = coded.site if self._ages is None else self._ages
        folds = assign_folds(numbered(units), coded.site, order)
        self._fold_of = dict(zip(units, folds.tolist(), strict=True))
        self._folds = list(fold_norms(values, rows, coded.site, folds, skewed=skewed))
        largest, self._outside, self._scored = np.zeros((3, len(values)))
        largest[:] = np.nan
        for fold, norm, sites in self._folds:
            held = np.flatnonzero((folds == fold) & (sites[coded.site] >= 0))
            z = norm.scores(values[held], rows.take(held), sites[coded.site[held]])
            largest[held] = largest_scores(z, norm.components)
            self._outside[held] = is_outside(z, norm.components).sum(axis=1)
            self._scored[held] = np.isfinite(z).sum(axis=1)
        if not np.isfinite(threshold := corrected_threshold(largest, ALPHA)):
            raise InputError(
                f"only {np.isfinite(largest).sum()} reference people have values to score, and a "
                f"norm needs {LEAST_PEOPLE}."
            )
        norm = fit_norm(values, rows, coded.site, skewed=skewed)
        places = NormPlaces.of(measured, used)
        coverage = Coverage.of(coding.basis, coded.variables, values)
        self.stored = StoredNorm(norm, coding, places, coverage, threshold, len(values), [])

    @property
    def share_outside(self) -> float:
        """Of the held-out values, those outside the usual 95%."""
        return float(self._outside.sum() / self._scored.sum())

    def batches(self, coded: CodedScans) -> Iterator[NormBatch]:
        """Every scan of a reference person, or of their family, gets a norm that lacks them all."""
        units = (self.group.units[scan.visit.person] for scan in coded.scans)
        folds = np.array([self._fold_of.get(unit, -1) for unit in units])
        yield NormBatch(coded.take(np.flatnonzero(folds < 0)), self.stored.norm)
        for fold, norm, sites in self._folds:
            own = coded.take(np.flatnonzero((folds == fold) & (sites[coded.site] >= 0)))
            yield NormBatch(own._replace(site=sites[own.site]), norm)

    def write_calibration(self, path: Path) -> Path:
        """The held-out share outside the usual 95%: of all, at both ends of age, and by site."""
        coding, site = self.group.coding, self.group.coded.site
        subsets = {"all": np.arange(len(site))}
        if self._ages is not None:
            fifths = np.array_split(np.argsort(self._ages, kind="stable"), 5)
            subsets |= {"youngest fifth": fifths[0], "oldest fifth": fifths[-1]}
        for number, name in enumerate(coding.sites if coding.site else ()):
            subsets[f"{coding.site} {name}"] = np.flatnonzero(site == number)
        rows = [
            {"subset": name, "people": len(own)}
            | {"share_outside": self._outside[own].sum() / (self._scored[own].sum() or np.nan)}
            for name, own in subsets.items()
        ]
        return write_records(path, rows)


def is_outside(z: Floats, components: int) -> Booleans:
    """Whether scores lie outside the usual 95%, which for vectors has no lower end."""
    if components > 1:
        return np.asarray(z > -special.ndtri(ALPHA))
    return np.asarray(np.abs(z) > -special.ndtri(ALPHA / 2))


def calibrated(
    stored: StoredNorm, measured: Measurements, group: Sequence[str]
) -> tuple[StoredNorm, dict[str, int], Refusals]:
    """The norm with the sites of these controls, which replace any of the same name.

    With it come the number of controls at each, and why others were not used.
    """
    coding, norm = stored.coding, stored.norm
    reader = NormReader(stored, measured)
    if not (controls := members_of(measured, group)):
        raise InputError("nobody with all variables is in the reference group.")
    if not coding.site and (mixed := other_sites(measured, controls, coding.variables)):
        raise InputError(
            f"column {mixed[0]} has {mixed[1]} values, but a norm that was fitted without --site "
            f"holds one site. Choose one by --reference-group {mixed[0]}=NAME, or fit the norm "
            "with --site. If they are all one scanner, remove the column."
        )
    covered, refused = replace(coding, sites=sites_of(controls, coding.site)).code(controls)
    refused |= further_scans(covered.scans, controls := one_scan_each(covered.scans))
    controls, rare = without_rare(controls, [*filter(None, [coding.site])])
    if len(controls) < LEAST_ALIKE:
        reasons = some_of(f"{scan.visit} {why}" for scan, why in refused.items())
        raise InputError(
            f"a site is calibrated from {LEAST_ALIKE} or more controls whom the norm covers, and "
            f"none has as many. {reasons}".strip()
        )
    names = sites_of(controls, coding.site)
    coded = replace(coding, sites=names).code(controls)[0]
    values = reader.read(controls)
    stored.coverage.hide_beyond(values, coded.variables)
    _hide_few(values, coded.site)
    kept = [k for k, old in enumerate(coding.sites) if not any(same_value(old, n) for n in names)]
    sites = norm.sites.with_those_of(norm.effects_of(values, coding.rows(coded), coded.site), kept)
    earlier = [coding.sites[k] for k in kept]
    new = replace(
        stored,
        norm=replace(norm, sites=sites),
        coding=replace(coding, sites=[*earlier, *names]),
        calibrated=[*(name for name in stored.calibrated if name in earlier), *names],
    )
    return new, dict(zip(names, np.bincount(coded.site).tolist(), strict=True)), refused | rare


def counted_reasons(scans: Scans, refused: Refusals) -> str:
    """Why rows were left out, with counts in place of anyone's ID or value."""
    reasons = [row for row in scans.rows if isinstance(row, str)] + list(refused.values())
    plain = ("is outside the norm's range" if ", outside" in why else why for why in reasons)
    counts = Counter(why.partition(";")[0] for why in plain)
    return "; ".join(f"{count} x {why}" for why, count in sorted(counts.items())) or "nobody"


def _hide_few(values: Floats, site: Integers) -> None:
    """Make NaN of part of a vector, and of a place that too few people of a site have."""
    sites = SiteRows(site, np.float32)

    def hide(places: slice) -> None:
        if (missing := np.isnan(values[:, places]).any(axis=2)).any():
            few = sites.members @ ~missing < LEAST_ALIKE
            values[:, places][missing | few[site]] = np.nan

    by_places(hide, *values.shape[:2])


def _usable(values: Floats, least: int, levels: Sequence[Booleans]) -> Booleans:
    """The places that half of the people have, and where most do not share the least or most.

    Each of the ``levels`` needs its own values there, or its effect would be made up.
    """

    def usable(places: slice) -> Booleans:
        own = values[:, places]
        counts = (present := np.isfinite(own)).sum(axis=0)
        ends = [(own == end.reduce(own, axis=0)).sum(axis=0) for end in (np.fmin, np.fmax)]
        enough = counts >= max(least, len(values) / 2)
        for members in levels:
            enough &= present[members].sum(axis=0) >= LEAST_ALIKE
        return np.asarray((enough & (2 * np.maximum(*ends) <= counts)).all(axis=1))

    return np.concatenate(by_places(usable, *values.shape[:2]))
