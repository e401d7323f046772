"""Maps on one mesh, on a left and a right one, or on any number of structures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels, numbered_region
from morphosphere.core.mesh import Mesh, joined
from morphosphere.io import gifti, surfaces
from morphosphere.stats.domain import Domain
from morphosphere.studies.design.enrolment import EnrolledScan
from morphosphere.studies.glm.spaces.space import Space, column_sides
from morphosphere.surface.masks import without_wall

_ENDINGS = ("", "_right")


@dataclass(frozen=True, eq=False)
class Sheet:
    """One of the meshes that a test covers. ``companions`` are the files of mask and labels."""

    path: Path
    mesh: Mesh
    mask: Booleans | None
    hemi: str | None
    regions: list[tuple[str, Any]]
    space: str
    companions: tuple[Path, ...] = ()

    @classmethod
    def read(cls, mesh: Path, mask: Path | None = None, labels: Path | None = None) -> Self:
        """A surface, with any mask of the vertices to test and labels to name them by."""
        surface = surfaces.read_surface(mesh, topology="any")
        side, size, regions = surfaces.hemisphere(mesh, mask, labels), surface.n_vertices, []
        if labels:
            parcels = surfaces.read_labels(labels, size, side)
            named = sorted(parcels.regions.items())
            regions = [(region.name, np.flatnonzero(parcels.keys == key)) for key, region in named]
        used = surfaces.read_mask(mask, size, side) if mask else None
        space = gifti.coordinate_space(mesh) or "the space of the mesh"
        return cls(mesh, surface, used, side, regions, space, tuple(filter(None, (mask, labels))))


class VertexSpace(Space):
    """Those of the left sheet come first. The scans' paths are relative to ``folder``."""

    elements, measure = "vertices", "area_mm2"

    def __init__(
        self, folder: Path | str, scans: Sequence[EnrolledScan], sheets: Sequence[Sheet]
    ) -> None:
        self._sheets, self._folder = list[Sheet](), Path(folder)
        self._starts = np.cumsum([0, *(sheet.mesh.n_vertices for sheet in sheets)])
        self._orders = []
        for index, sheet in enumerate(sheets):
            maps = [self._folder / str(scan.data[index]) for scan in scans]
            side = surfaces.hemisphere(sheet.path, *maps, given=sheet.hemi, ordered=False)
            self._sheets.append(replace(sheet, hemi=side))
            self._orders.append(surfaces.vertex_order(sheet.path, *sheet.companions, *maps))
        self._sides = self._sides_of(self._sheets)
        self.regions = [
            (side, name, start + members)
            for side, sheet, start in zip(self._sides, sheets, self._starts, strict=False)
            for name, members in sheet.regions
        ]

    @staticmethod
    def _sides_of(sheets: Sequence[Sheet]) -> list[str | None]:
        return column_sides([sheet.hemi for sheet in sheets])

    @cached_property
    def geometry(self) -> Mesh:
        """All sheets as one mesh."""
        return joined([sheet.mesh for sheet in self._sheets])

    @cached_property
    def domain(self) -> Domain:
        """Neighbours share an edge, and sizes are areas."""
        return Domain.of_mesh(self.geometry)

    def read(self, scan: EnrolledScan) -> Floats:
        """NaN outside the mask or, with none, on a medial wall of zeros."""
        parts = []
        for sheet, name in zip(self._sheets, scan.data, strict=True):
            values = surfaces.read_map(self._folder / str(name), sheet.mesh.n_vertices, sheet.hemi)
            parts.append(without_wall(sheet.mesh, values, sheet.mask))
        if len({part.shape[1:] for part in parts}) > 1:
            raise InputError(f"{' and '.join(map(str, scan.data))} hold different numbers of maps.")
        return np.concatenate(parts)

    def where(self, element: int) -> dict[str, Any]:
        """Its side, its number on its own sheet, and its position."""
        index = np.searchsorted(self._starts, element, "right") - 1
        place = dict(zip("xyz", self.geometry.vertices[element], strict=True))
        place["space"] = self._sheets[index].space
        return {"hemi": self._sides[index], "vertex": element - self._starts[index], **place}

    def write(self, out_dir: Path, name: str, values: Any, intent: str) -> dict[str, Path]:
        """A GIFTI file for each sheet."""
        parts, written = np.split(values, self._starts[1:-1]), {}
        for end, sheet, order, part in zip(
            _ENDINGS, self._sheets, self._orders, parts, strict=False
        ):
            stem, hemi = out_dir / f"{name}{end}", sheet.hemi
            written[end] = (
                gifti.write_mask(Path(f"{stem}.label.gii"), part, hemi, order=order)
                if values.dtype == bool
                else gifti.write_map(Path(f"{stem}.func.gii"), part, hemi, intent, order=order)
            )
        return written


class StructureSpace(VertexSpace):
    """Sheets by name, in the order of each scan's maps. Results lie on all of them as one mesh."""

    def __init__(
        self, folder: Path | str, scans: Sequence[EnrolledScan], sheets: Mapping[str, Sheet]
    ) -> None:
        super().__init__(folder, scans, list(sheets.values()))
        self.regions = [
            (None, name, np.arange(start, end))
            for name, start, end in zip(sheets, self._starts, self._starts[1:], strict=False)
        ]

    @staticmethod
    def _sides_of(sheets: Sequence[Sheet]) -> list[str | None]:
        return [None] * len(sheets)

    def write(self, out_dir: Path, name: str, values: Any, intent: str) -> dict[str, Path]:
        """One GIFTI file."""
        if values.dtype == bool:
            return {"": gifti.write_mask(out_dir / f"{name}.label.gii", values, order=None)}
        return {"": gifti.write_map(out_dir / f"{name}.func.gii", values, None, intent, order=None)}

    def write_places(self, out_dir: Path) -> dict[str, Path]:
        """The joined mesh, and which of its vertices are which structure's."""
        regions = {
            key: numbered_region(key)._replace(name=name)
            for key, (_, name, _) in enumerate(self.regions, 1)
        }
        labels = Labels(np.repeat(list(regions), np.diff(self._starts)), regions)
        return {
            "mesh": gifti.write_surface(out_dir / "structures.surf.gii", self.geometry, order=None),
            "structures": gifti.write_labels(out_dir / "structures.label.gii", labels, order=None),
        }
