"""What the participant level has to do: each planned scan, and whether it is up to date."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.core.threads import threaded_map
from morphosphere.io.digests import source_digest
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.analyses.discovery import make_plans
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.plan import AnyPlan
from morphosphere.pipelines.options.catalogue import settings_of
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.pipelines.run.scan_runs import Work
from morphosphere.pipelines.run.work_folders import check_work_folder, work_folder
from morphosphere.pipelines.store.derivatives import Unit, check_apart, check_destination
from morphosphere.pipelines.store.dropped_inputs import WHY_NEEDED, standing
from morphosphere.pipelines.store.freshness import is_current, is_untouched, stamped
from morphosphere.pipelines.store.levels import level_for
from morphosphere.pipelines.store.source_dataset import require_same_dataset
from morphosphere.pipelines.store.status import is_complete
from morphosphere.stats.people import Visit


@dataclass
class Agenda:
    """``missing`` has the inputs that were asked for and not found."""

    options: Options
    plans: list[AnyPlan]
    current: list[Candidate]
    pending: list[Candidate]
    missing: dict[str, str]
    settings: str | None

    @property
    def scans(self) -> list[Candidate]:
        """Those of every analysis, whether current or pending."""
        return [candidate for plan in self.plans for candidate in plan.scans]

    @property
    def scans_by_analysis(self) -> dict[str, list[Visit]]:
        """Without the analyses that have none."""
        return {plan.analysis: [c.scan for c in plan.scans] for plan in self.plans if plan.scans}

    @property
    def problems(self) -> dict[str, str]:
        """What will fail for certain."""
        return self.missing | {c.label: " ".join(c.problems) for c in self.pending if c.problems}

    def expanding(self) -> list[Candidate]:
        """The minimal scans that are about to be made full."""
        if self.options.output_level == "minimal":
            return []
        out_dir = self.options.out_dir
        begun = _with_folder(self.pending, out_dir / "prov", self.options)
        return [c for c in begun if Unit(out_dir, c.label).status().get("Level") == "minimal"]

    def work(self, candidate: Candidate) -> Work:
        """What a worker needs to process one scan."""
        unit = Unit(self.options.out_dir, candidate.label)
        asked = [self.settings, repr(candidate), level_for(unit, self.options)]
        request = self.settings and stamped(asked, candidate.deciding_files())
        return Work(
            unit,
            partial(analysis_named(candidate.analysis).job, candidate, self.options),
            partial(_inspect, candidate),
            request,
        )


def make_agenda(options: Options) -> Agenda:
    """Plan every analysis, and sort its scans into current and pending."""
    check_destination(options.bids_dir, options.out_dir, options.work_dir)
    require_same_dataset(options)
    plans = make_plans(options)
    agenda = Agenda(options, plans, [], [], _missing(plans, options), _settings(options))
    scans = agenda.scans
    check_apart({candidate.root for candidate in scans}, options.out_dir, options.work_dir)
    for candidate in _with_folder(scans, options.work_dir, options):
        folder = work_folder(options.work_dir, Unit(options.out_dir, candidate.label))
        check_work_folder(folder, [candidate.origin])
    begun = _with_folder(scans, options.out_dir / "prov", options)
    works = {c.label: agenda.work(c) for c in begun if not c.problems}
    done = {label for label, work in works.items() if is_untouched(work.unit, work.request)}
    done |= _settle_dropped([c for c in begun if c.label not in done], agenda)
    settled = done | agenda.missing.keys()
    doubtful = [work for label, work in works.items() if label not in settled]
    verdicts = threaded_map(partial(_is_current, keep=not options.dry_run), doubtful)
    done |= {work.unit.label for work, verdict in zip(doubtful, verdicts, strict=True) if verdict}
    for candidate in scans:
        if candidate.label not in agenda.missing:
            (agenda.current if candidate.label in done else agenda.pending).append(candidate)
    return agenda


def _settle_dropped(scans: list[Candidate], agenda: Agenda) -> set[str]:
    """Returns those whose results stand. The others lack inputs, but keep their status."""
    verdicts = list(threaded_map(partial(standing, options=agenda.options), scans))
    for candidate, verdict in zip(scans, verdicts, strict=True):
        if verdict == "stands":
            candidate.problems, candidate.notes = (
                [],
                ["Its inputs were dropped; its results stand."],
            )
        elif verdict:
            why = f"{WHY_NEEDED[verdict]}. Run `datalad get` on {candidate.origin}."
            agenda.missing[candidate.label] = f"its inputs were dropped, and {why}"
            candidate.problems = [agenda.missing[candidate.label]]
    return {c.label for c, verdict in zip(scans, verdicts, strict=True) if verdict == "stands"}


def _with_folder(scans: list[Candidate], parent: Path, options: Options) -> list[Candidate]:
    """Those whose subject may have a folder there. A job array's task lists nobody else's."""
    if options.participant_label:
        return scans
    present = {path.name for path in parent.glob("sub-*")}
    return [candidate for candidate in scans if f"sub-{candidate.scan.person}" in present]


def _settings(options: Options) -> str | None:
    """The code, the options and the files that they name, such as a model's."""
    settings, files = settings_of(options), list[Path]()
    del settings["output_level"]  # Each scan has its own.
    for name in settings.keys() - {"fs_subjects_dir", "derivatives"}:
        for value in settings[name] if isinstance(settings[name], list) else [settings[name]]:
            if isinstance(value, Path):
                files += value.iterdir() if value.is_dir() else [value]
    code = [source_digest(__name__), *(analysis_named(name).code for name in ANALYSES)]
    return stamped([code, repr(settings), str(options.bids_dir)], sorted(files))


def _is_current(work: Work, *, keep: bool) -> bool:
    if not is_complete(work.unit.status()):
        return False
    try:
        return is_current(work.make_job(), work.request if keep else None)
    except InputError:
        return False


def _inspect(candidate: Candidate) -> None:
    problems = candidate.problems or candidate.deep_problems()
    if problems:
        raise InputError(" ".join(problems))


def _missing(plans: list[AnyPlan], options: Options) -> dict[str, str]:
    """Absent inputs fail an analysis that was asked for, and a subject that has none at all."""
    if options.analyses:
        return {
            label if plan.analysis == ANALYSES[0] else f"{label} ({plan.analysis})": why
            for plan in plans
            for label, why in plan.absent.items()
        }
    asked = (f"sub-{subject}" for subject in options.participant_label)
    return {who: plans[0].absent[who] for who in asked if all(who in plan.absent for plan in plans)}
