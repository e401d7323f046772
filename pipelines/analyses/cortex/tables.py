"""All scans' regions: a table for each atlas and measure, a long one, and ENIGMA's."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, compress, repeat
from pathlib import Path

from morphosphere.io import desikan
from morphosphere.pipelines.analyses.cortex.atlases import origin_of
from morphosphere.pipelines.analyses.cortex.columns import region_columns
from morphosphere.pipelines.analyses.cortex.options import ONE_SIDED
from morphosphere.pipelines.analyses.global_files import global_choices, global_files
from morphosphere.pipelines.analyses.sheets import TableFile, TableRow, published_cells
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.people import Visit

Columns = Mapping[str, Sequence[str]]
_COLUMNS = region_columns(ONE_SIDED)
_WIDE = [name for name in _COLUMNS if not name.endswith("_sd") and name != "area_mm2"]
_LONG = TableFile(
    "regions_long.tsv",
    "A row for each scan, atlas, hemisphere and region. The columns are described beside each "
    "scan's morph.tsv.",
)
_PROCESSING = TableFile(
    "cortex_processing.tsv", "What each scan's regional values were made from.", uniform=True
)
# The columns that aparcstats2table adds after a hemisphere's regions, and after all.
_OF_SIDE = {"thickness": "MeanThickness", "area": "WhiteSurfArea"}
_OF_HEAD = ("BrainSegVolNotVent", "eTIV")
_ENIGMA = {
    ("thickness", "thickavg"): TableFile("enigma/CorticalMeasuresENIGMA_ThickAvg.csv", ""),
    ("area", "surfavg"): TableFile("enigma/CorticalMeasuresENIGMA_SurfAvg.csv", ""),
}
_ENIGMA_GLOBALS = {
    **{"LThickness": "lhMeanThickness", "RThickness": "rhMeanThickness"},
    **{"LSurfArea": "lhWhiteSurfArea", "RSurfArea": "rhWhiteSurfArea", "ICV": "eTIV"},
}


def cortex_tables(out_dir: Path, scans: Iterator[tuple[Visit, Status]]) -> Iterator[TableRow]:
    """The numbers are copied as text from each scan's own tables."""
    for scan, status in scans:
        totals: dict[str, str] = {}
        for name in global_files(status):
            own = published_cells(out_dir, status, name)
            totals |= zip(own["name"], own["value"], strict=True)
        atlases: dict[str, dict[str, Columns]] = {}
        for name in sorted(name for name in status["Files"] if name.endswith("_morph.tsv")):
            entities = parse_name(name.rpartition("/")[2])[0]
            regions = _present(published_cells(out_dir, status, name))
            atlases.setdefault(entities["seg"], {})[entities["hemi"]] = regions
        for atlas, sides in atlases.items():
            yield from _wide_rows(scan, atlas, sides, totals)
            yield from _long_rows(scan, atlas, sides)
        if aparc := atlases.get("aparc") or atlases.get("Desikan"):
            yield from _enigma_rows(scan, aparc, totals)
        yield _processing_row(scan, status, atlases)


def _present(regions: Columns) -> Columns:
    """Those that have vertices, each under a name of its own. A table may list the other side's."""
    kept = [count != "0" for count in regions.get("numvert") or regions["vertices"]]
    if not all(kept):
        regions = {name: tuple(compress(cells, kept)) for name, cells in regions.items()}
    if len(counts := Counter(regions["name"])) == len(regions["name"]):
        return regions
    pairs = zip(regions["name"], regions["index"], strict=True)
    return {**regions, "name": tuple(f"{n}_{key}" if counts[n] > 1 else n for n, key in pairs)}


def _wide_rows(
    scan: Visit, atlas: str, sides: Mapping[str, Columns], totals: Mapping[str, str]
) -> Iterator[TableRow]:
    for measure in _WIDE:
        names: tuple[str, ...] = ()
        cells: list[str] = []
        for hemi, regions in sides.items():
            if measure in regions:
                side = f"{hemi.lower()}h"
                names += _headings(side, regions["name"], measure)
                cells += regions[measure]
                if (total := _OF_SIDE.get(measure)) and side + total in totals:
                    names += (f"{side}_{total}_{measure}",)
                    cells.append(totals[side + total])
        if names:
            heads = tuple(name for name in _OF_HEAD if name in totals)
            cells += (totals[name] for name in heads)
            yield TableRow(_wide_table(atlas, measure), scan, names + heads, cells)


@lru_cache(maxsize=2048)
def _headings(side: str, regions: tuple[str, ...], measure: str) -> tuple[str, ...]:
    return tuple(f"{side}_{name}_{measure}" for name in regions)


@lru_cache(maxsize=2048)
def _wide_table(atlas: str, measure: str) -> TableFile:
    about = _COLUMNS[measure]
    return TableFile(f"atlas-{atlas}_{measure}.tsv", about["Description"], about["Units"])


def _long_rows(scan: Visit, atlas: str, sides: Mapping[str, Columns]) -> Iterator[TableRow]:
    for hemi, regions in sides.items():
        measures = [name for name in _COLUMNS if name in regions]
        columns = ("atlas", "hemi", "region", *measures)
        values = (regions[name] for name in chain(["name"], measures))
        for cells in zip(repeat(atlas), repeat(f"{hemi.lower()}h"), *values):
            yield TableRow(_LONG, scan, columns, cells)


def _enigma_rows(
    scan: Visit, sides: Mapping[str, Columns], totals: Mapping[str, str]
) -> Iterator[TableRow]:
    for (measure, ending), table in _ENIGMA.items():
        if not any(measure in regions for regions in sides.values()):
            continue
        names: tuple[str, ...] = ()
        cells = []
        for hemi in "LR":
            regions = sides.get(hemi, {})
            own = dict(zip(regions.get("name", ()), regions.get(measure, ()), strict=False))
            names += _headings(hemi, desikan.CORTICAL, ending)
            cells += [own.get(name, "n/a") for name in desikan.CORTICAL]
        cells += [totals.get(name, "n/a") for name in _ENIGMA_GLOBALS.values()]
        yield TableRow(table, scan, (*names, *_ENIGMA_GLOBALS), cells)


def _processing_row(
    scan: Visit, status: Status, atlases: Mapping[str, Mapping[str, Columns]]
) -> TableRow:
    found = global_choices(status)
    for atlas, sides in atlases.items():
        origins = {origin_of(status, hemi, atlas) for hemi in sides}
        found[f"atlas-{atlas}"] = " and ".join(sorted(origins))
    return TableRow.of(_PROCESSING, scan, found)
