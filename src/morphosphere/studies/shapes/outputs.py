"""Write an aligned cohort: meshes, maps, tables and contact sheets."""

import colorsys
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.icosphere import icosphere
from morphosphere.core.labels import Labels, Region
from morphosphere.core.mesh import joined
from morphosphere.core.processes import forked_map
from morphosphere.io.coefficients import read_coefficients
from morphosphere.io.gifti import write_labels, write_map, write_surface
from morphosphere.io.tables import write_records
from morphosphere.io.vtk import write_vtk
from morphosphere.studies.shapes.structures import AlignedStructure
from morphosphere.studies.shapes.tables import MEAN_SPACE, Specimen
from morphosphere.studies.shapes.volumes import write_volumes
from morphosphere.surface.shapes.maps import MeanSurface

_LEVEL = 4
_MEASURES = ("displacement", "dilatation", "mean_curvature", "radial_thickness", "log_jacobian")

_Row = dict[str, Any]


class CohortWriter:
    """Each of the ``structures`` has its members in the order of the specimens."""

    def __init__(
        self, out_dir: Path, specimens: list[Specimen], structures: list[AlignedStructure]
    ) -> None:
        self._dir, self._specimens, self._structures = out_dir, specimens, structures
        self._sphere = icosphere(_LEVEL)
        self._means = [MeanSurface(structure.mean, self._sphere) for structure in structures]

    def mean(self) -> dict[str, Path]:
        """The structures' means as one mesh, and which vertices are which."""
        regions = {}
        for index, structure in enumerate(self._structures):
            red, green, blue = colorsys.hsv_to_rgb(index / len(self._structures), 0.6, 0.9)
            regions[index + 1] = Region(structure.name, (red, green, blue, 1.0))
        labels = Labels(np.repeat(list(regions), self._sphere.n_vertices), regions)
        mesh = joined([mean.surface for mean in self._means])
        return {
            "mean": write_surface(self._dir / "mean.surf.gii", mesh, space=MEAN_SPACE),
            "structures": write_labels(self._dir / "structures.label.gii", labels),
        }

    def maps(self) -> dict[str, Any]:
        """For each measure, a table that ``glm`` takes; and the table of meshes."""
        rows: dict[str, list[_Row]] = {
            name: [] for name in (*_MEASURES, "volume", "volumes", "surfaces", "asymmetry")
        }
        scans = groupby(range(len(self._specimens)), lambda index: self._specimens[index].scan)
        written = forked_map(self._write_scan, [list(sides) for _, sides in scans])
        for name, row in chain.from_iterable(written):
            rows[name].append(row)
        return {
            name: self._table(name, listed) if listed else None for name, listed in rows.items()
        }

    def members(self) -> dict[str, Path]:
        """A row for each shape: its aligned coefficients and checks; and its spectrum."""
        members = [row for structure in self._structures for row in structure.members]
        spectra = [row for structure in self._structures for row in structure.spectra()]
        return {
            "members": self._table("members", members),
            "spectra": self._table("spectra", spectra),
        }

    def sheets(self) -> Path:
        """The table that lists each structure's contact sheet."""
        rows = [{"structure": own.name, "path": own.sheet.name} for own in self._structures]
        return self._table("sheets", rows)

    def _write_scan(self, sides: list[int]) -> list[tuple[str, _Row]]:
        """A scan's files, and its rows with the names of their tables."""
        rows, displacements = [], {}
        for index in sides:
            specimen = self._specimens[index]
            shapes = [read_coefficients(structure.files[index]) for structure in self._structures]
            parts = [mean.compare(shape) for mean, shape in zip(self._means, shapes, strict=True)]
            maps = {
                name: np.concatenate([getattr(part, name) for part in parts]) for name in _MEASURES
            }
            mesh, cells = joined([part.surface for part in parts]), specimen.cells_and_side
            surface = write_surface(
                self._dir / f"{specimen.name}_aligned.surf.gii", mesh, space=MEAN_SPACE
            )
            vtk = write_vtk(self._dir / f"{specimen.name}_aligned.vtk", mesh, maps)
            rows.append(("surfaces", cells | {"surface": surface.name, "vtk": vtk.name}))
            sizes = {own.name: own.members[index]["volume_mm3"] for own in self._structures}
            rows.append(("volumes", write_volumes(self._dir, specimen, sizes.items())))
            maps["volume"] = np.repeat(list(sizes.values()), self._sphere.n_vertices)
            for name, values in maps.items():
                rows.append((name, cells | {"path": self._map(specimen.name, name, values)}))
            displacements[specimen.side] = maps["displacement"]
        if displacements.keys() >= {"L", "R"}:
            difference = displacements["L"] - displacements["R"]
            path = self._map(specimen.scan, "asymmetry", difference)
            rows.append(("asymmetry", specimen.cells | {"path": path}))
        return rows

    def _map(self, name: str, measure: str, values: Floats) -> str:
        return write_map(self._dir / f"{name}_{measure.replace('_', '')}.shape.gii", values).name

    def _table(self, name: str, rows: list[_Row]) -> Path:
        return write_records(self._dir / f"{name}.tsv", rows)
