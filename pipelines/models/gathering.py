"""Gather the participant level's maps for one model."""

from collections import Counter
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.pipelines.cohort import Cohort
from morphosphere.pipelines.derivatives import scan_units
from morphosphere.pipelines.discovery.candidates import SIDES
from morphosphere.pipelines.discovery.filters import passes, read_filter
from morphosphere.pipelines.exclusion_files import Exclusion
from morphosphere.pipelines.exclusions import excluded_scans
from morphosphere.pipelines.models.known import MODELS
from morphosphere.pipelines.names import Scan, parse_name
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.quality import alignment_of, failure, misregistered


def gather_cohort(
    options: Options, analysis: str, measure: str, exclusions: list[Exclusion]
) -> Cohort:
    model = MODELS[analysis]
    measure, query = model.made_from or measure, read_filter(options.bids_filter_file, model.query)
    statuses = _selected(options, analysis, query)
    excluded = excluded_scans(exclusions, statuses, analysis)
    left_out = {
        label: f"was excluded: {why or 'no reason given'}" for label, why in excluded.items()
    }
    statuses = {scan: status for scan, status in statuses.items() if scan.label not in excluded}
    finished = {scan: status for scan, status in statuses.items() if not failure(status)}
    misfits, usable = misregistered({s: alignment_of(own) for s, own in finished.items()}), {}
    for scan, status in statuses.items():
        if why := failure(status) or misfits.get(scan):
            left_out[scan.label] = why
        elif chosen := model.narrowed(scan, status, measure, query):
            usable[scan] = chosen
        else:
            left_out[scan.label] = "has no series that passes the filter"
    present = {
        s: {h for h, maps in status["Maps"].items() if measure in maps}
        for s, status in usable.items()
    }
    counts = Counter(part for parts in present.values() for part in parts)
    parts = model.choose_parts(counts, list(usable.values()), options)
    for scan, own in present.items():
        if lacking := [SIDES.get(part, part) for part in parts or SIDES if part not in own]:
            left_out[scan.label] = f"has no {' or '.join(lacking)} {measure} map"
            del usable[scan]
    if not usable:
        reasons = some_of((f"{label} {why}" for label, why in left_out.items()), 3)
        raise InputError(f"no scan can enter the model: {reasons}")
    rare = [] if options.structures else sorted(set(counts) - set(parts))
    return Cohort(measure, parts, usable, left_out, rare, excluded)


def _selected(options: Options, analysis: str, query: dict[str, Any]) -> dict[Scan, dict[str, Any]]:
    units = {unit.scan: unit for unit in scan_units(options.out_dir) if unit.analysis == analysis}
    if not units:
        raise InputError(
            f"{options.out_dir} holds no {analysis} results. Run the participant level first."
        )
    subjects, sessions = set(options.participant_label), set(options.session_label)
    unknown = [f"sub-{s}" for s in sorted(subjects - {scan.subject for scan in units})]
    unknown += [f"ses-{s}" for s in sorted(sessions - {scan.session or "" for scan in units})]
    if unknown:
        raise InputError(f"{options.out_dir} holds no results for {some_of(unknown)}.")
    wanted = {key: value for key, value in query.items() if key == "ses"}
    return {
        scan: unit.status()
        for scan, unit in units.items()
        if (not subjects or scan.subject in subjects)
        and (scan.session in sessions if sessions else passes(parse_name(unit.label)[0], wanted))
    }
