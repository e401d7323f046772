"""Gather the participant level's maps for one model, and refuse to mix unlike ones."""

from dataclasses import dataclass
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.pipelines.derivatives import scan_units
from morphosphere.pipelines.discovery.candidates import SIDES
from morphosphere.pipelines.discovery.filters import passes, read_filter
from morphosphere.pipelines.names import Scan, parse_name
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.quality import misregistered, registration_warnings


@dataclass(frozen=True)
class Cohort:
    """The statuses of usable scans, and why the others are left out."""

    measure: str
    hemispheres: list[str]
    scans: dict[Scan, dict[str, Any]]
    left_out: dict[str, str]

    def entry(self, scan: Scan, hemi: str) -> dict[str, Any]:
        found: dict[str, Any] = self.scans[scan]["Maps"][hemi][self.measure]
        return found

    def warnings(self) -> list[str]:
        return [
            f"{s.label}: {w}"
            for s, status in self.scans.items()
            for w in registration_warnings(status)
        ]


def gather_cohort(options: Options) -> Cohort:
    statuses = _selected(options)
    measure, left_out, usable = options.measure, {}, {}
    complete = {scan: s for scan, s in statuses.items() if s.get("Status") == "complete"}
    misfits = misregistered(complete)
    for scan, status in statuses.items():
        if scan not in complete:
            verb = "was withdrawn" if status.get("Status") == "withdrawn" else "failed"
            cause = status.get("Error") or "it did not finish."
            left_out[scan.label] = f"{verb} at the participant level: {cause}"
        elif scan in misfits:
            left_out[scan.label] = misfits[scan]
        else:
            usable[scan] = status
    present = {
        s: {h for h, maps in status["Maps"].items() if measure in maps}
        for s, status in usable.items()
    }
    hemispheres = sorted(set().union(*present.values()))
    for scan, sides in present.items():
        if lacking := [SIDES[hemi] for hemi in hemispheres or SIDES if hemi not in sides]:
            left_out[scan.label] = f"has no {' or '.join(lacking)} {measure} map"
            del usable[scan]
    if not usable:
        reasons = some_of((f"{label} {why}" for label, why in left_out.items()), 3)
        raise InputError(f"no scan can enter the model: {reasons}")
    return Cohort(measure, hemispheres, usable, left_out)


def _selected(options: Options) -> dict[Scan, dict[str, Any]]:
    units = {}
    for unit in scan_units(options.out_dir):
        entities = parse_name(unit.label)[0]
        units[Scan(entities["sub"], entities.get("ses"))] = unit
    if not units:
        raise InputError(f"{options.out_dir} holds no results. Run the participant level first.")
    subjects, sessions = set(options.participant_label), set(options.session_label)
    unknown = [f"sub-{s}" for s in sorted(subjects - {scan.subject for scan in units})]
    unknown += [f"ses-{s}" for s in sorted(sessions - {scan.session or "" for scan in units})]
    if unknown:
        raise InputError(f"{options.out_dir} holds no results for {some_of(unknown)}.")
    wanted = {
        key: value for key, value in read_filter(options.bids_filter_file).items() if key == "ses"
    }
    return {
        scan: unit.status()
        for scan, unit in units.items()
        if (not subjects or scan.subject in subjects)
        and (scan.session in sessions if sessions else passes(parse_name(unit.label)[0], wanted))
    }
