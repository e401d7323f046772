"""Gather the participant level's maps for one model, and refuse to mix unlike ones."""

from dataclasses import dataclass
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.threads import threaded_map
from morphosphere.io.files import has_digest
from morphosphere.pipelines.derivatives import scan_units
from morphosphere.pipelines.discovery.candidates import SIDES
from morphosphere.pipelines.measures import CHOICES
from morphosphere.pipelines.names import Scan, parse_name
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.quality import failed_registrations, registration_warnings

_MOST_NAMED = 30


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
    for scan, status in statuses.items():
        if status.get("Status") != "complete":
            left_out[scan.label] = (
                f"failed at the participant level: {status.get('Error') or 'it did not finish.'}"
            )
        elif failed := failed_registrations(status):
            left_out[scan.label] = (
                f"has a failed registration ({' and '.join(SIDES[h] for h in failed)})"
            )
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


def shared_processing(cohort: Cohort, scans: list[Scan]) -> dict[str, dict[str, Any]]:
    """Each hemisphere's processing choices, which must be the same for every scan."""
    for hemi in cohort.hemispheres:
        for choice in cohort.entry(scans[0], hemi)["Processing"]:
            groups: dict[Any, list[str]] = {}
            for scan in scans:
                groups.setdefault(cohort.entry(scan, hemi)["Processing"][choice], []).append(
                    scan.label
                )
            if len(groups) > 1:
                listing = "; ".join(
                    f"{value} for {some_of(labels, _MOST_NAMED)}"
                    for value, labels in sorted(groups.items(), key=lambda item: len(item[1]))
                )
                raise InputError(
                    f"the scans were not processed alike, which would pass for a difference "
                    f"between people. {CHOICES[choice].title}: {listing}. Run the participant "
                    f"level again for everyone with {CHOICES[choice].remedy}."
                )
    return {hemi: cohort.entry(scans[0], hemi)["Processing"] for hemi in cohort.hemispheres}


def require_intact(cohort: Cohort, scans: list[Scan], options: Options) -> None:
    def is_intact(scan: Scan) -> bool:
        names = [cohort.entry(scan, hemi)["File"] for hemi in cohort.hemispheres]
        return all(has_digest(options.out_dir / n, cohort.scans[scan]["Files"][n]) for n in names)

    if damaged := [
        s.label for s, ok in zip(scans, threaded_map(is_intact, scans), strict=True) if not ok
    ]:
        raise InputError(
            f"the {cohort.measure} maps of {some_of(damaged, _MOST_NAMED)} are missing or were "
            "altered. Run the participant level again to restore them."
        )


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
    return {
        scan: unit.status()
        for scan, unit in units.items()
        if (not subjects or scan.subject in subjects) and (not sessions or scan.session in sessions)
    }
