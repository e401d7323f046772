"""Write an aligned cohort: meshes, maps, tables and contact sheets."""

import colorsys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.icosphere import icosphere
from morphosphere.core.labels import Labels, Region
from morphosphere.core.mesh import joined
from morphosphere.io.coefficients import write_coefficients
from morphosphere.io.gifti import write_labels, write_map, write_surface
from morphosphere.io.tables import write_records, write_table
from morphosphere.io.vtk import write_vtk
from morphosphere.plotting.surfaces import Panel, write_sheet
from morphosphere.studies.shapes.tables import MEAN_SPACE, Specimen, file_label
from morphosphere.surface.shapes.cohort import ShapeCohort
from morphosphere.surface.shapes.maps import MeanSurface
from morphosphere.surface.shapes.series import enclosed_volume, power_spectrum
from morphosphere.surface.spharm.scattered import evaluate_spharm

_LEVEL = 4
_MEASURES = ("displacement", "dilatation", "mean_curvature", "radial_thickness", "log_jacobian")
_VOLUMES = ("name", "volume_mm3")
_MOST_ON_A_SHEET = 240


class CohortWriter:
    """``cohorts`` holds each structure's alignment, with members in the order of the specimens."""

    def __init__(
        self, out_dir: Path, specimens: list[Specimen], cohorts: Mapping[str, ShapeCohort]
    ) -> None:
        self._dir, self._specimens, self._cohorts = out_dir, specimens, cohorts
        self._sphere = icosphere(_LEVEL)
        self._means = [MeanSurface(cohort.mean, self._sphere) for cohort in cohorts.values()]
        self._volumes = np.array(
            [[enclosed_volume(m.in_place) for m in c.members] for c in cohorts.values()]
        )

    def mean(self) -> dict[str, Path]:
        """The structures' means as one mesh, and which vertices are which."""
        regions = {}
        for index, name in enumerate(self._cohorts):
            red, green, blue = colorsys.hsv_to_rgb(index / len(self._cohorts), 0.6, 0.9)
            regions[index + 1] = Region(name, (red, green, blue, 1.0))
        labels = Labels(np.repeat(list(regions), self._sphere.n_vertices), regions)
        mesh = joined([mean.surface for mean in self._means])
        return {
            "mean": write_surface(self._dir / "mean.surf.gii", mesh, space=MEAN_SPACE),
            "structures": write_labels(self._dir / "structures.label.gii", labels),
        }

    def maps(self) -> dict[str, Any]:
        """For each measure, a table that ``glm`` takes; and the table of meshes."""
        rows: dict[str, list[dict[str, Any]]] = {
            name: [] for name in (*_MEASURES, "volume", "volumes", "surfaces", "asymmetry")
        }
        left: dict[str, Floats] = {}
        for index, specimen in enumerate(self._specimens):
            shapes = [cohort.members[index].aligned for cohort in self._cohorts.values()]
            parts = [mean.compare(shape) for mean, shape in zip(self._means, shapes, strict=True)]
            maps = {
                name: np.concatenate([getattr(part, name) for part in parts]) for name in _MEASURES
            }
            mesh, cells = joined([part.surface for part in parts]), _cells(specimen)
            surface = write_surface(
                self._dir / f"{specimen.name}_aligned.surf.gii", mesh, space=MEAN_SPACE
            )
            vtk = write_vtk(self._dir / f"{specimen.name}_aligned.vtk", mesh, maps)
            rows["surfaces"].append(cells | {"surface": surface.name, "vtk": vtk.name})
            sizes = zip(self._cohorts, self._volumes[:, index], strict=True)
            own = write_table(self._dir / f"{specimen.name}_volumes.tsv", _VOLUMES, sizes)
            rows["volumes"].append(cells | {"path": own.name})
            maps["volume"] = np.repeat(self._volumes[:, index], self._sphere.n_vertices)
            for name, values in maps.items():
                rows[name].append(cells | {"path": self._map(specimen.name, name, values)})
            if specimen.side == "L":
                left = {specimen.scan: maps["displacement"]}
            elif specimen.scan in left:
                difference = self._map(
                    specimen.scan, "asymmetry", left[specimen.scan] - maps["displacement"]
                )
                rows["asymmetry"].append(specimen.cells | {"path": difference})
        return {
            name: self._table(name, listed) if listed else None for name, listed in rows.items()
        }

    def members(self) -> dict[str, Path]:
        """A row for each shape: its aligned coefficients and checks; and its spectrum."""
        members, spectra = [], []
        for volumes, (structure, cohort) in zip(self._volumes, self._cohorts.items(), strict=True):
            for specimen, member, volume in zip(
                self._specimens, cohort.members, volumes, strict=True
            ):
                name = f"{specimen.name}_label-{file_label(structure)}_spharm.npz"
                write_coefficients(self._dir / name, member.aligned)
                about = {"scan": specimen.name, "structure": structure}
                checks = {"distance_mm": member.distance, "rotation_degrees": member.degrees}
                checks |= {"flip_margin": member.margin, "volume_mm3": volume}
                texts = {"flags": "; ".join(member.flags) or None, "coefficients": name}
                members.append(about | checks | texts | specimen.ids)
                powers = enumerate(power_spectrum(member.aligned), 1)
                spectra.append(about | {f"power_{degree}": power for degree, power in powers})
        return {
            "members": self._table("members", members),
            "spectra": self._table("spectra", spectra),
        }

    def sheets(self) -> Path:
        """A contact sheet for each structure, and the table that lists them."""
        rows = []
        for structure, cohort in self._cohorts.items():
            path = self._dir / f"label-{file_label(structure)}_contact.png"
            write_sheet(path, list(self._panels(cohort)), columns=12, size=100)
            rows.append({"structure": structure, "path": path.name})
        return self._table("sheets", rows)

    def _panels(self, cohort: ShapeCohort) -> Iterator[Panel]:
        """Each shape as it was scanned, so that a flip shows as reversed colours. Flagged first."""
        sphere = icosphere(_LEVEL - 1)
        pairs = sorted(
            zip(self._specimens, cohort.members, strict=True),
            key=lambda pair: (not pair[1].flags, -pair[1].distance),
        )
        for specimen, member in pairs[:_MOST_ON_A_SHEET]:
            mesh = sphere.with_vertices(evaluate_spharm(member.in_place, sphere.vertices))
            title = specimen.name.replace("sub-", "").replace("ses-", "").replace("side-", "")
            yield Panel(title, mesh, 0.55 + 0.45 * sphere.vertices, flagged=bool(member.flags))

    def _map(self, name: str, measure: str, values: Floats) -> str:
        return write_map(self._dir / f"{name}_{measure.replace('_', '')}.shape.gii", values).name

    def _table(self, name: str, rows: list[dict[str, Any]]) -> Path:
        return write_records(self._dir / f"{name}.tsv", rows)


def _cells(specimen: Specimen) -> dict[str, Any]:
    return specimen.cells | ({"side": specimen.side} if specimen.side else {})
