"""Decide which scans to process, and from which files."""

import os
import re
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.tables import read_table
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.bids import freesurfer
from morphosphere.pipelines.bids.folders import child, fresh_view, names_in, once_a_plan
from morphosphere.pipelines.bids.plan import AnyPlan, reasons_of
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.stats.people import bare_id, near_match

_LABEL = re.compile(r"[A-Za-z0-9+]+")
_MOST_SUGGESTIONS = 50


@fresh_view()
def make_plans(options: Options) -> list[AnyPlan]:
    """A plan for each analysis asked for, or else for every one; some may have no scans."""
    if not options.bids_dir.is_dir():
        raise InputError(f"the dataset folder {options.bids_dir} does not exist.")
    asked = (analysis_named(name) for name in ANALYSES if name in (options.analyses or ANALYSES))
    plans = [own.plan(own.name, own.query, options) for own in asked]
    _fill(plans, options)
    for plan in plans:
        plan.finish(any(other.scans for other in plans if other is not plan))
    if not any(plan.scans for plan in plans):
        searched = dict.fromkeys(root for plan in plans for root in plan.roots)
        sought = "; ".join(plan.sought for plan in plans)
        raise InputError(
            f"there is nothing to process. {reasons_of(plans)} Looked in {some_of(searched)} for "
            f"{sought}. Run FreeSurfer, sMRIPrep or QSIPrep first, name their folder with "
            "--fs-subjects-dir or --derivatives, or label raw T1w images with --built-in-model."
        )
    return plans


@fresh_view()
def listed_subjects(bids_dir: Path) -> set[str]:
    """Those who have a folder in the dataset, or a row in its participants.tsv."""
    return _listed_subjects(bids_dir)


def _fill(plans: list[AnyPlan], options: Options) -> None:
    """Subject by subject, so that the analyses share the listings of each one's folders."""
    asked = set(options.participant_label)
    listed = asked or _listed_subjects(options.bids_dir)
    searches = [(plan, asked or _enrolled(plan, listed, options)) for plan in plans]
    for subject in sorted({subject for _, subjects in searches for subject in subjects}):
        for plan, subjects in searches:
            if subject in subjects:
                _add_subject(subject, listed, plan)


def _listed_subjects(bids_dir: Path) -> set[str]:
    named = (name for name in names_in(bids_dir) if name.startswith("sub-"))
    subjects = {name[4:] for name in named if (bids_dir / name).is_dir()}
    if table := child(bids_dir, "participants.tsv"):
        subjects |= {bare_id(c) for c in read_table(table, "participant_id")["participant_id"] if c}
    return subjects


def _enrolled(plan: AnyPlan, listed: set[str], options: Options) -> set[str]:
    """A subjects folder outside the dataset may hold other studies' people, who are skipped."""
    inside = [root for root in plan.roots if not listed or root.is_relative_to(options.bids_dir)]
    subjects = listed | _prefixed(*inside)
    for stranger in sorted(_prefixed(*plan.roots) - subjects):
        plan.skipped[f"sub-{stranger}"] = "not listed in the dataset."
    return subjects


@once_a_plan
def _prefixed(*roots: Path) -> set[str]:
    """The subjects who have a folder that starts with sub-."""
    return {
        subject
        for root in roots
        for subject, names in freesurfer.folder_names(root).items()
        if any(name.rpartition("/")[2].startswith("sub-") for name in names)
    }


def _add_subject(subject: str, listed: set[str], plan: AnyPlan) -> None:
    if not _LABEL.fullmatch(subject):
        plan.absent[f"sub-{subject}"] = "a BIDS label may hold only letters and digits."
    elif not plan.add_subject(subject):
        plan.absent[f"sub-{subject}"] = plan.none_found + _hint(subject, listed, plan)


def _hint(subject: str, listed: set[str], plan: AnyPlan) -> str:
    """Why a subject may have been missed: a folder closed to us, or one that nobody claims."""
    if own := [folder for root in plan.roots for folder in freesurfer.folders_of(root, subject)]:
        closed = (f for f in own if not (names_in(f) or os.access(f, os.R_OK)))
        return "".join(f" {folder} cannot be read." for folder in closed)
    if len(plan.absent) >= _MOST_SUGGESTIONS:
        return ""
    near = near_match(subject, sorted(_prefixed(*plan.roots) - listed))
    return f" There is a sub-{near}." if near else ""
