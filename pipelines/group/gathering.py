"""Gather the participant level's maps for one model."""

from collections import Counter
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.sides import SIDES
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.analyses.cohort import Cohort
from morphosphere.pipelines.analyses.quality import Fault, failure
from morphosphere.pipelines.bids.filters import passes, read_filter
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.group.unprocessed import Roll
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.store.model_staleness import origin_digest
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.people import Visit
from morphosphere.studies.design.exclusion_files import Exclusion
from morphosphere.studies.design.exclusions import excluded_scans, why_excluded

Statuses = dict[Visit, Status]


def gather_cohort(
    options: Options, analysis: str, measure: str, roll: Roll, exclusions: list[Exclusion]
) -> Cohort:
    """The scans that can enter a model of this measure, and why the others cannot."""
    own = analysis_named(analysis)
    model = own.model
    measure, query = (
        model.map_name(measure, options),
        read_filter(options.bids_filter_file, own.query),
    )
    statuses, awaited, hopeless, sessions = roll
    absent = {scan: why for scan, status in statuses.items() if (why := failure(status))}
    absent |= hopeless | awaited
    selected = _selected(options, roll.scans, query)
    excluded = excluded_scans(exclusions, selected, analysis)
    left_out = {label: why_excluded(why) for label, why in excluded.items()}
    usable, selected = {}, [scan for scan in selected if scan.label not in excluded]
    for scan in selected:
        if scan in absent:
            left_out[scan.label] = absent[scan]
        elif chosen := model.narrowed(scan, statuses[scan], measure, query):
            usable[scan] = chosen
        else:
            left_out[scan.label] = "has no series that passes the filter"
    found = own.quality.faults((scan, statuses[scan]) for scan in usable)
    counts = _count_parts(usable, measure, {} if options.keep_faulty else found)
    parts, rare = model.choose_parts(counts, list(usable.values()), options)
    faults = {}
    for scan, known in found.items():
        used = [*(parts or counts), *model.also_uses(usable[scan], options)]
        if relevant := [fault for fault in known if fault.spoils(used)]:
            faults[scan] = relevant
    notes = [
        f"ses-{name}: its {len(scans)} scans were never processed, and are not in the model."
        for name, scans in sorted(sessions.items())
    ]
    for scan, status in list(usable.items()):
        wrong = "; ".join(fault.text for fault in faults.get(scan, ()))
        lacking = [p for p in parts or SIDES if measure not in status["Maps"].get(p, ())]
        if wrong and not options.keep_faulty:
            left_out[scan.label] = wrong
        elif lacking:
            names = " or ".join(SIDES.get(part, part) for part in lacking)
            left_out[scan.label] = f"has no {names} {measure} map"
        elif wrong:
            notes.append(f"{scan.label}: it {wrong}, but --keep-faulty keeps it in the model.")
    if not (usable := {s: own for s, own in usable.items() if s.label not in left_out}):
        reasons = some_of((f"{label} {why}" for label, why in left_out.items()), 3)
        hint = ". If that is mistaken, add --keep-faulty." if faults else ""
        raise InputError(f"no scan can enter the model: {reasons}{hint}")
    return Cohort(
        analysis,
        measure,
        parts,
        usable,
        left_out,
        rare,
        excluded,
        lacking=[scan.label for scan in selected if scan in absent],
        awaited=[scan for scan in selected if scan in awaited],
        faults={scan.label: [fault.code for fault in own] for scan, own in faults.items()},
        unfit={
            scan.label: origin_digest(statuses[scan])
            for scan in selected
            if scan not in absent and scan not in usable
        },
        notes=notes,
    )


def _count_parts(usable: Statuses, measure: str, faults: dict[Visit, list[Fault]]) -> Counter[str]:
    """A structure that is wrong in most scans is to be dropped, and not all those scans."""
    counts = Counter[str]()
    for scan, status in usable.items():
        spoiled = {part for fault in faults.get(scan, ()) for part in fault.parts}
        counts.update(
            {p: int(p not in spoiled) for p, own in status["Maps"].items() if measure in own}
        )
    return counts


def _selected(options: Options, scans: list[Visit], query: dict[str, Any]) -> list[Visit]:
    subjects, sessions = set(options.participant_label), set(options.session_label)
    unknown = [f"sub-{s}" for s in sorted(subjects - {scan.person for scan in scans})]
    unknown += [f"ses-{s}" for s in sorted(sessions - {scan.session for scan in scans})]
    if unknown:
        raise InputError(f"{options.out_dir} holds no results for {some_of(unknown)}.")
    has_sessions = any(scan.session for scan in scans)
    wanted = {key: value for key, value in query.items() if key == "ses" and has_sessions}
    return [
        scan
        for scan in scans
        if (not subjects or scan.person in subjects)
        and (scan.session in sessions if sessions else passes(parse_name(scan.label)[0], wanted))
    ]
