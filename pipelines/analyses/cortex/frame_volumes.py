"""Find the image that settles the frame of a scan's GIFTI surfaces."""

from dataclasses import replace
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.io import gifti
from morphosphere.io.files import reading
from morphosphere.io.images import read_header
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.folders import files_ending
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.workflows.cortex import Hemisphere

# In order of preference. The first three are made from the surfaces themselves.
_KINDS = ("desc-aseg_dseg", "desc-aparcaseg_dseg", "desc-ribbon_mask", "T1w", "dseg")


def with_volume(inputs: Hemisphere, candidate: Candidate, dataset: Path) -> Hemisphere:
    """Add an image from beside the surfaces, or else the raw one, if their frame is in doubt."""
    if not gifti.is_gifti(inputs.white) or not _is_in_doubt(inputs.white):
        return inputs
    found = (
        path
        for folder in (candidate.origin, dataset / candidate.scan.folder / "anat")
        for kind in _KINDS
        for path in files_ending(folder, f"_{kind}.nii.gz", f"_{kind}.nii")
        if _is_of(candidate, path) and _is_readable(path)
    )
    return replace(inputs, volume=next(found, None))


def _is_in_doubt(surface: Path) -> bool:
    try:
        with reading(surface, "a surface"):
            return not gifti.has_certain_frame(surface)
    except InputError:
        return False  # The checks that follow report it.


def _is_of(candidate: Candidate, path: Path) -> bool:
    entities = parse_name(path.name)[0]
    own = {key: value for key, value in entities.items() if key not in ("desc", "space")}
    return own == candidate.entities and entities.get("space") in (None, "T1w", "fsnative")


def _is_readable(path: Path) -> bool:
    try:
        read_header(path)
    except InputError:
        return False
    return True
