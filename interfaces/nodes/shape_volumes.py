from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.engine.signature import ListsFiles


class ShapeVolumes(NamedTuple):
    """``volumes`` lists each scan's table of volumes, and ``members`` has a row for each shape."""

    volumes: Annotated[Path, ListsFiles(("path",))]
    members: Path


def shape_volumes(
    table: Annotated[Path, "The table that shape-align takes.", ListsFiles(("path",))],
    *,
    out_dir: Path,
) -> ShapeVolumes:
    """Tabulate the volume of each shape as it was scanned, for glm --columns volume_mm3.

    It needs no alignment, so it is much quicker than shape-align.
    """
    from morphosphere.studies.shapes.tables import read_specimens
    from morphosphere.studies.shapes.volumes import write_scanned_volumes

    return ShapeVolumes(*write_scanned_volumes(out_dir, read_specimens(table)))
