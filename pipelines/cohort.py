"""Gather the participant level's maps for one model."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.pipelines.derivatives import scan_units
from morphosphere.pipelines.discovery.candidates import SIDES
from morphosphere.pipelines.discovery.filters import passes, read_filter
from morphosphere.pipelines.discovery.structures import spellings
from morphosphere.pipelines.names import Scan, parse_name
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.quality import misregistered, scan_warnings


@dataclass(frozen=True)
class Cohort:
    """The statuses of usable scans, and why the others are left out.

    ``parts`` are the hemispheres or structures that all of them have.
    """

    measure: str
    parts: list[str]
    scans: dict[Scan, dict[str, Any]]
    left_out: dict[str, str]
    rare_parts: list[str]

    def entry(self, scan: Scan, part: str) -> dict[str, Any]:
        found: dict[str, Any] = self.scans[scan]["Maps"][part][self.measure]
        return found

    def file(self, scan: Scan, ending: str, **entities: str) -> str | None:
        """Another of a scan's outputs, by the end of its name and some of its entities."""
        parsed = ((name, *parse_name(Path(name).name)) for name in self.scans[scan]["Files"])
        return next(
            (n for n, own, rest in parsed if rest == ending and entities.items() <= own.items()),
            None,
        )

    def atlases(self) -> list[str]:
        """The parcellations that the scans have, commonest first."""
        names = (name for status in self.scans.values() for name in status["Files"])
        found = (
            parse_name(Path(n).name)[0].get("seg") for n in names if n.endswith("_dseg.label.gii")
        )
        return [name for name, _ in Counter(filter(None, found)).most_common()]

    def warnings(self) -> list[str]:
        rare = [f"{some_of(self.rare_parts)}: most scans lack it, so it is not tested."]
        concerned: dict[str, list[str]] = {}
        for scan, status in self.scans.items():
            for warning in scan_warnings(status):
                concerned.setdefault(warning, []).append(scan.label)
        own = [f"{some_of(labels, 30)}: {warning}" for warning, labels in concerned.items()]
        return rare + own if self.rare_parts else own


def gather_cohort(options: Options, analysis: str, measure: str) -> Cohort:
    statuses = _selected(options, analysis)
    # The subcortical measures are all made at the group level, from the same coefficients.
    measure, left_out, usable = "shape" if analysis == "subcortex" else measure, {}, {}
    complete = {scan: s for scan, s in statuses.items() if s.get("Status") == "complete"}
    misfits = misregistered(complete)
    wanted = read_filter(options.bids_filter_file, "dwi") if analysis == "odf" else {}
    for scan, status in statuses.items():
        if scan not in complete:
            verb = "was withdrawn" if status.get("Status") == "withdrawn" else "failed"
            cause = status.get("Error") or "it did not finish."
            left_out[scan.label] = f"{verb} at the participant level: {cause}"
        elif scan in misfits:
            left_out[scan.label] = misfits[scan]
        elif analysis != "odf":
            usable[scan] = status
        elif chosen := _with_series(scan, status, measure, wanted):
            usable[scan] = chosen
        else:
            left_out[scan.label] = "has no series that passes the filter"
    present = {
        s: {h for h, maps in status["Maps"].items() if measure in maps}
        for s, status in usable.items()
    }
    counts = Counter(part for parts in present.values() for part in parts)
    parts = (
        _structures(counts, usable.values(), options) if analysis == "subcortex" else sorted(counts)
    )
    for scan, own in present.items():
        if lacking := [SIDES.get(part, part) for part in parts or SIDES if part not in own]:
            left_out[scan.label] = f"has no {' or '.join(lacking)} {measure} map"
            del usable[scan]
    if not usable:
        reasons = some_of((f"{label} {why}" for label, why in left_out.items()), 3)
        raise InputError(f"no scan can enter the model: {reasons}")
    rare = [] if options.structures else sorted(set(counts) - set(parts))
    return Cohort(measure, parts, usable, left_out, rare)


def _with_series(
    scan: Scan, status: dict[str, Any], measure: str, wanted: dict[str, Any]
) -> dict[str, Any] | None:
    """A scan's diffusion series count as repeats, whatever their names."""
    series = {n: m for n, m in status["Maps"].items() if passes(m[measure]["Entities"], wanted)}
    if not (found := list(series.values())):
        return None
    if any(maps[measure]["Processing"] != found[0][measure]["Processing"] for maps in found):
        raise InputError(
            f"the series of {scan.label} differ in shell or degree: {some_of(series)}. Choose "
            'among them by a "dwi" query in --bids-filter-file.'
        )
    return status | {"Maps": {"dwi": found[0]}, "Series": found}


def _structures(
    counts: Counter[str], statuses: Collection[dict[str, Any]], options: Options
) -> list[str]:
    """Those that most scans have, or those that --structures gives by name or by numbers."""
    if not options.structures or not counts:
        return sorted(part for part, count in counts.items() if 2 * count > len(statuses))
    made_from = {
        (part, frozenset(maps["shape"]["Processing"]["Labels"].split("+")))
        for status in statuses
        for part, maps in status["Maps"].items()
    }
    chosen = set()
    for item in options.structures:
        name, _, union = item.rpartition("=")
        numbers = frozenset(union.split("+")) if all(map(str.isdecimal, union.split("+"))) else None
        names = spellings(name or union) if name or not numbers else list(counts)
        if not (
            found := {p for p, labels in made_from if p in names and numbers in (None, labels)}
        ):
            raise InputError(f"no scan has the structure {item}. They have {some_of(counts, 20)}.")
        chosen |= found
    return sorted(chosen)


def _selected(options: Options, analysis: str) -> dict[Scan, dict[str, Any]]:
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
    query = read_filter(options.bids_filter_file, "dwi" if analysis == "odf" else "t1w")
    wanted = {key: value for key, value in query.items() if key == "ses"}
    return {
        scan: unit.status()
        for scan, unit in units.items()
        if (not subjects or scan.subject in subjects)
        and (scan.session in sessions if sessions else passes(parse_name(unit.label)[0], wanted))
    }
