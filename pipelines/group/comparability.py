"""Refuse a model whose maps differ for reasons other than the people."""

from collections.abc import Mapping
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.threads import threaded_map
from morphosphere.interfaces.engine.records import damaged_files
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.analyses.cohort import Cohort
from morphosphere.pipelines.options.catalogue import OPTIONS
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.options.declaration import Choice
from morphosphere.pipelines.store.freshness import unlike_releases
from morphosphere.pipelines.store.source_files import changed_source
from morphosphere.stats.people import Visit

_MOST_NAMED = 30


def shared_processing(
    cohort: Cohort, scans: list[Visit], options: Options
) -> dict[str, dict[str, Any]]:
    """Each part's processing choices, which must be the same for every scan."""
    known = analysis_named(cohort.analysis).choices
    statuses = {scan.label: cohort.scans[scan] for scan in scans}
    if unlike := unlike_releases(statuses):
        _refuse_mix(known["Release"], unlike)
    releases = sorted({status["Release"] for status in statuses.values() if "Release" in status})
    shared: dict[str, dict[str, Any]] = {part: {} for part in cohort.parts}
    for part, choices in shared.items():
        made = {scan.label: cohort.entry(scan, part)["Processing"] for scan in scans}
        for choice in dict.fromkeys(choice for own in made.values() for choice in own):
            unrecorded = known[choice].unrecorded
            values = {label: own.get(choice, unrecorded) for label, own in made.items()}
            choices[choice] = shared_choice(known[choice], values, options)
        choices["Release"] = " and ".join(releases) or "not recorded"
        _require_as_stated(choices, options)
    return shared


def shared_choice(choice: Choice, values: Mapping[str, Any], options: Options) -> Any:
    """What all scans have, by their labels; or in words, all that they have if that may differ."""
    groups: dict[Any, list[str]] = {}
    for label, value in values.items():
        groups.setdefault(value, []).append(label)
    if len(groups) > 1 and not (options.allow_mixed_reconstructions and choice.of_source):
        _refuse_mix(choice, groups)
    return " and ".join(groups) if len(groups) > 1 else next(iter(groups), None)


def require_current(cohort: Cohort, files: Mapping[Visit, list[str]], options: Options) -> None:
    """The files must be as they were written, and so must the files that they were made from."""

    def is_intact(scan: Visit) -> bool:
        published = cohort.scans[scan]["Files"]
        return not damaged_files(options.out_dir, {name: published[name] for name in files[scan]})

    scans = list(files)
    intact = threaded_map(is_intact, scans)
    if damaged := [scan.label for scan, ok in zip(scans, intact, strict=True) if not ok]:
        raise InputError(
            f"the {cohort.measure} maps of {some_of(damaged, _MOST_NAMED)} are missing or were "
            "altered. Run the participant level again to restore them."
        )
    sources = threaded_map(lambda scan: changed_source(cohort.scans[scan], options.bids_dir), scans)
    if changed := list(filter(None, sources)):
        raise InputError(
            f"these files have changed since they were processed: {some_of(changed)}. "
            "Run the participant level again."
        )


def _refuse_mix(choice: Choice, groups: dict[Any, list[str]]) -> None:
    listing = "; ".join(
        f"{value} for {some_of(labels, _MOST_NAMED)}"
        for value, labels in sorted(groups.items(), key=lambda item: len(item[1]))
    )
    raise InputError(
        "the scans were not processed alike, which would pass for a difference between people. "
        f"{choice.title}: {listing}. Run the participant level again for everyone with "
        f"{choice.remedy}."
    )


def _require_as_stated(choices: dict[str, Any], options: Options) -> None:
    """The group level cannot smooth or register, so it must not seem to."""
    for name, option in OPTIONS.items():
        choice = option.choice
        if not (choice and name in options.stated and choice.key in choices):
            continue
        if (made := choices[choice.key]) != choice.recorded(getattr(options, name)):
            raise InputError(
                f"{option.flag} acts at the participant level, whose maps have "
                f"{choice.title}: {made}. Run that level with it first."
            )
