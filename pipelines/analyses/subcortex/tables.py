"""The sizes of all scans' fitted structures."""

from collections.abc import Iterator
from pathlib import Path

from morphosphere.pipelines.analyses.sheets import TableFile, TableRow, published_cells
from morphosphere.pipelines.bids.names import first_named
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.people import Visit

_TABLES = {
    ("volume", "volume_mm3"): TableFile(
        "shapes_volume.tsv", "Volume inside each structure's SPHARM surface.", "mm^3"
    ),
    ("area", "area_mm2"): TableFile(
        "shapes_area.tsv", "Area of each structure's SPHARM surface.", "mm^2"
    ),
}


def subcortex_tables(out_dir: Path, scans: Iterator[tuple[Visit, Status]]) -> Iterator[TableRow]:
    """Columns such as leftHippocampus_volume."""
    for scan, status in scans:
        if file := first_named(status["Files"], "morph.tsv"):
            own = published_cells(out_dir, status, file)
            for (measure, column), table in _TABLES.items():
                names = tuple(f"{name}_{measure}" for name in own["name"])
                yield TableRow(table, scan, names, own[column])
