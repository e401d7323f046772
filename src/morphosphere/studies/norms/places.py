"""Where a norm lies, and which of another table's values belong to each of its places."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import plain_name
from morphosphere.core.volume import Volume
from morphosphere.io import images
from morphosphere.io.table_heads import first_cells
from morphosphere.studies.glm.spaces.choice import SpaceFiles
from morphosphere.studies.measurements import Measurements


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
        if (elements := measured.space.elements) == "voxels":
            volume = np.zeros_like(mask := np.asarray(measured.space.geometry))
            volume[mask] = used
            return cls(elements, volume, {"Affine": _affine(measured).tolist()})
        if elements == "vertices":
            return cls(elements, used, _mesh(measured))
        columns = [] if measured.columns else list(measured.files.columns or ())
        return cls(elements, used, {"Names": measured.names, "Columns": columns})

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


def gathered(values: Floats, numbers: Integers, places: int) -> Floats:
    """Values (rows, elements, components) at a norm's places, with NaN where there are none."""
    result = np.full((len(values), places, values.shape[2]), np.nan, values.dtype)
    result[:, numbers[numbers >= 0]] = values[:, numbers >= 0]
    return result


def _affine(measured: Measurements) -> Floats:
    first = measured.path.parent / str(measured.scans[0].data[0])
    return images.read_header(first, channels=True).affine


def _mesh(measured: Measurements) -> dict[str, Any]:
    edges = measured.space.domain.neighbours.sorted_indices()
    digest = hashlib.sha256(np.r_[edges.indptr, edges.indices].astype("<i8").tobytes()).hexdigest()
    ends = (measured.space.where(vertex) for vertex in (0, measured.shape[0] - 1))
    return {"Edges": digest, "Sides": [end["hemi"] for end in ends]}
