"""Raw T1w images, for --segmentation-model to label."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.sides import with_other_side
from morphosphere.interfaces.engine.signature import MODEL_FOLDER
from morphosphere.io.images import read_header
from morphosphere.io.models import open_model
from morphosphere.pipelines.analyses.subcortex.label_maps import LabelMaps
from morphosphere.pipelines.analyses.subcortex.options import SubcortexOptions
from morphosphere.pipelines.analyses.subcortex.structures import (
    DEFAULT_STRUCTURES,
    lookup_table,
    named_in,
    resolve_structures,
)
from morphosphere.pipelines.bids.folders import data_folders, files_ending, once_a_plan
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.bids.plan import Plan, reasons_of
from morphosphere.pipelines.store.source_files import source_files
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.people import Visit
from morphosphere.workflows.segmentation import SEGMENT
from morphosphere.workflows.subcortex import Structure

_ENDINGS = ("T1w.nii.gz", "T1w.nii")


class AnatomyPlan(Plan[SubcortexOptions, LabelMaps]):
    """The search for the dataset's own T1w images."""

    inputs = rivals = "T1w images"
    sought = "sub-*/anat/*_T1w.nii.gz"

    def find_roots(self) -> list[Path]:
        """Only the dataset itself."""
        return [self.options.bids_dir]

    def sources(self, subject: str) -> list[list[LabelMaps]]:
        """One scan for each image. The model's checksum tells it from other models."""
        options, model = self.options, cast(Path, self.options.segmentation_model)
        names, digest = _labels_of(model)
        unions, root, found = _structures(names, options), options.bids_dir, []
        folders = data_folders(root, subject, "anat")
        for path in (path for folder in folders for path in files_ending(folder, *_ENDINGS)):
            entities, ending = parse_name(path.name)
            if ending in _ENDINGS and entities.get("part", "mag") == "mag":
                candidate = LabelMaps(Visit(subject, entities.get("ses", "")), root, path, entities)
                candidate.program, candidate.model = f"the segmentation model {digest[:12]}", model
                candidate.structures = {
                    name: Structure(path, union) for name, union in unions.items()
                }
                candidate.notes.append(f"Labelled by {candidate.program}.")
                found.append(candidate)
        return [found]

    def complete(self, candidate: LabelMaps) -> None:
        """The image must be readable, and have three dimensions."""
        try:
            if min(read_header(candidate.origin).grid) == 1:
                raise InputError(f"{candidate.origin} is a single slice, which has no shape in 3D.")
        except InputError as error:
            candidate.problems.append(str(error))

    def finish(self, others_have_scans: bool) -> None:
        """Whoever gives a model means it to be used."""
        if not self.scans:
            raise InputError(
                f"--segmentation-model has no {self.sought} to label. {reasons_of([self])}"
            )


def as_processed(options: SubcortexOptions, finished: list[Status]) -> SubcortexOptions:
    """With the model that labelled the finished scans, and without a model's --structures."""
    labelled = next((status for status in finished if SEGMENT in status["Results"]), None)
    files = (path for path, _ in source_files(labelled, options.bids_dir)) if labelled else ()
    used = next((path.parent for path in files if path.name in MODEL_FOLDER.files), None)
    return replace(options, structures=[], segmentation_model=options.segmentation_model or used)


@once_a_plan
def _labels_of(model: Path) -> tuple[dict[int, str], str]:
    with open_model(model) as (stored, digest):
        numbers, names = stored["labels"][1:].tolist(), stored["names"][1:].tolist()
    return dict(zip(numbers, names, strict=True)), digest


def _structures(names: Mapping[int, str], options: SubcortexOptions) -> dict[str, list[int]]:
    """Those asked for; else the usual ones that the model names; else each of its regions."""
    if options.label_lookup:
        table = lookup_table(options.label_lookup)
        names = {number: table.get(number, name) for number, name in names.items()}
    if options.both_sides:
        names = with_other_side(names)
    has_usual = any(named_in(names, name) for name in DEFAULT_STRUCTURES)
    asked = options.structures or ([] if has_usual else [str(number) for number in names])
    unions = resolve_structures(asked, names)
    if unknown := sorted({number for union in unions.values() for number in union} - set(names)):
        known = some_of((f"{number} ({name})" for number, name in names.items()), 30)
        raise InputError(f"the segmentation model has no label {some_of(unknown)}. It has {known}.")
    return unions
