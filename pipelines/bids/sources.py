"""Find one subject's scans for an analysis, and choose among the folders that offer them."""

from typing import Any

from morphosphere.pipelines.analyses.cortex import freesurfer, gifti
from morphosphere.pipelines.analyses.cortex.completion import completed
from morphosphere.pipelines.analyses.odf import scans as diffusion
from morphosphere.pipelines.analyses.subcortex import anatomy, label_maps
from morphosphere.pipelines.bids.candidates import Candidate, Plan
from morphosphere.pipelines.bids.filters import passes
from morphosphere.pipelines.bids.folders import (
    data_folders,
    names_ending,
    names_in,
    sessions_in,
)
from morphosphere.pipelines.bids.names import Scan, parse_name
from morphosphere.pipelines.bids.selection import selected
from morphosphere.pipelines.options.common import Options


def add_scans(subject: str, wanted: dict[str, Any], plan: Plan, options: Options) -> bool:
    """Returns whether the subject has any inputs, even if none is chosen."""
    if sources := _sources(subject, wanted, plan, options):
        _add_chosen(subject, sources, wanted, plan, options)
    return bool(sources)


def _sources(
    subject: str, wanted: dict[str, Any], plan: Plan, options: Options
) -> list[list[Candidate]]:
    """The subject's reconstructions in each root. FreeSurfer's folders hold most, so come first."""
    if plan.model:
        return list(filter(None, [anatomy.raw_scans(subject, plan.model, options)]))
    if plan.analysis == "odf":
        return diffusion.sources(plan.roots, subject, wanted, options)
    own = [root for root in plan.roots if subject in freesurfer.folder_names(root)]
    for odd in (folder for root in own for folder in freesurfer.misnamed(root, subject)):
        plan.skipped[odd.name] = "the folder is not named sub-ID[_ses-ID][.long.BASE]."
    found = [_of_known_sessions(freesurfer.candidates(r, subject), plan, options) for r in own]
    if plan.analysis == "subcortex":
        found = [label_maps.in_freesurfer(candidates) for candidates in found]
        for root in own:
            found.append([])
            for candidate in label_maps.in_bids(root, subject, wanted):
                if why := label_maps.unusable(candidate, options):
                    plan.unusable[candidate.scan.label] = why
                else:
                    found[-1].append(candidate)
        return list(filter(None, found))
    found = [[c for c in candidates if not _is_segmentation_only(c)] for candidates in found]
    return list(filter(None, found + [gifti.candidates(root, subject) for root in own]))


def _of_known_sessions(found: list[Candidate], plan: Plan, options: Options) -> list[Candidate]:
    """``sub-01_ses-1-2`` combines two sessions, but ``sub-01_ses-1-old`` only looks so."""
    kept = []
    for candidate in found:
        parts = candidate.entities.get("ses", "").split("-")
        if len(parts) > 1 and parts[0] != "multi":
            own = sessions_in(options.bids_dir / f"sub-{candidate.scan.subject}")
            if own and (odd := {f"ses-{part}" for part in parts} - {path.name for path in own}):
                plan.skipped[candidate.origin.name] = f"the subject has no {min(odd)}."
                continue
        kept.append(candidate)
    return kept


def _is_segmentation_only(candidate: Candidate) -> bool:
    """FastSurfer can stop after its label map, which is no failed reconstruction."""
    return "surf" not in names_in(candidate.origin) and any(
        "aseg" in name for name in names_ending(candidate.origin / "mri", ".mgz")
    )


def _add_chosen(
    subject: str,
    sources: list[list[Candidate]],
    wanted: dict[str, Any],
    plan: Plan,
    options: Options,
) -> None:
    datatype = "dwi" if plan.analysis == "odf" else "anat"
    is_raw = datatype == "dwi" or plan.model
    if is_raw:
        offered = [[c for c in found if passes(c.entities, wanted)] for found in sources]
    else:
        offered = selected([_visits(f, options.fs_stream, plan) for f in sources], wanted, options)
    chosen = _choose(offered, options)
    plan.scans += chosen
    _tell_of_other_sessions(chosen, offered, plan)
    if plan.analysis == "subcortex" and not plan.model:
        label_maps.compare_sources(chosen, sources, options)
    if not chosen:
        plan.absent[f"sub-{subject}"] = "nothing matches the sessions, filter and stream asked for."
    elif sessions := {c.scan.session for found in sources for c in found} - {None}:
        for folder in data_folders(options.bids_dir, subject, datatype):
            session = parse_name(folder.parent.name)[0].get("ses")
            if (
                session
                and session not in sessions
                and passes({"ses": session}, {"ses": wanted.get("ses", "*")})
            ):
                plan.absent[Scan(subject, session).label] = plan.none_found


def _tell_of_other_sessions(
    chosen: list[Candidate], offered: list[list[Candidate]], plan: Plan
) -> None:
    if taken := {candidate.scan for candidate in chosen if candidate.scan.session}:
        for other in (c for found in offered for c in found if c.scan.session):
            if other.scan not in taken:
                plan.skipped.setdefault(
                    other.scan.label,
                    f"it is only in {other.root}, and all of a subject's scans come from one "
                    f"folder, here {chosen[0].root}.",
                )


def _visits(found: list[Candidate], stream: str | None, plan: Plan) -> list[Candidate]:
    """One stream's reconstructions. A base, or the one folder without a session, is no visit."""
    has_long = any(candidate.stream == "longitudinal" for candidate in found)
    stream = stream or ("longitudinal" if has_long else "cross-sectional")
    kept = [candidate for candidate in found if candidate.stream == stream]
    if any(candidate.scan.session for candidate in kept):
        kept = [candidate for candidate in kept if candidate.scan.session]
    covered = {candidate.scan for candidate in kept}
    for other in (c for c in found if c.scan not in covered and c.stream != "base"):
        if other.stream == stream:
            why = "it has no session, unlike the subject's other folders, so it is no visit."
        else:
            why = f"it has no {stream} result, and streams are never mixed."
        plan.skipped[other.scan.label] = why
    return kept


def _choose(sources: list[list[Candidate]], options: Options) -> list[Candidate]:
    """All of a subject's scans come from one source: the first without problems, else the first."""
    tried = []
    for found in filter(None, sources):
        by_scan: dict[Scan, list[Candidate]] = {}
        for candidate in found:
            by_scan.setdefault(candidate.scan, []).append(candidate)
        tried.append([completed(rivals, options) for rivals in by_scan.values()])
        if not all(candidate.problems for candidate in tried[-1]):
            if len(tried) > 1:
                tried[-1][0].notes.append(
                    f"{tried[0][0].origin} cannot be used: {tried[0][0].problems[0]}"
                )
            return tried[-1]
    return tried[0] if tried else []
