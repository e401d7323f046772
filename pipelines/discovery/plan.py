"""Decide which scans to process, and from which files."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.tables import read_table
from morphosphere.pipelines.discovery import anatomy, diffusion, freesurfer, gifti, label_maps
from morphosphere.pipelines.discovery.candidates import Candidate
from morphosphere.pipelines.discovery.completion import completed
from morphosphere.pipelines.discovery.filters import LABEL_MAP_KEYS, passes, read_filter
from morphosphere.pipelines.discovery.roots import source_roots
from morphosphere.pipelines.names import Scan
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.parser import ANALYSES
from morphosphere.stats.people import bare_id, near_match

Folders = dict[Path, dict[str, list[Path]]]
_LABEL = r"[A-Za-z0-9+]+"
_MOST_SUGGESTIONS = 50
_INPUTS = {"cortex": "surfaces", "subcortex": "label maps", "odf": "diffusion scans"}


@dataclass
class Plan:
    """One analysis's scans, those with problems included, and what was passed over and why."""

    analysis: str
    roots: list[Path]
    model: Path | None = None
    scans: list[Candidate] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)

    @property
    def none_found(self) -> str:
        where = f" in {some_of(self.roots)}" if self.analysis == "odf" else ""
        return f"no {'T1w images' if self.model else _INPUTS[self.analysis]} were found{where}."


def make_plans(options: Options) -> list[Plan]:
    """A plan for each analysis asked for, or else for every one; some may have no scans."""
    if not options.bids_dir.is_dir():
        raise InputError(f"the dataset folder {options.bids_dir} does not exist.")
    listed = _listed_subjects(options.bids_dir)
    plans = [_empty(name, options) for name in ANALYSES if name in (options.analyses or ANALYSES)]
    searched = dict.fromkeys(root for plan in plans for root in plan.roots)
    folders = {root: freesurfer.subject_folders(root) for root in searched}
    for plan in plans:
        _fill(plan, {root: folders[root] for root in plan.roots}, listed, options)
        if plan.model and not plan.scans:
            reasons = some_of((f"{who}: {why}" for who, why in plan.absent.items()), 3)
            raise InputError(
                f"--segmentation-model has no sub-*/anat/*_T1w.nii.gz to label. {reasons}"
            )
    if not options.analyses and any(plan.scans for plan in plans[:-1]):
        _set_aside_faulty(plans[-1])
    if not any(plan.scans for plan in plans):
        passed_over = [item for plan in plans for item in plan.unusable.items()]
        passed_over += [item for plan in plans for item in (plan.skipped | plan.absent).items()]
        reasons = some_of((f"{who}: {why}" for who, why in passed_over), 3)
        raise InputError(
            f"there is nothing to process. {reasons} Looked for FreeSurfer folders, "
            "*_white.surf.gii, *_dseg.nii.gz with a lookup table and *_dwi.nii.gz in "
            f"{some_of(searched)}; name others with --fs-subjects-dir or --derivatives, or "
            "label raw T1w images with --segmentation-model."
        )
    return plans


def _empty(analysis: str, options: Options) -> Plan:
    if analysis == "subcortex" and options.segmentation_model:
        return Plan(analysis, [options.bids_dir], options.segmentation_model)
    return Plan(analysis, (diffusion.roots if analysis == "odf" else source_roots)(options))


def _set_aside_faulty(plan: Plan) -> None:
    """Whoever came for the surfaces need not have fetched or finished the diffusion scans."""
    plan.unusable |= {c.scan.label: " ".join(c.problems) for c in plan.scans if c.problems}
    plan.scans = [candidate for candidate in plan.scans if not candidate.problems]


def _fill(plan: Plan, folders: Folders, listed: set[str], options: Options) -> None:
    wanted = read_filter(options.bids_filter_file, "dwi" if plan.analysis == "odf" else "t1w")
    if options.session_label:
        wanted["ses"] = options.session_label
    if plan.analysis == "cortex" or plan.model:
        wanted = {key: value for key, value in wanted.items() if key not in LABEL_MAP_KEYS}
    prefixed = {
        subject: root
        for root in reversed(plan.roots)
        for subject, paths in folders[root].items()
        if paths[0].name.startswith("sub-")
    }
    # A subjects folder outside the dataset may hold other studies' people.
    own = {s for s, root in prefixed.items() if not listed or root.is_relative_to(options.bids_dir)}
    for subject in sorted(set(options.participant_label) or listed | own):
        if not re.fullmatch(_LABEL, subject):
            plan.absent[f"sub-{subject}"] = "a BIDS label may hold only letters and digits."
        elif sources := _sources(subject, folders, wanted, plan, options):
            _add_scans(subject, sources, wanted, plan, options)
        else:
            suggest = len(plan.absent) < _MOST_SUGGESTIONS and subject not in prefixed
            near = near_match(subject, prefixed) if suggest else None
            plan.absent[f"sub-{subject}"] = plan.none_found + (
                f" There is a sub-{near}." if near else ""
            )
    if not options.participant_label:
        strangers = sorted(set(prefixed) - listed - own)
        plan.skipped |= {f"sub-{subject}": "not listed in the dataset." for subject in strangers}


def _listed_subjects(bids_dir: Path) -> set[str]:
    subjects = {path.name[4:] for path in bids_dir.glob("sub-*/")}
    if (table := bids_dir / "participants.tsv").exists():
        subjects |= {bare_id(c) for c in read_table(table, "participant_id")["participant_id"] if c}
    return subjects


def _sources(
    subject: str, folders: Folders, wanted: dict[str, Any], plan: Plan, options: Options
) -> list[list[Candidate]]:
    """The subject's reconstructions in each root. FreeSurfer's folders hold most, so come first."""
    if plan.model:
        return list(filter(None, [anatomy.raw_scans(subject, plan.model, options)]))
    own = {
        root: by_subject[subject] for root, by_subject in folders.items() if subject in by_subject
    }
    if plan.analysis == "odf":
        return diffusion.sources(list(own), subject, wanted, options)
    for paths in own.values():
        for odd in freesurfer.misnamed(paths):
            plan.skipped[odd.name] = "the folder is not named sub-ID[_ses-ID][.long.BASE]."
    found = [freesurfer.candidates(root, subject, paths) for root, paths in own.items()]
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


def _is_segmentation_only(candidate: Candidate) -> bool:
    """FastSurfer can stop after its label map, which is no failed reconstruction."""
    return not (candidate.origin / "surf").is_dir() and any(candidate.origin.glob("mri/*aseg*.mgz"))


def _add_scans(
    subject: str,
    sources: list[list[Candidate]],
    wanted: dict[str, Any],
    plan: Plan,
    options: Options,
) -> None:
    datatype = "dwi" if plan.analysis == "odf" else "anat"
    is_raw = datatype == "dwi" or plan.model
    visits = [f if is_raw else _visits(f, options.fs_stream, plan) for f in sources]
    chosen = _choose(
        [[c for c in found if passes(c.entities, wanted)] for found in visits], options
    )
    plan.scans += chosen
    if plan.analysis == "subcortex" and not plan.model:
        label_maps.compare_sources(chosen, sources, options)
    if not chosen:
        plan.absent[f"sub-{subject}"] = "nothing matches the sessions, filter and stream asked for."
    elif sessions := {c.scan.session for found in sources for c in found} - {None}:
        for folder in sorted(options.bids_dir.glob(f"sub-{subject}/ses-*/{datatype}")):
            session = folder.parent.name.removeprefix("ses-")
            if session not in sessions and passes(
                {"ses": session}, {"ses": wanted.get("ses", "*")}
            ):
                plan.absent[Scan(subject, session).label] = plan.none_found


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
