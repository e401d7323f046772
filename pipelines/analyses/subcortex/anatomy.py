"""Raw T1w images, for the built-in model or --segmentation-model to label."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.sides import with_other_side
from morphosphere.interfaces.engine.signature import MODEL_FOLDER
from morphosphere.io.files import read_json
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
from morphosphere.pipelines.options.declaration import Choice
from morphosphere.pipelines.store.source_files import source_files
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.people import Visit
from morphosphere.studies.segmentation.shipped import BUILT_IN_MODEL
from morphosphere.workflows.segmentation import SEGMENT
from morphosphere.workflows.subcortex import Structure

BUILT_IN = "the built-in model"
LABELLER = Choice(
    "Labeller", "Labelled by", "--built-in-model, or with label maps", unrecorded="other means"
)
_ENDINGS = ("T1w.nii.gz", "T1w.nii")
_REPEATS = ("run", "echo")


class AnatomyPlan(Plan[SubcortexOptions, LabelMaps]):
    """The search for the dataset's own T1w images."""

    inputs = rivals = "T1w images"
    sought = "sub-*/anat/*_T1w.nii.gz"

    def find_roots(self) -> list[Path]:
        """Only the dataset itself."""
        return [self.options.bids_dir]

    def sources(self, subject: str) -> list[list[LabelMaps]]:
        """One scan for each image. The model's checksum tells it from other models."""
        options, root, found = self.options, self.options.bids_dir, []
        names, program = _labels_of(options.segmentation_model)
        unions = _structures(names, options)
        for path, entities in images_of(root, subject):
            scan = Visit(subject, entities.get("ses", ""))
            candidate = LabelMaps(scan, root, path, entities, program=program, images=[path])
            candidate.structures = {name: Structure(path, union) for name, union in unions.items()}
            candidate.notes.append(f"Model-labelled, by {program}.")
            found.append(candidate)
        return [found]

    def offered(self, sources: list[list[LabelMaps]]) -> list[list[LabelMaps]]:
        """Runs and echoes of one acquisition make one scan. Other acquisitions stay rivals."""
        joined: dict[object, LabelMaps] = {}
        for candidate in super().offered(sources)[0]:
            named = (item for item in candidate.entities.items() if item[0] not in _REPEATS)
            first = joined.setdefault((candidate.origin.parent, *named), candidate)
            if first is not candidate:
                first.images.append(candidate.origin)
        return [list(joined.values())]

    def complete(self, candidate: LabelMaps) -> None:
        """Each image must be readable, and have three dimensions."""
        if candidate.images[1:]:
            candidate.notes.append(f"Its {len(candidate.images)} T1w images are averaged.")
        try:
            for image in candidate.images:
                if min(read_header(image).grid) == 1:
                    raise InputError(f"{image} is a single slice, which has no shape in 3D.")
        except InputError as error:
            candidate.problems.append(str(error))

    def finish(self, others_have_scans: bool) -> None:
        """Whoever asks for a model means it to be used."""
        if not self.scans and (self.options.segmentation_model or self.options.built_in_model):
            raise InputError(f"the model has no {self.sought} to label. {reasons_of([self])}")


def images_of(dataset: Path, subject: str) -> list[tuple[Path, dict[str, str]]]:
    """A subject's T1w magnitude images, each with its entities."""
    folders = data_folders(dataset, subject, "anat")
    named = ((p, *parse_name(p.name)) for f in folders for p in files_ending(f, *_ENDINGS))
    return [
        (path, entities)
        for path, entities, ending in named
        if ending in _ENDINGS and entities.get("part", "mag") == "mag"
    ]


def is_built_in(status: Status) -> bool:
    """Whether the built-in model labelled a finished scan."""
    return any(LABELLER.key in maps["shape"]["Processing"] for maps in status["Maps"].values())


def as_processed(options: SubcortexOptions, finished: list[Status]) -> SubcortexOptions:
    """With the model that labelled the finished scans, and without a model's --structures."""
    labelled = next((status for status in finished if SEGMENT in status["Results"]), None)
    files = (path for path, _ in source_files(labelled, options.bids_dir)) if labelled else ()
    used = next((path.parent for path in files if path.name in MODEL_FOLDER.files), None)
    model = options.segmentation_model or used
    built_in = not model and any(map(is_built_in, finished))
    return replace(options, structures=[], segmentation_model=model, built_in_model=built_in)


@once_a_plan
def _labels_of(model: Path | None) -> tuple[dict[int, str], str]:
    """The names of a model's labels, and what to call the model."""
    if model is None:
        about = read_json(MODEL_FOLDER.first(BUILT_IN_MODEL))
        regions = {int(number): name for number, name in about["Regions"].items()}
        return regions, f"{BUILT_IN} {about['SHA-256'][:12]}"
    with open_model(model) as (stored, digest):
        numbers, names = stored["labels"][1:].tolist(), stored["names"][1:].tolist()
    return dict(zip(numbers, names, strict=True)), f"the segmentation model {digest[:12]}"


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
