"""What a derivative holds, as named arrays that can be compared whatever its format."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from morphosphere.io.coefficients import FRAME
from morphosphere.io.files import reading
from morphosphere.io.gifti import ORDER, holds_labels, read_labels
from morphosphere.io.gifti_parsing import load
from morphosphere.io.mesh_files import read_mesh_and_maps
from morphosphere.io.packs import open_file, read_bytes, read_text
from morphosphere.pipelines.store.provenance.bep028 import LINKS

_REGISTERED_TO = "RegisteredTo"

Parts = Iterator[tuple[str, Any]]
_NIFTI_CODES = ("sform_code", "qform_code", "xyzt_units", "intent_code")


def contents(path: Path) -> dict[str, NDArray[Any]]:
    """Measurements are floating-point; labels, indices and words are not."""
    with reading(path, "a derivative", text=True):
        reader = _READERS.get(Path(path.name.removesuffix(".gz")).suffix, _bytes)
        return {name: np.asarray(value) for name, value in reader(path)}


def _gifti(path: Path) -> Parts:
    image = load(path)
    # Releases up to 0.2 did not note the template.
    yield from _leaves("metadata", {key: image.meta[key] for key in image.meta if key != ORDER})
    names, values = image.labeltable.get_labels_as_dict(), [array.data for array in image.darrays]
    if holds_labels(path):  # Releases up to 0.2 wrote the key -1 for vertices without a region.
        labels = read_labels(path).without_negative_keys()
        names, values = {int(key): r.name for key, r in labels.regions.items()}, [labels.keys]
    yield "label names", json.dumps(names, sort_keys=True)
    for index, array in enumerate(image.darrays, 1):
        yield f"array {index}", values[index - 1]
        yield f"array {index} intent", array.intent
        noted = {key: array.meta[key] for key in array.meta if key != _REGISTERED_TO}
        yield from _leaves(f"array {index} metadata", noted)


def _nifti(path: Path) -> Parts:
    image: Any = nib.load(path)
    if isinstance(image, nib.Cifti2Image):
        places = image.header.get_axis(1)
        yield from {"structures": places.name, "vertices": places.vertex}.items()
        yield "values", np.asarray(image.dataobj)
        return
    yield "affine", image.affine
    yield "space and units", [image.header[key] for key in _NIFTI_CODES]
    yield "voxels", image.dataobj
    yield "notes", [extension.content for extension in image.header.extensions]


def _annotation(path: Path) -> Parts:
    yield from zip(("labels", "colours", "names"), nib.freesurfer.read_annot(path), strict=True)  # type: ignore[no-untyped-call,attr-defined]


def _archive(path: Path) -> Parts:
    with open_file(path) as file, np.load(file) as archive:
        yield from ((name, archive[name]) for name in archive if name != FRAME)


def _vtk(path: Path) -> Parts:
    mesh, maps = read_mesh_and_maps(path)
    yield from {"points": mesh.vertices, "triangles": mesh.faces}.items()
    yield from ((f"map {name}", values) for name, values in maps.items())


def _picture(path: Path) -> Parts:
    with open_file(path) as file, Image.open(file) as picture:
        yield "pixels", np.asarray(picture.convert("RGB"))


def _json(path: Path) -> Parts:
    fields = json.loads(read_text(path))
    yield from _leaves("field", {key: value for key, value in fields.items() if key not in LINKS})


def _table(path: Path) -> Parts:
    header, *rows = csv.reader(io.StringIO(read_text(path)), delimiter="\t")
    yield "header", header
    for name, cells in zip(header, zip(*rows, strict=True), strict=False):
        yield from _cells(f"column {name}", cells)


def _text(path: Path) -> Parts:
    yield from _cells("text", read_text(path).split())


def _bytes(path: Path) -> Parts:
    yield "bytes", np.frombuffer(read_bytes(path), np.uint8)


def _cells(name: str, cells: Sequence[str]) -> Parts:
    """A column of whole numbers holds IDs or counts, and so stays text."""
    is_whole = all(_number(cell) is None or cell.lstrip("-").isdecimal() for cell in cells)
    numbers = [None if is_whole else _number(cell) for cell in cells]
    yield name, np.array(numbers, float)
    yield f"{name}, as text", [c if n is None else "" for c, n in zip(cells, numbers, strict=True)]


def _number(cell: str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def _leaves(name: str, value: Any) -> Parts:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(f"{name} {key}", item)
    else:
        yield name, "null" if value is None else value


_READERS: dict[str, Callable[[Path], Parts]] = {
    ".gii": _gifti,
    ".nii": _nifti,
    ".annot": _annotation,
    ".npz": _archive,
    ".vtk": _vtk,
    ".png": _picture,
    ".json": _json,
    ".tsv": _table,
    ".txt": _text,
}
