"""Run VTK's readers in a child process, since some crash on a damaged file."""

import faulthandler
import os
import pickle
import re
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers

READERS = {
    ".vtk": ("vtkIOLegacy", "vtkDataSetReader"),
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
    ".vtu": ("vtkIOXML", "vtkXMLUnstructuredGridReader"),
    ".obj": ("vtkIOGeometry", "vtkOBJReader"),
    ".off": ("vtkIOGeometry", "vtkOFFReader"),
    ".stl": ("vtkIOGeometry", "vtkSTLReader"),
    ".ply": ("vtkIOPLY", "vtkPLYReader"),
}
# VTK's numbers for the kinds of cell.
LAST_LINE, TRIANGLE, STRIP, POLYGON, QUAD = 4, 5, 6, 7, 9


class Cells(NamedTuple):
    """Cell k is of kind ``kinds[k]``, and has the ``corners`` from ``starts[k]`` to the next."""

    kinds: Integers
    starts: Integers
    corners: Integers


class Dataset(NamedTuple):
    """``space`` is the field in which Slicer names the frame."""

    points: Floats
    cells: list[Cells]
    point_data: dict[str, Floats]
    space: str | None


def read_dataset(path: Path) -> Dataset:
    """What a file holds. Raises ValueError with VTK's complaint if it is damaged."""
    module, name = READERS[path.suffix.lower()]
    reader = getattr(import_module(f"vtkmodules.{module}"), name)()
    to_numpy = import_module("vtkmodules.util.numpy_support").vtk_to_numpy
    with TemporaryDirectory() as folder:
        answer = Path(folder, "answer")
        _point_at(reader, path, Path(folder))
        if not (child := os.fork()):
            try:
                answer.write_bytes(pickle.dumps(_read(reader, to_numpy)))
                os._exit(0)
            finally:
                os._exit(1)
        has_failed = os.waitpid(child, 0)[1]
        found = "VTK's reader failed on it" if has_failed else pickle.loads(answer.read_bytes())
    if not isinstance(found, Dataset):
        raise ValueError(found)
    return found


def _point_at(reader: Any, path: Path, scratch: Path) -> None:
    """VTK would split a vertex that has several normals or texture coordinates."""
    if reader.IsA("vtkOBJReader"):
        lines = re.findall(rb"(?m)^[ \t]*[vf][ \t][^#\r\n]*", path.read_bytes())
        (path := scratch / "bare.obj").write_bytes(re.sub(rb"/\S*", b"", b"\n".join([*lines, b""])))
    elif reader.IsA("vtkPLYReader"):
        reader.SetDuplicatePointsForFaceTexture(False)
    reader.SetFileName(os.fsencode(path))


def _read(reader: Any, to_numpy: Any) -> Dataset | str:
    """VTK only prints that a file is damaged, and hands over what it has read so far."""
    faulthandler.disable()
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    window = import_module("vtkmodules.vtkCommonCore").vtkStringOutputWindow()
    window.SetInstance(window)
    reader.Update()
    if said := window.GetOutput():
        # The first line is a place in VTK's source.
        return re.sub(r"^vtk\w+ \(\w+\): ", "", os.fsdecode(said).strip().split("\n")[1])
    data = reader.GetOutput()
    if data is None or not data.GetNumberOfPoints():
        return "it holds no points"
    lists: list[tuple[Any, Any]]
    if data.IsA("vtkPolyData"):
        lists = [(POLYGON, data.GetPolys()), (STRIP, data.GetStrips())]
    elif data.IsA("vtkUnstructuredGrid"):
        lists = [(list(map(data.GetCellType, range(data.GetNumberOfCells()))), data.GetCells())]
    else:
        return "it holds an image or a regular grid"
    cells = [
        Cells(
            np.full(own.GetNumberOfCells(), kinds),
            to_numpy(own.GetOffsetsArray()),
            to_numpy(own.GetConnectivityArray()),
        )
        for kinds, own in lists
        if own is not None and own.GetNumberOfCells()
    ]
    fields, space = data.GetPointData(), data.GetFieldData().GetAbstractArray("SPACE")
    arrays = [fields.GetArray(index) for index in range(fields.GetNumberOfArrays())]
    return Dataset(
        to_numpy(data.GetPoints().GetData()),
        cells,
        {array.GetName(): to_numpy(array) for array in arrays if array is not None},
        None if space is None else str(space.GetValue(0)),
    )
