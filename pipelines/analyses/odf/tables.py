"""Each scan's mean in each region of a volume atlas, as the models of --regions published it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from morphosphere.pipelines.analyses.odf.options import MEASURES
from morphosphere.pipelines.analyses.sheets import TableFile, TableRow, published_cells
from morphosphere.pipelines.bids.names import as_label, first_named
from morphosphere.pipelines.store.derivatives import published_models
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.people import Visit

_PREFIX = "mean_"


def diffusion_tables(out_dir: Path, scans: Iterator[tuple[Visit, Status]]) -> Iterator[TableRow]:
    """A table for each such model, since each has its own template. Series are averaged."""
    present = {scan.label: scan for scan, _ in scans}
    for unit in published_models(out_dir):
        status = unit.status()
        file = first_named(status["Files"], "means.tsv")
        if status.get("Analysis") != "odf" or not file:
            continue
        name, atlas = status["Measure"], str(status["Atlas"])
        table = TableFile(
            f"atlas-{as_label(atlas.partition('.')[0])}_{unit.label}_{name}.tsv",
            f"{MEASURES[name].description} Each scan's mean in each region of {atlas}.",
            MEASURES[name].units,
        )
        cells = published_cells(out_dir, status, file)
        columns = [column for column in cells if column.startswith(_PREFIX)]
        means = np.array([[c.replace("n/a", "nan") for c in cells[k]] for k in columns], float).T
        names = [f"{column.removeprefix(_PREFIX)}_{name}" for column in columns]
        sessions = cells.get("session_id", ["ses-none"] * len(means))
        series: dict[str, list[int]] = {}
        for row, ids in enumerate(zip(cells["participant_id"], sessions, strict=True)):
            series.setdefault("_".join(ids).removesuffix("_ses-none"), []).append(row)
        for label, scan in present.items():
            if rows := series.get(label):
                own = np.ma.masked_invalid(means[rows]).mean(axis=0).filled(np.nan).tolist()
                yield TableRow.of(table, scan, dict(zip(names, own, strict=True)))
