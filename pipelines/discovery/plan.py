"""Decide which scans to process, and from which files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.tables import read_table
from morphosphere.pipelines.discovery import freesurfer, gifti
from morphosphere.pipelines.discovery.candidates import SIDES, Candidate
from morphosphere.pipelines.discovery.checks import quick_problems
from morphosphere.pipelines.discovery.filters import passes, read_filter
from morphosphere.pipelines.discovery.roots import source_roots
from morphosphere.pipelines.names import Scan, as_label
from morphosphere.pipelines.options import Options
from morphosphere.stats.people import bare_id, near_match
from morphosphere.workflows.cortex import Hemisphere

_MOST_SUGGESTIONS = 50


@dataclass
class Plan:
    """The scans to process, those with problems included, and what was passed over and why."""

    scans: list[Candidate] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)


def make_plan(options: Options) -> Plan:
    if not options.bids_dir.is_dir():
        raise InputError(f"the dataset folder {options.bids_dir} does not exist.")
    roots, wanted = source_roots(options), read_filter(options.bids_filter_file)
    folders = {root: freesurfer.subject_folders(root) for root in roots}
    if options.session_label:
        wanted["ses"] = options.session_label
    listed = _listed_subjects(options.bids_dir)
    prefixed = {
        subject: root
        for root in reversed(roots)
        for subject, paths in folders[root].items()
        if paths[0].name.startswith("sub-")
    }
    # A subjects folder outside the dataset may hold other studies' people.
    own = {s for s, root in prefixed.items() if not listed or root.is_relative_to(options.bids_dir)}
    plan = Plan()
    for subject in sorted(set(options.participant_label) or listed | own):
        by_root = [_in_root(root, subject, folders[root].get(subject, [])) for root in roots]
        # FreeSurfer's folders hold more than the GIFTI files made from them.
        sources = [found for kind in (0, 1) for pair in by_root if (found := pair[kind])]
        if not sources:
            near = (
                near_match(subject, set(prefixed) - {subject})
                if len(plan.absent) < _MOST_SUGGESTIONS
                else None
            )
            hint = f" There is a sub-{near}." if near else ""
            plan.absent[f"sub-{subject}"] = f"no surfaces were found.{hint}"
            continue
        visits = [_visits(found, options.fs_stream, plan) for found in sources]
        chosen = _choose(
            [[c for c in found if passes(c.entities, wanted)] for found in visits], options
        )
        plan.scans += chosen
        if not chosen:
            plan.absent[f"sub-{subject}"] = (
                "no surfaces match the sessions, filter and stream asked for."
            )
    if not options.participant_label:
        plan.skipped |= {
            f"sub-{s}": "not listed in the dataset." for s in sorted(set(prefixed) - listed - own)
        }
    if not plan.scans:
        reasons = some_of((f"{who}: {why}" for who, why in (plan.absent | plan.skipped).items()), 3)
        raise InputError(
            f"there is nothing to process. {reasons} Looked for FreeSurfer folders and "
            f"*_white.surf.gii files in {some_of(roots)}; name others with "
            "--fs-subjects-dir or --derivatives."
        )
    return plan


def _listed_subjects(bids_dir: Path) -> set[str]:
    subjects = {path.name[4:] for path in bids_dir.glob("sub-*/")}
    if (table := bids_dir / "participants.tsv").exists():
        subjects |= {bare_id(c) for c in read_table(table, "participant_id")["participant_id"] if c}
    return {subject for subject in subjects if re.fullmatch(r"[A-Za-z0-9+]+", subject)}


def _in_root(root: Path, subject: str, folders: Sequence[Path]) -> tuple[list[Candidate], ...]:
    if not folders:
        return [], []
    return freesurfer.candidates(root, subject, folders), gifti.candidates(root, subject)


def _visits(found: list[Candidate], stream: str | None, plan: Plan) -> list[Candidate]:
    """One stream's reconstructions. A base, or the one folder without a session, is no visit."""
    stream = stream or (
        "longitudinal" if any(c.stream == "longitudinal" for c in found) else "cross-sectional"
    )
    kept = [c for c in found if c.stream == stream]
    if any(c.scan.session for c in kept):
        kept = [c for c in kept if c.scan.session]
    covered = {c.scan for c in kept}
    for other in found:
        if other.scan not in covered and other.stream != "base":
            why = f"has no {stream} result, and streams are never mixed."
            plan.skipped[other.scan.label] = (
                why
                if other.stream != stream
                else ("has no session, unlike the subject's other folders, so it is no visit.")
            )
    return kept


def _choose(sources: list[list[Candidate]], options: Options) -> list[Candidate]:
    """All of a subject's scans come from one source: the first without problems, else the first."""
    tried = []
    for found in filter(None, sources):
        by_scan: dict[Scan, list[Candidate]] = {}
        for candidate in found:
            by_scan.setdefault(candidate.scan, []).append(candidate)
        tried.append([_completed(rivals, options) for rivals in by_scan.values()])
        if not all(candidate.problems for candidate in tried[-1]):
            if len(tried) > 1:
                tried[-1][0].notes.append(
                    f"{tried[0][0].origin} cannot be used: {tried[0][0].problems[0]}"
                )
            return tried[-1]
    return tried[0] if tried else []


def _completed(rivals: list[Candidate], options: Options) -> Candidate:
    candidate = rivals[0]
    if len(rivals) > 1:
        names = (
            "_".join(f"{k}-{v}" for k, v in c.entities.items()) + f" in {c.origin}" for c in rivals
        )
        candidate.problems.append(
            f"there are {len(rivals)} reconstructions of this scan: {some_of(names)}. "
            "Choose one with --bids-filter-file."
        )
        return candidate
    is_gifti = any(candidate.origin.glob("*.surf.gii"))
    (gifti if is_gifti else freesurfer).add_files(candidate, options.atlas)
    if not candidate.hemispheres:
        candidate.problems.append(
            f"{candidate.origin} has neither surf/lh.white nor surf/rh.white."
        )
        return candidate
    for inputs in candidate.hemispheres:
        candidate.notes += _notes(inputs, options)
    candidate.hemispheres = [_as_asked(inputs, options) for inputs in candidate.hemispheres]
    candidate.problems += [p for inputs in candidate.hemispheres for p in quick_problems(inputs)]
    for hemi in sorted(set(SIDES) - {inputs.hemi for inputs in candidate.hemispheres}):
        candidate.notes.append(f"The {SIDES[hemi]} hemisphere is missing.")
    return candidate


def _as_asked(inputs: Hemisphere, options: Options) -> Hemisphere:
    if options.remap or options.template or not inputs.registered_sphere:
        inputs = replace(inputs, registered_sphere=None, sulc=None)
    if options.template:
        inputs = replace(inputs, template_atlases={})
    return replace(inputs, thickness=None) if options.derive_thickness else inputs


def _notes(inputs: Hemisphere, options: Options) -> list[str]:
    carried = {} if options.template else inputs.template_atlases
    tables = {*inputs.atlases, *carried}
    lacking = [name for name in options.atlas if as_label(name) not in tables]
    notes = {
        "no registered sphere (sphere.reg), so it is mapped and registered here": not (
            inputs.registered_sphere or options.remap or options.template
        ),
        "no thickness file, so thickness is derived from white and pial": inputs.pial
        and not inputs.thickness,
        "no pial surface, so the measures that need it are missing": not inputs.pial,
        f"no annotation, so fsaverage's {some_of(carried)} is carried over": carried,
        f"no annotation {some_of(lacking)}".strip() + ", so that regional table is missing": lacking
        or not tables,
    }
    return [
        f"The {SIDES[inputs.hemi]} hemisphere has {text}." for text, holds in notes.items() if holds
    ]
