"""Choose the people whom a norm is fitted to, and read anyone's variables as it reads theirs."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table, plain_name
from morphosphere.stats.columns import Factor, factor_of, numbers, same_value
from morphosphere.stats.covariates import unknown_column
from morphosphere.stats.dependence import joined
from morphosphere.stats.design import check_rank, read_variable
from morphosphere.stats.formula import AS_FACTOR, formula_variables, parse_formula
from morphosphere.stats.norms.basis import NormBasis, NormRows
from morphosphere.studies.design import declared
from morphosphere.studies.design.enrolment import EnrolledScan
from morphosphere.studies.measurements import Scans

# A corrected threshold at 5% needs the scores of 19. The mean and spread of fewer than three
# people would give their own values away.
LEAST_PEOPLE, LEAST_ALIKE = 20, 3
EVERYONE = "all"
_MOST_LEVERAGE = 0.95
_AGE = re.compile(r"(?<![a-z])age(?![a-z])")

Refusals = dict[EnrolledScan, str]


class NormQuestion(NamedTuple):
    """The norm as the user asked for it. ``group`` has conditions such as group=control."""

    formula: str
    site: str | None = None
    group: Sequence[str] = ()
    age: str | None = None
    curve: str = "smooth"
    spread: str = "smooth"
    distribution: str = "skewed"
    ignore_columns: Sequence[str] = ()

    @property
    def own_formula(self) -> str:
        """Without the site, which the norm models by itself."""
        site = plain_name(self.site or "")
        named = [name for name in formula_variables(self.formula) if plain_name(name) == site]
        formula = " - ".join([self.formula, *(f"`{name}`" for name in named)])
        if named and site in map(plain_name, formula_variables(formula)):
            raise InputError(
                f"{self.site} is the site, which gets an offset and a scale. Take its interactions "
                "out of the formula."
            )
        return formula

    @property
    def variables(self) -> list[str]:
        """Those that every scan needs."""
        return [*formula_variables(self.own_formula), *filter(None, [self.site])]


class CodedScans(NamedTuple):
    """Scans with their variables, and the number of each one's site."""

    scans: list[EnrolledScan]
    variables: dict[str, Any]
    site: Integers

    def take(self, rows: Sequence[int] | Integers) -> "CodedScans":
        """Some of them."""
        variables = {name: own[rows] for name, own in self.variables.items()}
        return CodedScans([self.scans[row] for row in rows], variables, self.site[rows])


@dataclass(frozen=True)
class NormCoding:
    """How a norm reads a person. Without a ``site`` column it has one site, with no name."""

    basis: NormBasis
    site: str | None
    sites: list[str]

    @property
    def variables(self) -> list[str]:
        """Those that every scan needs."""
        return [*self.basis.variables, *filter(None, [self.site])]

    @property
    def description(self) -> str:
        """Whom it covers."""
        basis = self.basis
        ranges = ("{} {:g} to {:g}".format(name, *basis.limits(name)) for name in basis.ranges)
        levels = (f"{name} {some_of(own)}" for name, own in basis.levels.items())
        return "; ".join([*ranges, *levels]) or "anyone"

    def rows(self, coded: CodedScans) -> NormRows:
        """Their columns."""
        return self.basis.rows(coded.variables, len(coded.scans))

    def design(self, coded: CodedScans) -> tuple[Floats, list[str]]:
        """The formula's columns and one for each site, with their names."""
        columns, names = self.basis.formula_columns(coded.variables, len(coded.scans))
        sites = [f"{self.site}[{name}]" if self.site else "Intercept" for name in self.sites]
        return np.hstack([columns, np.eye(len(sites))[coded.site]]), [*names, *sites]

    def code(self, scans: Sequence[EnrolledScan]) -> tuple[CodedScans, Refusals]:
        """The scans that the norm covers, and why it does not cover the others."""
        table, variables, refused = _table_of(scans), dict[str, Any](), dict[Any, str]()
        for name, levels in self.basis.levels.items():
            found = _numbered(table[name], levels)
            if len(unknown := np.flatnonzero(found < 0)) and len(set(found)) <= len(levels):
                raise InputError(
                    f"{table.places_of(name)[unknown[0]]}, column {name}: the norm has no level "
                    f"{table[name][unknown[0]]!r}; it has {some_of(levels)}. Code the column as it "
                    "was for the norm."
                )
            variables[name] = np.array(levels)[found]
            refused |= dict.fromkeys(unknown, f"has a {name} other than {some_of(levels)}")
        for name in self.basis.ranges:
            own = variables[name] = numbers(name, table[name], table.places_of(name))
            low, high = self.basis.limits(name)
            for row in np.flatnonzero((own < low) | (own > high)):
                refused[row] = f"has {name} {own[row]:g}, outside the norm's {low:g} to {high:g}"
        site = _numbered(table[self.site], self.sites) if self.site else np.zeros(len(scans), int)
        for row in np.flatnonzero(site < 0):
            refused[row] = (
                f"is at {self.site} {table[str(self.site)][row]}, which the norm does not know "
                f"(calibrate-norms adds a site from {LEAST_ALIKE} or more of its controls)"
            )
        covered = [row for row in range(len(scans)) if row not in refused]
        coded = CodedScans(list(scans), variables, site).take(covered)
        return coded, {scans[row]: why for row, why in refused.items()}


class ReferenceGroup:
    """One scan of each reference person, in ``coded``, and the ``coding`` that they define.

    ``members`` are all scans of the group, ``unused`` says why some of them are not fitted, and
    ``units`` names each person's family.
    """

    def __init__(self, scans: Scans, question: NormQuestion, least: int = LEAST_PEOPLE) -> None:
        self.members = members_of(scans, question.group)
        if question.site:
            _require_own_ids(self.members, question.site)
        chosen, formula = one_scan_each(self.members), question.own_formula
        _require_people(chosen, least)
        ignored = declared.ignored_columns(scans.tables, question.ignore_columns)
        handled = [*ignored, *question.variables]
        if not question.site and (mixed := other_sites(scans, scans.scans, handled)):
            column = shlex.quote(mixed[0])
            raise InputError(
                f"column {mixed[0]} has {mixed[1]} values, whose differences would make people "
                f"look unusual. Give --site {column}, or --ignore-columns {column} to go on "
                "without it."
            )
        factors = [n for n, own in _variables(formula, chosen).items() if own.dtype.kind == "U"]
        self.unused = further_scans(self.members, chosen)
        chosen, rare = without_rare(chosen, [*factors, *filter(None, [question.site])])
        self.unused |= rare
        _require_people(chosen, least)
        variables = _variables(formula, chosen)
        settings = {"is_smooth": question.curve == "smooth"}
        settings["spread_varies"] = question.spread == "smooth"
        basis = NormBasis.of(formula, variables, _age(question.age, variables), **settings)
        self.coding = NormCoding(basis, question.site, sites_of(chosen, question.site))
        self.coded = self.coding.code(chosen)[0]
        self.units = _families(scans, ignored)
        design, names = self.coding.design(self.coded)
        check_rank(design, names)
        if (np.linalg.qr(design)[0] ** 2).sum(axis=1).max() > _MOST_LEVERAGE:
            raise InputError(
                "the formula is so flexible that it fits one person alone, whose values the norm "
                "would hold. Drop terms; a plain age already gets a curve."
            )


def group_columns(group: Sequence[str]) -> list[str]:
    """The columns that conditions such as group=control name."""
    return list(_conditions(group))


def members_of(scans: Scans, group: Sequence[str]) -> list[EnrolledScan]:
    """Those with one of the given levels in each column; with no condition, all."""
    members = scans.scans
    for column, levels in _conditions(group).items():
        found = declared.declared(scans.tables, lambda n: plain_name(n) == plain_name(column))  # noqa: B023
        if not found:
            raise unknown_column(column, (source.table for source in scans.tables))
        cells = next(iter(found.values()))
        known = sorted(set(cells.values()))
        if absent := [one for one in levels if not any(same_value(one, k) for k in known)]:
            raise InputError(f"{column} has no level {absent[0]!r}; it has {some_of(known)}.")
        own = _numbered(declared.values_at(cells, [scan.visit for scan in members]), levels)
        members = [scan for scan, number in zip(members, own, strict=True) if number >= 0]
    return members


def one_scan_each(scans: Sequence[EnrolledScan]) -> list[EnrolledScan]:
    """People take turns through their visits, so that all ages of a long study are there."""
    people: dict[str, list[EnrolledScan]] = {}
    for scan in scans:
        people.setdefault(scan.visit.person, []).append(scan)
    return [own[turn % len(own)] for turn, own in enumerate(people.values())]


def further_scans(scans: Sequence[EnrolledScan], chosen: Sequence[EnrolledScan]) -> Refusals:
    """Those that ``one_scan_each`` passed over."""
    return dict.fromkeys(set(scans) - set(chosen), "has the ID of another scan that is used")


def sites_of(scans: Sequence[EnrolledScan], column: str | None) -> list[str]:
    """Each once, in one spelling."""
    return factor_of([str(scan.cells[column].text) for scan in scans]).levels if column else [""]


def other_sites(
    scans: Scans, chosen: Sequence[EnrolledScan], handled: Sequence[str]
) -> tuple[str, int] | None:
    """Any column, but the ``handled``, that puts the chosen at several sites; and at how many."""
    for name, cells in declared.declared(scans.tables, declared.is_site).items():
        sites = set(declared.values_at(cells, [scan.visit for scan in chosen])) - {None}
        if len(sites) > 1 and plain_name(name) not in map(plain_name, handled):
            return name, len(sites)
    return None


def without_rare(
    scans: list[EnrolledScan], columns: Sequence[str]
) -> tuple[list[EnrolledScan], Refusals]:
    """Leave out the levels and sites that too few people have."""
    rare: Refusals = {}
    while kept := [scan for scan in scans if scan not in rare]:
        before = len(rare)
        for name in columns:
            levels = factor_of([str(scan.cells[name].text) for scan in kept]).values
            counts, why = Counter(levels), f"has a {name} of fewer than {LEAST_ALIKE} people"
            rare |= {
                s: why for s, own in zip(kept, levels, strict=True) if counts[own] < LEAST_ALIKE
            }
        if len(rare) == before:
            break
    return kept, rare


def _conditions(group: Sequence[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for condition in (text for text in group if text != EVERYONE):
        column, _, level = (part.strip() for part in condition.partition("="))
        if not (column and level):
            raise InputError(
                f"write the reference group as COLUMN=LEVEL or {EVERYONE}, not {condition!r}."
            )
        found.setdefault(plain_name(column), []).append(level)
    return found


def _require_people(scans: Sequence[EnrolledScan], least: int) -> None:
    if len(scans) < least:
        raise InputError(
            f"the reference group has {len(scans)} people with all variables, at sites and in "
            f"levels of {LEAST_ALIKE} or more. It needs {least}."
        )


def _require_own_ids(scans: Sequence[EnrolledScan], site: str) -> None:
    first: dict[object, str] = {}
    for scan in scans:
        here = str(scan.cells[site].text)
        if not same_value(there := first.setdefault(scan.visit, here), here):
            raise InputError(
                f"{scan.visit.person} is listed at {site} {there} and at {here}. If each site "
                "numbers its own people, put the site into their IDs. If one person was scanned "
                "at both, add a column session_id."
            )


def _families(scans: Scans, ignored: set[str]) -> dict[str, str]:
    people = dict.fromkeys(scan.visit.person for scan in scans.scans)
    columns = declared.declared(scans.tables, declared.is_family)
    ties = (
        t
        for n, own in columns.items()
        if plain_name(n) not in ignored
        for t in declared.ties(n, own)
    )
    return joined(list(people), (tie for tie in ties if tie[0] in people))


def _table_of(scans: Sequence[EnrolledScan]) -> Table:
    cells = {name: [scan.cells[name] for scan in scans] for name in scans[0].cells}
    return Table(
        {name: [cell.text for cell in own] for name, own in cells.items()},
        [str(scan.visit) for scan in scans],
        {name: [cell.place for cell in own] for name, own in cells.items()},
    )


def _variables(formula: str, scans: Sequence[EnrolledScan]) -> dict[str, Any]:
    """Numbers, or the names of levels."""
    parsed, table, variables = parse_formula(formula), _table_of(scans), {}
    forced = {name.strip("`") for name in AS_FACTOR.findall(formula)}
    computed = {name for function in parsed.functions.values() for name in function.variables}
    for name in parsed.variables:
        own = read_variable(table, name, name in forced)
        if isinstance(own, Factor) and name in computed:
            own = numbers(name, table[name], table.places_of(name))
        variables[name] = np.array(own.values) if isinstance(own, Factor) else own
    return variables


def _age(given: str | None, variables: dict[str, Any]) -> str | None:
    """The one that was given, or a number that is named as an age, or the first number."""
    if given:
        return next((name for name in variables if plain_name(name) == plain_name(given)), given)
    numeric = [name for name, own in variables.items() if own.dtype.kind == "f"]
    words = {name: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold() for name in numeric}
    return next((name for name in numeric if _AGE.search(words[name])), next(iter(numeric), None))


def _numbered(cells: Sequence[str | None], levels: Sequence[str]) -> Integers:
    """Each cell's place among the levels, however it is spelled; -1 if it is none of them."""
    places = {
        cell: next((k for k, level in enumerate(levels) if same_value(cell or "", level)), -1)
        for cell in set(cells)
    }
    return np.array([places[cell] for cell in cells], int)
