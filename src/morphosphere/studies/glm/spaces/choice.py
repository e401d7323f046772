"""Choose the space of a table's files by what the user gave with it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.io.images import is_volume
from morphosphere.studies.design.enrolment import EnrolledScan
from morphosphere.studies.glm.spaces.regions import RegionFiles
from morphosphere.studies.glm.spaces.space import Space
from morphosphere.studies.glm.spaces.vertices import Sheet, StructureSpace, VertexSpace
from morphosphere.studies.glm.spaces.voxels import VoxelSpace


class SpaceFiles(NamedTuple):
    """As the arguments of ``glm``."""

    columns: Sequence[str] | None = None
    mesh: Path | None = None
    mask: Path | None = None
    labels: Path | None = None
    lookup: Path | None = None
    mesh_right: Path | None = None
    mask_right: Path | None = None
    labels_right: Path | None = None

    def refuse_mixed(self) -> None:
        """Regions in tables have no geometry."""
        if self.columns and (self.mesh or self.mask or self.labels):
            raise InputError(
                "--columns is for tables of regions, which take no mesh, mask or labels."
            )

    def space_of(
        self, table: Path, scans: Sequence[EnrolledScan], meshes: Mapping[str, str] | None = None
    ) -> Space:
        """That of the files which the table lists for these scans, with any ``meshes`` by name."""
        self.refuse_mixed()
        if meshes:
            if any(self):
                raise InputError(
                    f"{table} names the meshes, so it takes no --mask, --labels or --mesh-right. "
                    "Write NaN in a map where it is not to be tested."
                )
            named = {name: Sheet.read(table.parent / file) for name, file in meshes.items()}
            return StructureSpace(table.parent, scans, named)
        first, *right = scans[0].data
        if self.columns:
            return RegionFiles(table.parent, scans, self.columns)
        if not (self.mesh or (is_volume(Path(str(first))) and not self.mesh_right)):
            raise InputError(f"{first} is no image. Give --mesh for maps, or --columns for tables.")
        if bool(right) != bool(self.mesh_right):
            raise InputError(f"a column path_right in {table} and --mesh-right need each other.")
        if not self.mesh:
            return VoxelSpace(table.parent, scans, self.mask, self.labels, self.lookup)
        sheets = [Sheet.read(self.mesh, self.mask, self.labels)]
        if self.mesh_right:
            sheets.append(Sheet.read(self.mesh_right, self.mask_right, self.labels_right))
        return VertexSpace(table.parent, scans, sheets)
