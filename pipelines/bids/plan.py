"""One analysis's search for its inputs: what it found, and what it passed over."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from morphosphere.core.errors import some_of
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.filters import LABEL_MAP_KEYS, passes, read_filter
from morphosphere.pipelines.bids.folders import data_folders, names_in
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.bids.roots import source_roots
from morphosphere.pipelines.options.common import Options
from morphosphere.stats.people import Visit

OwnOptions = TypeVar("OwnOptions", bound=Options)
Inputs = TypeVar("Inputs", bound=Candidate)
_MOST_REASONS = 4


class Plan(ABC, Generic[OwnOptions, Inputs]):
    """``scans`` include those with problems. The others' reasons are kept by their labels.

    A subclass says what it looks for, in words (``inputs``, and ``rivals`` for several of one
    scan) and as file names (``sought``). Its filter disregards the ``ignored`` entities.
    """

    inputs: str
    sought: str
    rivals = "reconstructions"
    datatype = "anat"
    ignored: tuple[str, ...] = LABEL_MAP_KEYS

    def __init__(self, analysis: str, query: str, options: OwnOptions) -> None:
        self.analysis, self.options = analysis, options
        self.roots = self.find_roots()
        wanted = read_filter(options.bids_filter_file, query)
        wanted |= {"ses": options.session_label} if options.session_label else {}
        self.wanted = {key: value for key, value in wanted.items() if key not in self.ignored}
        self.scans: list[Inputs] = []
        self.skipped: dict[str, str] = {}
        self.absent: dict[str, str] = {}
        self.unusable: dict[str, str] = {}

    def find_roots(self) -> list[Path]:
        """The folders to search, best first."""
        return source_roots(self.options)

    @abstractmethod
    def sources(self, subject: str) -> list[list[Inputs]]:
        """What each folder has of a subject, best first, known by names alone."""

    def offered(self, sources: list[list[Inputs]]) -> list[list[Inputs]]:
        """Of each source, what passes the filter."""
        return [[c for c in found if passes(c.entities, self.wanted)] for found in sources]

    def complete(self, candidate: Inputs) -> None:
        """Give a candidate its files, and say what is missing or wrong. It reads only headers."""

    def compare(self, chosen: list[Inputs], sources: list[list[Inputs]]) -> None:
        """Tell a subject's chosen scans what follows from the sources that were passed over."""

    def finish(self, others_have_scans: bool) -> None:
        """The last word, once every analysis has searched."""

    @cached_property
    def none_found(self) -> str:
        """Why a subject or session is absent."""
        return f"no {self.inputs} were found."

    def add_subject(self, subject: str) -> bool:
        """Returns whether the subject has any inputs, even if none is chosen."""
        if not (sources := list(filter(None, self.sources(subject)))):
            return False
        chosen = self._choose(offered := self.offered(sources))
        self.scans += chosen
        self._tell_of_other_sessions(chosen, offered)
        self.compare(chosen, sources)
        if not chosen:
            self.absent[f"sub-{subject}"] = (
                "nothing matches the sessions, filter and stream asked for."
            )
        elif sessions := {c.scan.session for found in sources for c in found} - {""}:
            asked = {"ses": self.wanted.get("ses", "*")}
            for folder in data_folders(self.options.bids_dir, subject, self.datatype):
                session = parse_name(folder.parent.name)[0].get("ses")
                if session and session not in sessions and passes({"ses": session}, asked):
                    self.absent[Visit(subject, session).label] = self.none_found
        return True

    def _choose(self, sources: list[list[Inputs]]) -> list[Inputs]:
        """A subject's scans all come from one source: the first that is sound, else the first."""
        tried = []
        for found in filter(None, sources):
            by_scan: dict[Visit, list[Inputs]] = {}
            for candidate in found:
                by_scan.setdefault(candidate.scan, []).append(candidate)
            tried.append([self._completed(rivals) for rivals in by_scan.values()])
            if not all(candidate.problems for candidate in tried[-1]):
                if len(tried) > 1:
                    tried[-1][0].notes.append(
                        f"{tried[0][0].origin} cannot be used: {tried[0][0].problems[0]}"
                    )
                return tried[-1]
        return tried[0] if tried else []

    def _completed(self, rivals: list[Inputs]) -> Inputs:
        candidate = rivals[0]
        candidate.analysis = self.analysis
        if len(rivals) > 1:
            names = (
                "_".join(f"{k}-{v}" for k, v in c.entities.items()) + f" in {c.origin}"
                for c in rivals
            )
            candidate.problems.append(
                f"there are {len(rivals)} {self.rivals} of this scan: {some_of(names)}. "
                "Choose one with --bids-filter-file."
            )
        elif name := _misplaced_name(candidate):
            candidate.problems.append(f"{candidate.origin} holds files named for {name}.")
        else:
            self.complete(candidate)
        return candidate

    def _tell_of_other_sessions(self, chosen: list[Inputs], offered: list[list[Inputs]]) -> None:
        if taken := {candidate.scan for candidate in chosen if candidate.scan.session}:
            for other in (c for found in offered for c in found if c.scan.session):
                if other.scan not in taken:
                    self.skipped.setdefault(
                        other.scan.label,
                        f"it is only in {other.root}, and all of a subject's scans come from one "
                        f"folder, here {chosen[0].root}.",
                    )


AnyPlan = Plan[Any, Any]


def reasons_of(plans: Sequence[AnyPlan]) -> str:
    """A sentence for each reason why scans were passed over, with those whom it concerns."""
    concerned: dict[str, dict[str, None]] = {}
    for plan in plans:
        for who, why in (plan.skipped | plan.absent | plan.unusable).items():
            concerned.setdefault(why, {})[who] = None
    sentences = [f"{some_of(names, 3)}: {why}" for why, names in concerned.items()]
    return " ".join(sentences[:_MOST_REASONS]) or "The dataset has no subjects."


def _misplaced_name(candidate: Candidate) -> str | None:
    """Whom the files in an ``anat`` folder are named for, unless the folder is that scan's."""
    place = candidate.origin.parts[len(candidate.root.parts) :]
    if "anat" not in place or "surf" in names_in(candidate.origin):
        return None
    named = Visit(candidate.entities.get("sub", ""), candidate.scan.session).label
    return None if "_".join(place[: place.index("anat")]) == named else named
