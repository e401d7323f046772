"""Turn a table of scans and tables of covariates into the rows and design of one model."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table, plain_name
from morphosphere.stats.blocks import block_columns
from morphosphere.stats.change import Change, change_of
from morphosphere.stats.columns import factor_of, is_date
from morphosphere.stats.covariates import Source, agreed
from morphosphere.stats.dependence import MOST_IMBALANCE, imbalance, joined
from morphosphere.stats.design import Design, build_design, check_rank
from morphosphere.stats.formula import formula_variables
from morphosphere.stats.hypothesis import contrast_matrix
from morphosphere.stats.people import Visit
from morphosphere.stats.visits import numbered
from morphosphere.studies.design import declared
from morphosphere.studies.design.enrolment import ELAPSED, EnrolledScan, Enrolment, enrol
from morphosphere.studies.design.listing import Listing, TableInput, read_sources

_SITES_COMPARED = 8
_TABLE = re.compile(r"^(?:sub-[^_]+_(?=sessions))?(.+) line \d+$")


class Question(NamedTuple):
    """The model as the user gave it. ``blocks`` and ``time`` name columns.

    ``ignore_columns`` are names or patterns of family and site columns that are to have no effect.
    Without ``checks_sites``, no site column has one.
    """

    formula: str
    contrast: str
    reference: Sequence[str] = ()
    blocks: str | None = None
    time: str | None = None
    change: Change | None = None
    whole_blocks: bool = False
    ignore_columns: Sequence[str] = ()
    checks_sites: bool = True

    @property
    def variables(self) -> list[str]:
        """The columns that the formula, the blocks and the time name, each once."""
        return list(
            dict.fromkeys(
                [*formula_variables(self.formula), *filter(None, [self.blocks, self.time])]
            )
        )


@dataclass(frozen=True)
class Study:
    """Each row of the design has one scan or, to measure change, a person's scans in order.

    ``units`` are labels that are equal for rows that are not independent, and ``unit`` names the
    columns that made them larger than a person. ``notes`` say what became of families and sites.
    ``excluded`` are those of ``left_out`` whom the listing's exclusions named.
    """

    question: Question
    rows: list[list[EnrolledScan]]
    design: Design
    blocks: list[str] | None
    left_out: dict[str, str]
    units: list[str]
    unit: str | None = None
    notes: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    @property
    def owners(self) -> list[str]:
        """The person of each row."""
        return [row[0].visit.person for row in self.rows]

    @cached_property
    def people(self) -> list[str]:
        """Each person once, in the order of the rows."""
        return list(dict.fromkeys(self.owners))

    @property
    def who_was_left_out(self) -> str:
        """Names with their reasons, or "nobody"."""
        return "; ".join(f"{who} {why}" for who, why in self.left_out.items()) or "nobody"

    @property
    def has_dates(self) -> bool:
        """Whether times were given as dates, and so count in years."""
        time = self.question.time
        return bool(time and is_date(self.scans[0].cells[time].text or ""))

    @property
    def sources(self) -> dict[str, list[str]]:
        """The tables that each variable came from."""
        places = {
            name: {scan.cells[name].place for scan in self.scans} for name in self.scans[0].cells
        }
        found = {name: {_TABLE.search(place) for place in own} for name, own in places.items()}
        return {name: sorted({match[1] for match in own if match}) for name, own in found.items()}

    @cached_property
    def scan_counts(self) -> Counter[str]:
        """How many scans of each person enter."""
        return Counter(scan.visit.person for scan in self.scans)

    @cached_property
    def scans(self) -> list[EnrolledScan]:
        """Those of all rows, in order."""
        return [scan for row in self.rows for scan in row]

    @cached_property
    def varies_within(self) -> bool:
        """Whether anyone has rows that differ in the design."""
        return len(set(zip(self.owners, map(bytes, self.design.matrix), strict=True))) > len(
            self.people
        )

    def values(self, read: Callable[[EnrolledScan], Floats]) -> Iterator[Floats]:
        """What each row holds, given a way to read one scan."""
        for row in self.rows:
            scans, kind = [read(scan) for scan in row], self.question.change
            yield change_of(np.array(scans), _times(row), kind) if kind else scans[0]


def read_study(
    listing: Listing,
    question: Question,
    covariates: "TableInput | None" = None,
    phenotypes: Sequence[TableInput] | None = None,
) -> Study:
    """Join a listing to participants.tsv or the like, and to any further tables."""
    return assemble_study(listing, read_sources(covariates, phenotypes), question)


def assemble_study(listing: Listing, covariates: Sequence[Source], question: Question) -> Study:
    """Join by ID, and leave out whoever lacks a value. For change, the first visit's count."""
    if question.change not in (None, "difference") and not question.time:
        raise InputError("a rate needs --time, the column with each visit's age, time or date.")
    if question.whole_blocks and not question.blocks:
        raise InputError(
            "--whole-blocks needs --blocks, the column that says who belongs together."
        )
    enrolment = enrol(listing, covariates, question.variables, question.time, bool(question.change))
    rows = list(enrolment.people.values()) if question.change else [[s] for s in enrolment.scans]
    table, owners = _first_visits(rows, enrolment), [row[0].visit.person for row in rows]
    tables = [*covariates, listing.source]
    categories = {
        name: own.categories[found]
        for own in (source.table for source in reversed(tables))
        for name in table.columns
        if (found := own.find(name) or "") in own.categories
    }
    design = build_design(
        replace(table, categories=categories),
        question.formula,
        question.contrast,
        _references(question.reference),
        people=owners,
        factors=enrolment.labels,
        clocks=[question.time or ELAPSED],
        origins={ELAPSED: 0},
    )
    blocks = None
    if question.blocks:
        blocks = factor_of([str(cell) for cell in table[question.blocks]]).values
        for person, own in enrolment.people.items():
            agreed(person, question.blocks, [scan.cells[question.blocks] for scan in own])
    study = Study(question, rows, design, blocks, enrolment.left_out, owners)
    study = replace(study, excluded=tuple(map(str, listing.excluded)))
    if blocks and question.whole_blocks:
        study = replace(study, units=blocks, unit=question.blocks)
    if not study.varies_within:
        check_rank(design.matrix[np.unique(owners, return_index=True)[1]], design.columns)
    ignored = declared.ignored_columns(tables, question.ignore_columns)
    study = _with_families(study, tables, ignored)
    return _with_sites(study, listing, tables, ignored) if question.checks_sites else study


def _with_families(study: Study, tables: Sequence[Source], ignored: set[str]) -> Study:
    """Relatives become one unit, unless the model or its blocks deal with their column."""
    question, design, people = study.question, study.design, set(study.people)
    handled = set(map(plain_name, [*design.levels, *design.involved, question.blocks or ""]))
    ties, names, notes = [], [], []
    for name, cells in declared.declared(tables, declared.is_family).items():
        own = [tie for tie in declared.ties(name, cells) if tie[0] in people]
        if plain_name(name) in handled or len({label for _, label in own}) == len(own):
            continue
        if plain_name(name) in ignored:
            notes.append(f"Column {name} is ignored, as asked: relatives count as independent.")
        else:
            ties += own
            names.append(name)
    if not names:
        return replace(study, notes=tuple(notes))
    family = joined(study.people, [*ties, *zip(study.owners, study.units, strict=True)])
    units, unit = [family[person] for person in study.owners], " and ".join(names)
    notes.append(
        f"By {unit}, the {len(people)} people are {len(set(units))} families, and each family "
        "counts as one unit."
    )
    return replace(study, units=units, unit=unit, notes=tuple(notes))


def _with_sites(
    study: Study, listing: Listing, tables: Sequence[Source], ignored: set[str]
) -> Study:
    """Refuse a model that leaves out a site or scanner which goes with what it tests."""
    notes, visits = list(study.notes), [scan.visit for scan in study.scans]
    for name, cells in declared.declared(tables, declared.is_site).items():
        at = dict(zip(visits, declared.values_at(cells, visits), strict=True))
        own = _by_scan(listing, name)
        found = ([own.get((s.visit, s.data), at[s.visit]) for s in row] for row in study.rows)
        sites = [list(dict.fromkeys(filter(None, row))) for row in found]
        if not (trouble := _site_trouble(study, name, sites)):
            continue
        if plain_name(name) not in ignored:
            raise InputError(
                f"{trouble}, or give --ignore-columns {shlex.quote(name)} to test without it."
            )
        notes.append(f"Column {name} is ignored, as asked, though it goes with what is tested.")
    return replace(study, notes=tuple(notes))


def _by_scan(listing: Listing, name: str) -> dict[tuple[Visit, object], str]:
    """A column's cells, if they differ between scans that no session tells apart."""
    table, visits = listing.source.table, listing.source.visits
    if not table.find(name):
        return {}
    cells = zip(visits, listing.scans, table[name], strict=True)
    found = {(visit, data): text for visit, data, text in cells if text}
    pairs = {(visit, plain_name(text)) for (visit, _), text in found.items()}
    return dict(found.items()) if len(pairs) > len(dict(pairs)) else {}


def _site_trouble(study: Study, name: str, sites: list[list[str]]) -> str | None:
    """What is wrong and how to mend it, given each row's sites: none if unknown, or several."""
    design, moved = study.design, sum(len(own) > 1 for own in sites)
    term = f"C({name})" if name.isidentifier() else f"C(`{name}`)"
    changes = (
        f"column {name} changes between the visits of {moved} of the {len(sites)} people, which "
        f"would pass for change in them. Model the visits without --change, with {term} in the "
        "formula"
    )
    if not design.involved:
        return changes if moved**2 / len(sites) > MOST_IMBALANCE else None
    blocks = plain_name(study.question.blocks or "")
    if plain_name(name) == blocks or all(map(declared.is_site, design.involved)):
        return None
    labels = [
        " to ".join(own) or f"n/a {who}" for own, who in zip(sites, study.owners, strict=True)
    ]
    groupings = map(numbered, (labels, study.owners, study.units))
    matrix, weights = design.matrix, contrast_matrix(design.tested, len(design.columns))
    if study.blocks and not study.question.whole_blocks:
        means = block_columns(numbered(study.blocks), matrix)
        matrix, weights = np.hstack([matrix, means]), np.pad(weights, [(0, 0), (0, len(means.T))])
    if imbalance(matrix, weights, *groupings) <= MOST_IMBALANCE:
        return None
    if moved:
        return changes
    labels = [own[0] if own else "n/a" for own in sites]
    return (
        f"column {name} goes with {' and '.join(design.involved)}{_example(labels, design)}, but "
        "is not a factor of the model, so differences between its values would pass for the "
        f"effect. Add {term} to the formula"
    )


def _example(labels: list[str], design: Design) -> str:
    """The tested variable at the two of the largest sites that differ most in it."""
    variable, found = design.involved[0], dict[str, list[float]]()
    level = design.levels.get(variable, [None])[-1]
    for label, value in zip(labels, design.values[variable], strict=True):
        found.setdefault(label, []).append(float(value == level) if level else float(str(value)))
    largest = sorted(found, key=lambda label: -len(found[label]))[:_SITES_COMPARED]
    means = {label: float(np.mean(found[label])) for label in largest}
    ends = (pick(means, key=means.__getitem__) for pick in (min, max))
    shown = (f"{means[end]:{'.0%' if level else '.3g'}} at {end}" for end in ends)
    what = f"{variable} is {level} in" if level else f"the mean of {variable} is"
    return f" ({what} {' and '.join(shown)})" if len(design.involved) == 1 else ""


def _times(row: list[EnrolledScan]) -> Floats:
    return np.array([scan.time for scan in row], float)


def _first_visits(rows: list[list[EnrolledScan]], enrolment: Enrolment) -> Table:
    cells = {name: [row[0].cells[name] for row in rows] for name in enrolment.scans[0].cells}
    return Table(
        {name: [cell.text for cell in own] for name, own in cells.items()},
        [str(row[0].visit) for row in rows],
        {name: [cell.place for cell in own] for name, own in cells.items()},
    )


def _references(pairs: Sequence[str]) -> dict[str, str]:
    if malformed := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"write a reference as COLUMN=LEVEL, not {some_of(map(repr, malformed))}.")
    return {name.strip(): level.strip() for name, _, level in (p.partition("=") for p in pairs)}
