"""Find the scans that have inputs, but that the participant level has yet to finish."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.analyses.discovery import make_plans
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.group.lean_statuses import lean_statuses
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.run import claims
from morphosphere.pipelines.store.derivatives import Unit, scan_units
from morphosphere.pipelines.store.locations import Locations, linked_folders
from morphosphere.pipelines.store.status import Status, has_ended_badly, is_complete
from morphosphere.stats.people import Visit
from morphosphere.studies.design.enrolment import SESSION

Statuses = Mapping[Visit, Status]
_NOT_BEGUN = "has not been through the participant level"
_UNFINISHED = "has not finished at the participant level"


class Roll(NamedTuple):
    """All of one analysis's scans: those with a status, and those that only have inputs.

    ``awaited`` scans may yet get results, and ``hopeless`` ones would fail; each has its reason.
    ``sessions`` has the scans of each session that was processed for nobody.
    """

    statuses: dict[Visit, Status]
    awaited: dict[Visit, str]
    hopeless: dict[Visit, str]
    sessions: dict[str, list[Visit]]

    @property
    def scans(self) -> list[Visit]:
        """Without those of ``sessions``."""
        return list(dict.fromkeys([*self.statuses, *self.awaited, *self.hopeless]))


def call_roll(options: Options, analysis: str) -> Roll:
    """Refuses an analysis that the participant level has not begun."""
    statuses = lean_statuses(u for u in scan_units(options.out_dir) if u.analysis == analysis)
    if not statuses:
        raise InputError(
            f"{options.out_dir} holds no {analysis} results. Run the participant level first."
        )
    awaited = {
        scan: _UNFINISHED
        for scan, status in statuses.items()
        if not (is_complete(status) or has_ended_badly(status))
    }
    for scan, is_live in _claimed(options.out_dir, analysis).items():
        if scan not in statuses or (is_live and not is_complete(statuses[scan])):
            awaited[scan] = _UNFINISHED
    offered = _offered(options, analysis, statuses)
    # Problems that finished scans have too come from options that only their own run was given.
    can_judge = not any(c.problems for c in offered if is_complete(statuses.get(c.scan, {})))
    begun = {*statuses, *awaited}
    new = [candidate for candidate in offered if candidate.scan not in begun]
    sessions = _passed_over([candidate.scan for candidate in new], begun, options)
    hopeless = {}
    for candidate in (c for c in new if c.scan.session not in sessions):
        if candidate.problems and can_judge:
            hopeless[candidate.scan] = f"cannot pass the participant level: {candidate.problems[0]}"
        else:
            awaited[candidate.scan] = _NOT_BEGUN
    return Roll(statuses, awaited, hopeless, sessions)


def _claimed(out_dir: Path, analysis: str) -> dict[Visit, bool]:
    """The scans that a run or job has announced, and whether that is a run that still lives."""
    runs = claims.read_claims(out_dir, "run")
    alive = {
        run: not claims.end_of_run(out_dir, run)
        for run in {str(c.get("Run")) for c in runs.values()}
    }
    found = dict.fromkeys(claims.read_claims(out_dir, "job"), False)
    found |= {label: alive[str(claim.get("Run"))] for label, claim in runs.items()}
    units = (Unit(out_dir, label) for label in found)
    return {u.scan: found[u.label] for u in units if u.is_scan and u.analysis == analysis}


def _offered(options: Options, analysis: str, statuses: Statuses) -> list[Candidate]:
    """What the folders that the finished scans came from hold now; nothing, if out of reach."""
    finished = [status for status in statuses.values() if is_complete(status)]
    folders = linked_folders(options.out_dir) | {"raw": options.bids_dir}
    streams = {
        entry["Processing"].get("FreeSurferStream")
        for status in finished
        for maps in status["Maps"].values()
        for entry in maps.values()
    }
    stream = streams.pop() if len(streams) == 1 else None
    try:
        uris = sorted({status["SourceRoot"] for status in finished})
        used = [Locations(folders, {"": options.out_dir} | folders, []).path(uri) for uri in uris]
        roots = [root for root in (*used, *options.derivatives) if root.is_dir()]
        search = replace(
            analysis_named(analysis).as_processed(options, finished),
            analyses=[analysis],
            derivatives=list(dict.fromkeys(roots)),
            fs_stream=options.fs_stream or stream,
        )
        return make_plans(search)[0].scans if roots else []
    except InputError:
        return []


def _passed_over(new: list[Visit], begun: set[Visit], options: Options) -> dict[str, list[Visit]]:
    """A session that several people have, and that was begun for none, was left out on purpose.

    That cannot be assumed if the model is about time, or if the session is asked for.
    """
    is_about_time = options.time or options.change or SESSION in (options.formula or "")
    if is_about_time or options.session_label:
        return {}
    processed, people = {scan.session for scan in begun}, {scan.person for scan in begun}
    sessions: dict[str, list[Visit]] = {}
    for scan in new:
        if scan.session and scan.session not in processed:
            sessions.setdefault(scan.session, []).append(scan)
    # A session of none but untouched people may just not have been reached.
    return {
        name: scans
        for name, scans in sessions.items()
        if scans[1:] and any(scan.person in people for scan in scans)
    }
