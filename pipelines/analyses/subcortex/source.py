"""Whether a study's structures come from label maps or from its raw images: never from both."""

from dataclasses import replace
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.pipelines.analyses.subcortex.anatomy import AnatomyPlan, images_of, is_built_in
from morphosphere.pipelines.analyses.subcortex.label_maps import LabelMapPlan
from morphosphere.pipelines.analyses.subcortex.options import SubcortexOptions
from morphosphere.pipelines.bids.freesurfer import folder_names
from morphosphere.pipelines.store.derivatives import scan_units
from morphosphere.pipelines.store.status import is_complete

# A task of a job array cannot afford to look at everyone. The group level refuses a mix anyway.
_MOST_OTHERS = 100


def subcortex_plan(name: str, query: str, options: SubcortexOptions) -> AnatomyPlan | LabelMapPlan:
    """Raw images if a model is asked for, or if they are all that the dataset has."""
    if options.built_in_model and options.segmentation_model:
        raise InputError("give --built-in-model or --segmentation-model, not both.")
    is_asked = options.segmentation_model or options.built_in_model
    is_raw = is_asked or _has_only_images(name, query, options)
    return (AnatomyPlan if is_raw else LabelMapPlan)(name, query, options)


def _has_only_images(name: str, query: str, options: SubcortexOptions) -> bool:
    """Whoever names a folder or a table of labels means those, and so did an earlier run."""
    if options.fs_subjects_dir or options.derivatives or options.label_lookup:
        return False
    asked, dataset = options.participant_label, options.bids_dir
    if not any(images_of(dataset, subject) for subject in asked or folder_names(dataset)):
        return False
    # Any label map counts, even one that cannot be used or that the filter passes over.
    maps = LabelMapPlan(name, query, replace(options, analyses=[name], bids_filter_file=None))
    most = _MOST_OTHERS if asked else None
    others = (subject for root in maps.roots for subject in list(folder_names(root))[:most])
    subjects = dict.fromkeys([*asked, *others])
    if any(any(maps.sources(subject)) for subject in subjects):
        return False
    return not any(_was_labelled_otherwise(options.out_dir, subject, name) for subject in subjects)


def _was_labelled_otherwise(out_dir: Path, subject: str, analysis: str) -> bool:
    statuses = (unit.status() for unit in scan_units(out_dir, subject) if unit.analysis == analysis)
    return any(is_complete(status) and not is_built_in(status) for status in statuses)
