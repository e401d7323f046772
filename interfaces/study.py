"""Turn a table of scans and tables of covariates into the rows and design of one model."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.interfaces.enrolment import Enrolment, Scan, enrol
from morphosphere.interfaces.listing import Listing, read_source
from morphosphere.stats.change import Change, change_of, change_weights
from morphosphere.stats.columns import factor_of, is_date
from morphosphere.stats.covariates import Source, agreed
from morphosphere.stats.design import Design, build_design, check_rank
from morphosphere.stats.formula import formula_variables

_TABLE = re.compile(r"^(?:sub-[^_]+_(?=sessions))?(.+) line \d+$")


class Question(NamedTuple):
    """The model as the user gave it. ``blocks`` and ``time`` name columns."""

    formula: str
    contrast: str
    reference: Sequence[str] = ()
    blocks: str | None = None
    time: str | None = None
    change: Change | None = None
    whole_blocks: bool = False
    ignore_columns: Sequence[str] = ()

    @property
    def variables(self) -> list[str]:
        return list(
            dict.fromkeys(
                [*formula_variables(self.formula), *filter(None, [self.blocks, self.time])]
            )
        )


@dataclass(frozen=True)
class Study:
    """Each row of the design has one scan or, to measure change, a person's scans in order."""

    question: Question
    rows: list[list[Scan]]
    design: Design
    blocks: list[str] | None
    left_out: dict[str, str]

    @property
    def owners(self) -> list[str]:
        return [row[0].visit.person for row in self.rows]

    @cached_property
    def people(self) -> list[str]:
        return list(dict.fromkeys(self.owners))

    @property
    def who_was_left_out(self) -> str:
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

    @property
    def units(self) -> list[str]:
        """Labels that are equal for rows that are not independent."""
        return self.blocks if self.blocks and self.question.whole_blocks else self.owners

    @cached_property
    def scan_counts(self) -> Counter[str]:
        return Counter(scan.visit.person for scan in self.scans)

    @cached_property
    def scans(self) -> list[Scan]:
        return [scan for row in self.rows for scan in row]

    @cached_property
    def varies_within(self) -> bool:
        return len(set(zip(self.owners, map(bytes, self.design.matrix), strict=True))) > len(
            self.people
        )

    @property
    def has_uneven_follow_up(self) -> bool:
        """Whether change is measured more precisely in some people than in others."""
        if not (kind := self.question.change):
            return False
        noise = [np.linalg.norm(change_weights(_times(row), kind)) for row in self.rows]
        return bool(np.ptp(noise) > 1e-9 * max(noise))

    def values(self, read: Callable[[Scan], Floats]) -> Iterator[Floats]:
        """What each row holds, given a way to read one scan."""
        for row in self.rows:
            scans, kind = [read(scan) for scan in row], self.question.change
            yield change_of(np.array(scans), _times(row), kind) if kind else scans[0]


def read_study(
    listing: Listing, covariates: Path | None, phenotypes: Sequence[Path] | None, question: Question
) -> Study:
    sources = [read_source(covariates, is_main=True)] if covariates else []
    return assemble_study(listing, [*sources, *map(read_source, phenotypes or [])], question)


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
    design = build_design(
        table,
        question.formula,
        question.contrast,
        _references(question.reference),
        people=owners,
        factors=enrolment.labels,
    )
    blocks = None
    if question.blocks:
        blocks = factor_of([str(cell) for cell in table[question.blocks]]).values
        for person, own in enrolment.people.items():
            agreed(person, question.blocks, [scan.cells[question.blocks] for scan in own])
    study = Study(question, rows, design, blocks, enrolment.left_out)
    if not study.varies_within:
        check_rank(design.matrix[np.unique(owners, return_index=True)[1]], design.columns)
    return study


def _times(row: list[Scan]) -> Floats:
    return np.array([scan.time for scan in row], float)


def _first_visits(rows: list[list[Scan]], enrolment: Enrolment) -> Table:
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
