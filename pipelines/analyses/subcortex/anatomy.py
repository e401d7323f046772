"""Raw T1w images, for --segmentation-model to label."""

from collections.abc import Mapping
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.sides import with_other_side
from morphosphere.io.images import read_header
from morphosphere.io.models import open_model
from morphosphere.pipelines.analyses.subcortex.structures import (
    DEFAULT_STRUCTURES,
    lookup_table,
    named_in,
    resolve_structures,
)
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.folders import data_folders, files_ending, remembered
from morphosphere.pipelines.bids.names import Scan, parse_name
from morphosphere.pipelines.options.common import Options
from morphosphere.workflows.subcortex import Structure

_ENDINGS = ("T1w.nii.gz", "T1w.nii")


def raw_scans(subject: str, model: Path, options: Options) -> list[Candidate]:
    """One for each of the subject's images. The model's checksum tells it from other models."""
    names, digest = _labels_of(model)
    unions, root, found = _structures(names, options), options.bids_dir, []
    folders = data_folders(root, subject, "anat")
    for path in (path for folder in folders for path in files_ending(folder, *_ENDINGS)):
        entities, ending = parse_name(path.name)
        if ending in _ENDINGS and entities.get("part", "mag") == "mag":
            candidate = Candidate(Scan(subject, entities.get("ses")), root, path, entities)
            candidate.program, candidate.model = f"the segmentation model {digest[:12]}", model
            candidate.structures = {name: Structure(path, union) for name, union in unions.items()}
            candidate.notes.append(f"Labelled by {candidate.program}.")
            found.append(candidate)
    return found


def check_image(candidate: Candidate) -> None:
    try:
        if min(read_header(candidate.origin).grid) == 1:
            raise InputError(f"{candidate.origin} is a single slice, which has no shape in 3D.")
    except InputError as error:
        candidate.problems.append(str(error))


@remembered
def _labels_of(model: Path) -> tuple[dict[int, str], str]:
    with open_model(model) as (stored, digest):
        numbers, names = stored["labels"][1:].tolist(), stored["names"][1:].tolist()
    return dict(zip(numbers, names, strict=True)), digest


def _structures(names: Mapping[int, str], options: Options) -> dict[str, list[int]]:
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
