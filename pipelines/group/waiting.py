"""What surrounds the group level: the wait for every subject, and the tidying up."""

from collections.abc import Iterable

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.digests import digest_of
from morphosphere.pipelines.bids.exclusions import read_exclusions
from morphosphere.pipelines.group.level import run_group
from morphosphere.pipelines.group.plan import chosen_measures
from morphosphere.pipelines.options.catalogue import option_names, option_words
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.pipelines.run import claims
from morphosphere.pipelines.run.agenda import Agenda, make_agenda
from morphosphere.pipelines.run.leftovers import sweep_shared
from morphosphere.pipelines.run.work_folders import clear_study_work, clear_work, leaves_no_work
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.tables.command import renew_tables
from morphosphere.studies.design.exclusions import excluded_scans


def run_group_level(options: Options) -> int:
    """Fit the models if the cohort is as complete as was asked. Returns the exit status."""
    if options.require_complete and options.allow_incomplete:
        raise InputError("--allow-incomplete and --require-complete contradict each other.")
    if options.require_complete:
        _require_complete(options)
    units = run_group(options)
    if units and leaves_no_work(options):
        for unit in units:
            clear_work(options.work_dir, unit)
        clear_study_work(options.work_dir, options.out_dir)
    if units:
        renew_tables(options.out_dir)
        sweep_shared(options.out_dir)
        claims.release(options.out_dir, group_label(options))
    return 0


def _require_complete(options: Options) -> None:
    agenda, asked = make_agenda(options), {f"sub-{s}" for s in options.participant_label}
    planned = {candidate.label for candidate in agenda.scans}
    # A scan that was submitted, and whose inputs have gone since, is in no plan.
    claimed = (Unit(options.out_dir, label) for label in claims.read_claims(options.out_dir, "job"))
    vanished = [
        unit.label
        for unit in claimed
        if unit.is_scan
        and unit.label not in planned
        and (not asked or unit.owner in asked)
        and (not options.session_label or unit.scan.session in options.session_label)
    ]
    if needed := needed_by_model(agenda, [*(c.label for c in agenda.pending), *vanished]):
        raise InputError(
            f"the model would lack {len(needed)} scan(s) that are not done: {some_of(needed)}. "
            "Finish them, or name them in --exclude."
        )


def modelled(options: Options) -> list[str]:
    """The analyses that the group level will test, if they have scans."""
    asked = options.analyses or ANALYSES
    return [name for name in asked if chosen_measures(options, name)]


def needed_by_model(agenda: Agenda, labels: Iterable[str]) -> list[str]:
    """Those of these scans that the group level would use."""
    options, needed = agenda.options, []
    exclusions = read_exclusions(options, agenda.scans_by_analysis)
    units = [Unit(options.out_dir, label) for label in labels]
    for analysis in modelled(options):
        own = [unit for unit in units if unit.analysis == analysis]
        excluded = excluded_scans(exclusions, [unit.scan for unit in own], analysis)
        needed += [unit.label for unit in own if unit.scan.label not in excluded]
    return needed


def group_label(options: Options) -> str:
    """What a group job is claimed as. Its model has no name until the subjects are done."""
    waiting = ("require_complete", "allow_incomplete")
    names = [name for name in option_names("inputs", "group") if name not in waiting]
    return f"group-{digest_of(option_words(options, names))[:6]}"
