"""Tables of the structures' volumes, one for each scan."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from morphosphere.core.processes import forked_map
from morphosphere.io.tables import write_records, write_table
from morphosphere.studies.shapes.tables import Specimen
from morphosphere.surface.shapes.series import enclosed_volume


def write_volumes(
    out_dir: Path, specimen: Specimen, volumes: Iterable[tuple[str, float]]
) -> dict[str, Any]:
    """Returns the specimen's row in a table for ``glm``."""
    path = write_table(out_dir / f"{specimen.name}_volumes.tsv", ("name", "volume_mm3"), volumes)
    return specimen.cells_and_side | {"path": path.name}


def write_scanned_volumes(out_dir: Path, specimens: list[Specimen]) -> tuple[Path, Path]:
    """Returns the table that lists the scans' own, and one with a row for each shape."""

    def measure(specimen: Specimen) -> tuple[dict[str, Any], dict[str, float]]:
        # A sphere that is wound inward gives a negative volume.
        sizes = {
            name: abs(enclosed_volume(specimen.shape(name))) for name in sorted(specimen.files)
        }
        return write_volumes(out_dir, specimen, sizes.items()), sizes

    listed, volumes = zip(*forked_map(measure, specimens), strict=True)
    members = [
        {"scan": specimen.name, "structure": name, "volume_mm3": own[name]} | specimen.ids
        for name in volumes[0]
        for specimen, own in zip(specimens, volumes, strict=True)
    ]
    return write_records(out_dir / "volumes.tsv", listed), write_records(
        out_dir / "members.tsv", members
    )
