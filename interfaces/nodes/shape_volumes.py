from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.engine.signature import ListsFiles


class ShapeVolumes(NamedTuple):
    """``volumes`` lists each scan's table of volumes, and ``members`` has a row for each shape."""

    volumes: Annotated[Path, ListsFiles(("path",))]
    members: Path
    faulty: Path
    left_out: str


def shape_volumes(
    table: Annotated[Path, "The table that shape-align takes.", ListsFiles(("path",))],
    *,
    out_dir: Path,
    keep_faulty: Annotated[bool, "Keep scans with a shape whose mirror image fits better."] = False,
) -> ShapeVolumes:
    """Tabulate the volume of each shape as it was scanned, for glm --columns volume_mm3.

    It is quicker than shape-align, since it matches the shapes only far enough to tell a mirror
    image. Scans that have one are left out, and listed in faulty.tsv.
    """
    from morphosphere.studies.shapes.screening import described, without_mirror_images, write_faults
    from morphosphere.studies.shapes.tables import read_specimens
    from morphosphere.studies.shapes.volumes import write_scanned_volumes

    specimens = read_specimens(table)
    specimens, faults = (specimens, []) if keep_faulty else without_mirror_images(specimens)
    return ShapeVolumes(
        *write_scanned_volumes(out_dir, specimens),
        write_faults(out_dir / "faulty.tsv", faults),
        described(faults),
    )
