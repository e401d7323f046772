"""Match the people and scans of --exclude with the study."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from morphosphere.core.errors import InputError, some_of
from morphosphere.stats.covariates import Source
from morphosphere.stats.people import Visit, near_match
from morphosphere.studies.design.exclusion_files import Exclusion, read_exclusion_file

_MOST_NAMED = 5


class ExclusionList(NamedTuple):
    """The file of --exclude for a table of scans. It may also name people of the ``covariates``."""

    path: Path
    covariates: Sequence[Source] = ()

    def reasons(self, scans: Sequence[Visit]) -> dict[str, str]:
        """By label. A table does not say which analysis it comes from, so every line counts."""
        exclusions = [
            line._replace(analysis=None, reason=f"{line.reason} (in {line.analysis})".strip())
            if line.analysis
            else line
            for line in read_exclusion_file(self.path)
        ]
        check_exclusions(
            exclusions, {"listed": scans}, lambda: (v for t in self.covariates for v in t.visits)
        )
        return excluded_scans(exclusions, scans, "listed")


def check_exclusions(
    exclusions: Sequence[Exclusion],
    scans: Mapping[str, Iterable[Visit]],
    others: Callable[[], Iterable[Visit]],
) -> None:
    """A slip of the pen would leave a bad scan in the model, so every line must name someone.

    ``scans`` are the study's, by analysis. ``others`` gives the people who may have none.
    """
    units: dict[str, list[tuple[str, Visit]]] = {}
    for analysis, own in scans.items():
        for scan in own:
            units.setdefault(scan.person, []).append((analysis, scan))
    for first, second in pairwise(exclusions):
        _refuse_bare_session(first, second, units.get(first.scan.person, []))
    people = set(units)
    if any(exclusion.scan.person not in people for exclusion in exclusions):
        people |= {visit.person for visit in others()}
    if unknown := [exclusion for exclusion in exclusions if exclusion.scan.person not in people]:
        named = [_with_near_match(exclusion, people) for exclusion in unknown[:_MOST_NAMED]]
        raise InputError(
            "--exclude names people who are not in this study: "
            f"{some_of([*named, *unknown[_MOST_NAMED:]], _MOST_NAMED)}. In a list without a "
            "header, put # before a reason."
        )
    for exclusion in exclusions:
        _require_session(exclusion, units.get(exclusion.scan.person, []))


def excluded_scans(
    exclusions: Iterable[Exclusion], scans: Iterable[Visit], analysis: str
) -> dict[str, str]:
    """The reasons, by the label of each scan that is excluded."""
    by_person: dict[str, list[Exclusion]] = {}
    for exclusion in exclusions:
        by_person.setdefault(exclusion.scan.person, []).append(exclusion)
    reasons = {
        scan.label: {e.reason for e in by_person.get(scan.person, ()) if e.covers(scan, analysis)}
        for scan in scans
    }
    return {label: "; ".join(sorted(own - {""})) for label, own in reasons.items() if own}


def why_excluded(reason: str) -> str:
    """As it follows the scan's name among those who are left out."""
    return f"was excluded: {reason or 'no reason given'}"


def _with_near_match(exclusion: Exclusion, people: set[str]) -> str:
    near = near_match(exclusion.scan.person, sorted(people))
    hint = f"; did you mean sub-{near}?" if near else ""
    return f"{exclusion.scan.person[:40]!r} ({exclusion.place}{hint})"


def _refuse_bare_session(
    first: Exclusion, second: Exclusion, units: list[tuple[str, Visit]]
) -> None:
    """Two words on a line without a header may be two people, or a person and their session."""
    word = second.scan.person
    is_pair = first.place == second.place and first.scan != second.scan and not first.scan.session
    if is_pair and not second.is_prefixed and word in {scan.session for _, scan in units}:
        raise InputError(
            f"{first.place}: {word} may be a person or a session. Put sub- or ses- in front of it."
        )


def _require_session(exclusion: Exclusion, units: list[tuple[str, Visit]]) -> None:
    own = [(analysis, scan) for analysis, scan in units if exclusion.analysis in (None, analysis)]
    if not (exclusion.scan.session and (scans := [scan for _, scan in own])):
        return
    if exclusion.scan not in scans:
        sessions = sorted({f"ses-{scan.session}" for scan in scans if scan.session})
        known = f"Their sessions are {some_of(sessions)}." if sessions else "They have no sessions."
        raise InputError(
            f"{exclusion.place}: sub-{exclusion.scan.person} has no session "
            f"{exclusion.scan.session[:40]!r}. {known}"
        )
    covered = {analysis for analysis, scan in own if scan == exclusion.scan}
    if unsure := sorted({analysis for analysis, scan in own if not scan.session} - covered):
        raise InputError(
            f"{exclusion.place}: the {unsure[0]} result of sub-{exclusion.scan.person} names no "
            "session, so it may or may not be meant. Give the analysis, or leave the session out."
        )
