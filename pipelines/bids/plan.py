"""Decide which scans to process, and from which files."""

import os
import re
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.tables import read_table
from morphosphere.pipelines.analyses.cortex import freesurfer
from morphosphere.pipelines.analyses.odf import scans as diffusion
from morphosphere.pipelines.bids.candidates import Plan
from morphosphere.pipelines.bids.filters import LABEL_MAP_KEYS, read_filter
from morphosphere.pipelines.bids.folders import child, fresh_view, names_in, remembered
from morphosphere.pipelines.bids.roots import source_roots
from morphosphere.pipelines.bids.sources import add_scans
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.stats.people import bare_id, near_match

__all__ = ["Plan", "listed_subjects", "make_plans"]

_LABEL = re.compile(r"[A-Za-z0-9+]+")
_MOST_REASONS = 4
_MOST_SUGGESTIONS = 50
_SOUGHT = {
    "cortex": "FreeSurfer folders or *_white.surf.gii",
    "subcortex": "aseg.mgz, or *_dseg.nii.gz with a lookup table",
    "odf": "*_dwi.nii.gz",
}


@fresh_view()
def make_plans(options: Options) -> list[Plan]:
    """A plan for each analysis asked for, or else for every one; some may have no scans."""
    if not options.bids_dir.is_dir():
        raise InputError(f"the dataset folder {options.bids_dir} does not exist.")
    plans = [_empty(name, options) for name in ANALYSES if name in (options.analyses or ANALYSES)]
    _fill(plans, options)
    for plan in plans:
        if plan.model and not plan.scans:
            raise InputError(
                f"--segmentation-model has no sub-*/anat/*_T1w.nii.gz to label. {_reasons([plan])}"
            )
    if not options.analyses and any(plan.scans for plan in plans[:-1]):
        _set_aside_faulty(plans[-1])
    if not any(plan.scans for plan in plans):
        searched = dict.fromkeys(root for plan in plans for root in plan.roots)
        sought = "; ".join(_SOUGHT[plan.analysis] for plan in plans)
        raise InputError(
            f"there is nothing to process. {_reasons(plans)} Looked in {some_of(searched)} for "
            f"{sought}. Run FreeSurfer, sMRIPrep or QSIPrep first, name their folder with "
            "--fs-subjects-dir or --derivatives, or label raw T1w images with --segmentation-model."
        )
    return plans


@fresh_view()
def listed_subjects(bids_dir: Path) -> set[str]:
    """Those who have a folder in the dataset, or a row in its participants.tsv."""
    return _listed_subjects(bids_dir)


def _empty(analysis: str, options: Options) -> Plan:
    if analysis == "subcortex" and options.segmentation_model:
        return Plan(analysis, [options.bids_dir], options.segmentation_model)
    return Plan(analysis, (diffusion.roots if analysis == "odf" else source_roots)(options))


def _set_aside_faulty(plan: Plan) -> None:
    """Whoever came for the surfaces need not have fetched or finished the raw diffusion scans."""
    for scan in plan.scans:
        if scan.problems and scan.stream == diffusion.RAW:
            plan.unusable[scan.scan.label] = " ".join(scan.problems)
    plan.scans = [c for c in plan.scans if not c.problems or c.stream != diffusion.RAW]


def _reasons(plans: list[Plan]) -> str:
    """A sentence for each reason why scans were passed over, with those whom it concerns."""
    concerned: dict[str, dict[str, None]] = {}
    for plan in plans:
        for who, why in (plan.unusable | plan.skipped | plan.absent).items():
            concerned.setdefault(why, {})[who] = None
    sentences = [f"{some_of(names, 3)}: {why}" for why, names in concerned.items()]
    return " ".join(sentences[:_MOST_REASONS]) or "The dataset has no subjects."


def _fill(plans: list[Plan], options: Options) -> None:
    """Subject by subject, so that the analyses share the listings of each one's folders."""
    asked = set(options.participant_label)
    listed = asked or _listed_subjects(options.bids_dir)
    searches = [
        (plan, _wanted(plan, options), asked or _enrolled(plan, listed, options)) for plan in plans
    ]
    for subject in sorted({subject for *_, subjects in searches for subject in subjects}):
        for plan, wanted, subjects in searches:
            if subject in subjects:
                _add_subject(subject, wanted, listed, plan, options)


def _listed_subjects(bids_dir: Path) -> set[str]:
    named = (name for name in names_in(bids_dir) if name.startswith("sub-"))
    subjects = {name[4:] for name in named if (bids_dir / name).is_dir()}
    if table := child(bids_dir, "participants.tsv"):
        subjects |= {bare_id(c) for c in read_table(table, "participant_id")["participant_id"] if c}
    return subjects


def _wanted(plan: Plan, options: Options) -> dict[str, Any]:
    wanted = read_filter(options.bids_filter_file, "dwi" if plan.analysis == "odf" else "t1w")
    if options.session_label:
        wanted["ses"] = options.session_label
    if plan.analysis == "cortex" or plan.model:
        return {key: value for key, value in wanted.items() if key not in LABEL_MAP_KEYS}
    return wanted


def _enrolled(plan: Plan, listed: set[str], options: Options) -> set[str]:
    """A subjects folder outside the dataset may hold other studies' people, who are skipped."""
    inside = [root for root in plan.roots if not listed or root.is_relative_to(options.bids_dir)]
    subjects = listed | _prefixed(*inside)
    for stranger in sorted(_prefixed(*plan.roots) - subjects):
        plan.skipped[f"sub-{stranger}"] = "not listed in the dataset."
    return subjects


@remembered
def _prefixed(*roots: Path) -> set[str]:
    """The subjects who have a folder that starts with sub-."""
    return {
        subject
        for root in roots
        for subject, names in freesurfer.folder_names(root).items()
        if any(name.rpartition("/")[2].startswith("sub-") for name in names)
    }


def _add_subject(
    subject: str, wanted: dict[str, Any], listed: set[str], plan: Plan, options: Options
) -> None:
    if not _LABEL.fullmatch(subject):
        plan.absent[f"sub-{subject}"] = "a BIDS label may hold only letters and digits."
    elif not add_scans(subject, wanted, plan, options):
        plan.absent[f"sub-{subject}"] = plan.none_found + _hint(subject, listed, plan)


def _hint(subject: str, listed: set[str], plan: Plan) -> str:
    """Why a subject may have been missed: a folder closed to us, or one that nobody claims."""
    if own := [folder for root in plan.roots for folder in freesurfer.folders_of(root, subject)]:
        closed = (f for f in own if not (names_in(f) or os.access(f, os.R_OK)))
        return "".join(f" {folder} cannot be read." for folder in closed)
    if len(plan.absent) >= _MOST_SUGGESTIONS:
        return ""
    near = near_match(subject, sorted(_prefixed(*plan.roots) - listed))
    return f" There is a sub-{near}." if near else ""
