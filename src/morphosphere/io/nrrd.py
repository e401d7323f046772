"""NRRD images, and the segments of 3D Slicer's ``.seg.nrrd``. SimpleITK decodes them."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_TEXT_BYTES

SUFFIX = ".nrrd"
# ITK turns these into LPS, and takes any other space for LPS without a word.
_SPACES = ("rightanteriorsuperior", "leftanteriorsuperior", "leftposteriorsuperior")
_SHORT_SPACES = ("ras", "las", "lps")
_MM_PER_UNIT = {"": 1.0, "mm": 1.0, "cm": 10.0, "m": 1000.0, "um": 0.001, "microns": 0.001}
_ENTRY = re.compile(r"([^#].*?)(:=|: )(.*)")


class Segment(NamedTuple):
    """The voxels that hold ``value`` in a layer. Segments of different layers may overlap."""

    name: str
    layer: int
    value: int


class NrrdHeader(NamedTuple):
    """``shape`` is (i, j, k, layers), and ``affine`` leads to RAS in mm."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    affine: Floats
    segments: list[Segment]


def read_nrrd_header(path: Path) -> NrrdHeader:
    """Refuses a file that does not say how it lies, or whose voxels hold vectors or tensors."""
    import SimpleITK as sitk  # noqa: N813

    fields, notes = _entries(path)
    if "datafile" in fields:
        raise InputError("keeps its values in another file. Save it as a single .nrrd file.")
    space = fields.get("space", "")
    is_known = space.replace("-", "").replace(" ", "").lower() in _SPACES + _SHORT_SPACES
    if not is_known or "spacedirections" not in fields:
        raise InputError(
            f"has no directions in the space RAS, LAS or LPS (its space is {space or 'not given'})"
            ", so left cannot be told from right. Copy the orientation from its source image."
        )
    reader, segments = _reader(path), _segments(notes)
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise _plain(error) from error
    layers = reader.GetNumberOfComponents()
    if reader.GetDimension() != 3 or (layers > 1 and not segments):
        raise InputError(
            f"has the sizes {fields['sizes']}, but of NRRD files only 3D volumes and Slicer's "
            "segmentations are read. Convert diffusion scans and tensors to NIfTI."
        )
    if any(not 0 <= segment.layer < layers for segment in segments):
        raise InputError(f"has {layers} layer(s), but names a segment in another.")
    affine = np.eye(4)
    affine[:3, :3] = np.reshape(reader.GetDirection(), (3, 3)) * reader.GetSpacing()
    affine[:3, 3] = reader.GetOrigin()
    affine[:3] *= np.array([[-1], [-1], [1]]) * _mm_per_unit(fields.get("spaceunits", ""))
    dtype = sitk.GetArrayFromImage(sitk.Image([1, 1, 1], reader.GetPixelID())).dtype
    return NrrdHeader((*reader.GetSize(), layers), dtype, affine, segments)


def read_nrrd_values(path: Path, header: NrrdHeader) -> Any:
    """In the header's shape."""
    import SimpleITK as sitk  # noqa: N813

    try:
        values = sitk.GetArrayFromImage(_reader(path).Execute())
    except RuntimeError as error:
        raise _plain(error) from error
    return values.reshape(*header.shape[2::-1], -1).transpose(2, 1, 0, 3)


def _reader(path: Path) -> Any:
    import SimpleITK as sitk  # noqa: N813

    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO")
    reader.SetFileName(str(path))
    return reader


def _plain(error: RuntimeError) -> ValueError:
    return ValueError(str(error).strip().splitlines()[-1].rpartition(": ")[2])


def _entries(path: Path) -> tuple[dict[str, str], dict[str, str]]:
    """The format's own fields, some of which ITK drops, and the writer's keys."""
    fields: dict[str, str] = {}
    notes: dict[str, str] = {}
    with path.open("rb") as file:
        if not file.readline(20).startswith(b"NRRD000"):
            raise ValueError("it has no NRRD header")
        while line := file.readline(MAX_TEXT_BYTES).rstrip(b"\r\n"):
            if (found := _ENTRY.fullmatch(line.decode(errors="replace"))) and found[2] == ":=":
                notes[found[1]] = found[3]
            elif found:
                fields[found[1].replace(" ", "").lower()] = found[3].strip()
    return fields, notes


def _segments(notes: dict[str, str]) -> list[Segment]:
    """Before Slicer 4.11, each segment had a layer of its own and the value 1."""
    numbers = {int(found[1]) for key in notes if (found := re.match(r"Segment(\d+)_", key))}
    segments = []
    for number in sorted(numbers):
        name, layer, value = (
            notes.get(f"Segment{number}_{key}") for key in ("Name", "Layer", "LabelValue")
        )
        own_layer = int(layer) if layer else 0 if value else number
        segments.append(Segment(name or f"segment {number + 1}", own_layer, int(value or 1)))
    return segments


def _mm_per_unit(text: str) -> float:
    unit, *others = set(re.findall(r'"(.*?)"', text)) or {""}
    if others or unit not in _MM_PER_UNIT:
        raise InputError(f"has the space units {text}, where mm, cm, m or um is needed for all.")
    return _MM_PER_UNIT[unit]
