"""Where a norm lies, and which of another table's values belong to each of its places."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import plain_name
from morphosphere.core.volume import Volume
from morphosphere.io import images, surfaces
from morphosphere.io.image_spaces import entity, named_space
from morphosphere.io.table_heads import first_cells
from morphosphere.studies.glm.spaces.choice import SpaceFiles
from morphosphere.studies.glm.spaces.regions import RegionFiles
from morphosphere.studies.measurements import Measurements

# As aparcstats2table heads its IDs. The columns of Desikan's and the DKT atlas have the same names.
_FREESURFER_TABLE = re.compile(r"[lr]h\.([\w.]+)\.\w+")
_FWHM = re.compile(r"fwhm-?(\d+(?:\.\d+)?)", re.IGNORECASE)
_MEASURE = re.compile(r"(?<![a-z])(thickness|area|volume|sulc|curv)(?![a-z])")


@dataclass(frozen=True, eq=False)
class NormPlaces:
    """``used`` marks the elements that have a norm; for voxels it is a volume.

    ``about`` has the regions' names, what tells a mesh from others, or the grid's affine. It holds
    no position of a vertex, since the mesh may be somebody's.
    """

    elements: str
    used: Booleans
    about: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, measured: Measurements, used: Booleans) -> Self:
        """Those of the measurements' elements that are ``used``."""
        stated = {
            "Stated": {what: own[0] for what, own in _stated(measured).items() if not own[1:]}
        }
        if (elements := measured.space.elements) == "voxels":
            volume = np.zeros_like(mask := np.asarray(measured.space.geometry))
            volume[mask] = used
            return cls(elements, volume, {"Affine": _affine(measured).tolist()} | stated)
        if elements == "vertices":
            return cls(elements, used, _mesh(measured) | stated)
        columns = measured.space.measures if isinstance(measured.space, RegionFiles) else []
        return cls(elements, used, {"Names": measured.names, "Columns": columns} | stated)

    @property
    def names(self) -> list[str]:
        """Of the regions that have a norm."""
        return [n for n, used in zip(self.about.get("Names", ()), self.used, strict=False) if used]

    @property
    def unused(self) -> str | None:
        """The regions that have no norm, and why."""
        names = [
            n for n, used in zip(self.about.get("Names", ()), self.used, strict=False) if not used
        ]
        why = "most people, or nearly all of one level, lack a value; or most have the same"
        return f"{some_of(names)} ({why})" if names else None

    def absent_from(self, measured: Measurements) -> str | None:
        """The regions that have a norm, but that the measurements lack."""
        present = set(map(plain_name, measured.names))
        return some_of(name for name in self.names if plain_name(name) not in present) or None

    def files_for(self, table: Path, given: SpaceFiles) -> SpaceFiles:
        """With the columns that the norm has, of those that the table has."""
        if self.elements == "vertices" and not given.mesh:
            raise InputError("this norm is of vertices. Give --mesh, as for fit-norms.")
        if self.elements != "regions":
            return given
        if self.about["Columns"]:
            return given._replace(columns=self.about["Columns"])
        head = {plain_name(cell): cell for cell in first_cells(table)}
        # A name with a separator in it is split among the first cells.
        present = [n for n in self.about["Names"] if plain_name(n) in head or set(n) & set(",;")]
        if not present:
            raise InputError(f"{table} has none of the norm's columns: {some_of(self.names)}.")
        return given._replace(columns=present)

    def numbers_in(self, measured: Measurements) -> Integers:
        """For each of the measurements' elements, its place in the norm or -1."""
        if (elements := measured.space.elements) != self.elements:
            raise InputError(f"the norm is of {self.elements}, but {measured.path} has {elements}.")
        stated = _stated(measured)
        for what, own in self.about["Stated"].items():
            if others := [other for other in stated.get(what, ()) if other != own]:
                raise InputError(
                    f"the norm's {what} is {own}, but that of {measured.path} is {others[0]}, by "
                    "its header or the names of its files."
                )
        numbers = np.where(self.used, np.cumsum(self.used).reshape(self.used.shape) - 1, -1)
        if elements == "voxels":
            mask, own = np.asarray(measured.space.geometry), np.array(self.about["Affine"])
            if (same := Volume(numbers, own).stored_as(mask.shape, _affine(measured))) is None:
                raise InputError(f"{measured.scans[0].data[0]} is not on the norm's grid.")
            return np.asarray(same.values[mask])
        if elements == "vertices":
            self._require_mesh(_mesh(measured), measured.shape[0])
            return numbers
        known = dict(zip(map(plain_name, self.about["Names"]), numbers, strict=True))
        known |= dict(zip(self.about["Names"], numbers, strict=True))
        return np.array([known.get(n, known.get(plain_name(n), -1)) for n in measured.names])

    def _require_mesh(self, mesh: dict[str, Any], count: int) -> None:
        if mesh["Edges"] != self.about["Edges"]:
            raise InputError(
                f"the norm lies on a mesh of {len(self.used):,} vertices, and these {count:,} are "
                "joined otherwise. Give the meshes that it was fitted on."
            )
        for own, given in zip(self.about["Sides"], mesh["Sides"], strict=True):
            if own and given and own != given:
                raise InputError(f"the norm is of hemisphere {own}, but these maps are of {given}.")


def _stated(measured: Measurements) -> dict[str, list[str]]:
    """What names and headers say about how the values were made. None of it is anyone's own."""
    if measured.columns:
        first = next(iter(measured.listing.source.table.columns))
        header = first not in measured.columns and _FREESURFER_TABLE.fullmatch(first)
        return {"atlas": [header[1]]} if header else {}
    found: dict[str, set[str | None]] = defaultdict(set)
    paths = [measured.path.parent / str(cell) for scan in measured.scans for cell in scan.data]
    for path in paths:
        if measured.space.elements == "regions":
            found["atlas"].add(entity(path, "seg") or entity(path, "atlas"))
        elif measured.space.elements == "voxels":
            found["space"].add(named_space(path))
        elif len(words := _MEASURE.findall(path.name)) == 1:
            found["measure"].add(words[0])
        found["smoothing"].update(f"{float(mm):g} mm" for mm in _FWHM.findall(path.name))
    if mesh := measured.files.mesh:
        found["template"].add(surfaces.vertex_order(mesh, paths[0]))
    return {what: names for what, own in found.items() if (names := sorted(filter(None, own)))}


def _affine(measured: Measurements) -> Floats:
    first = measured.path.parent / str(measured.scans[0].data[0])
    return images.read_header(first, channels=True).affine


def _mesh(measured: Measurements) -> dict[str, Any]:
    edges = measured.space.domain.neighbours.sorted_indices()
    digest = hashlib.sha256(np.r_[edges.indptr, edges.indices].astype("<i8").tobytes()).hexdigest()
    ends = (measured.space.where(vertex) for vertex in (0, measured.shape[0] - 1))
    return {"Edges": digest, "Sides": [end["hemi"] for end in ends]}
