"""Align one structure over a cohort, and write its shapes, so that the next has the memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.icosphere import icosphere
from morphosphere.core.processes import forked_map
from morphosphere.io.coefficients import write_coefficients
from morphosphere.plotting.surfaces import Panel, write_sheet
from morphosphere.studies.shapes.tables import Specimen, file_label
from morphosphere.surface.shapes.cohort import AlignedShape, align_shapes
from morphosphere.surface.shapes.series import enclosed_volume, power_spectrum
from morphosphere.surface.spharm.scattered import evaluate_spharm

_SHEET_LEVEL, _MOST_ON_A_SHEET = 3, 240

_Pair = tuple[Specimen, AlignedShape]


class AlignedStructure:
    """``files`` hold the aligned coefficients, and ``members`` are their table's rows."""

    def __init__(
        self, out_dir: Path, specimens: list[Specimen], name: str, size: Literal["keep", "remove"]
    ) -> None:
        self._dir, self.name = out_dir, name
        shapes = forked_map(lambda specimen: specimen.shape(name), specimens)
        cohort = align_shapes(shapes, size=size, mapper=forked_map)
        pairs = list(zip(specimens, cohort.members, strict=True))
        self.mean, self.flags = cohort.mean, [member.flags for member in cohort.members]
        self.members, powers = zip(*forked_map(self._write, pairs), strict=True)
        self._powers = np.array(powers)
        self.files = [out_dir / row["coefficients"] for row in self.members]
        sheet = out_dir / f"label-{file_label(name)}_contact.png"
        self.sheet = write_sheet(sheet, list(_panels(pairs)), columns=12, size=100)

    def spectra(self) -> Iterator[dict[str, Any]]:
        """A row for each shape."""
        names = [f"power_{degree + 1}" for degree in range(self._powers.shape[1])]
        for member, powers in zip(self.members, self._powers, strict=True):
            about = {"scan": member["scan"], "structure": self.name}
            yield about | dict(zip(names, powers.tolist(), strict=True))

    def _write(self, pair: _Pair) -> tuple[dict[str, Any], Floats]:
        specimen, member = pair
        file = f"{specimen.name}_label-{file_label(self.name)}_spharm.npz"
        write_coefficients(self._dir / file, member.aligned)
        row: dict[str, Any] = {"scan": specimen.name, "structure": self.name}
        row |= {"distance_mm": member.distance, "rotation_degrees": member.degrees}
        row |= {"flip_margin": member.margin, "volume_mm3": enclosed_volume(member.in_place)}
        row |= {"flags": "; ".join(member.flags) or None, "coefficients": file}
        return row | specimen.ids, power_spectrum(member.aligned)


def _panels(pairs: list[_Pair]) -> Iterator[Panel]:
    """Each shape as it was scanned, so that a flip shows as reversed colours. Flagged first."""
    sphere = icosphere(_SHEET_LEVEL)
    ranked = sorted(pairs, key=lambda pair: (not pair[1].flags, -pair[1].distance))
    for specimen, member in ranked[:_MOST_ON_A_SHEET]:
        mesh = sphere.with_vertices(evaluate_spharm(member.in_place, sphere.vertices))
        title = specimen.name.replace("sub-", "").replace("ses-", "").replace("side-", "")
        yield Panel(title, mesh, 0.55 + 0.45 * sphere.vertices, flagged=bool(member.flags))
