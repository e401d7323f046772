"""The table of all scans' global values and subcortical volumes, and ENIGMA's of the latter."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from morphosphere.pipelines.analyses.sheets import TableFile, TableRow
from morphosphere.stats.people import Visit

_GLOBAL = TableFile(
    "global.tsv",
    "Global values and subcortical volumes, named as by asegstats2table. Volumes are in mm^3, "
    "areas in mm^2, and thickness in mm.",
)
_SOURCES = TableFile(
    "global_sources.tsv", "Where each scan's volumes in global.tsv come from.", uniform=True
)
_SOURCED = ("eTIV", "BrainSegVol", "CortexVol", "Left-Hippocampus")
_ENIGMA = TableFile("enigma/LandRvolumes.csv", "")
_ENIGMA_NAMES = {
    **{"LatVent": "Lateral-Ventricle", "thal": "Thalamus", "caud": "Caudate", "put": "Putamen"},
    **{"pal": "Pallidum", "hippo": "Hippocampus", "amyg": "Amygdala", "accumb": "Accumbens-area"},
}
_ENIGMA_COLUMNS = {
    side[0] + short: f"{side}-{name}"
    for short, name in _ENIGMA_NAMES.items()
    for side in ("Left", "Right")
} | {"ICV": "eTIV"}


def global_rows(scan: Visit, tables: Iterable[Mapping[str, Sequence[str]]]) -> Iterator[TableRow]:
    """From each analysis's table of this scan. The first that has a value counts."""
    values: dict[str, str] = {}
    sources: dict[str, str] = {}
    for table in tables:
        for name, value, source in zip(table["name"], table["value"], table["source"], strict=True):
            if name not in values:
                values[name], sources[name] = value, source
    yield TableRow(_GLOBAL, scan, tuple(values), list(values.values()))
    if named := {name: sources[name] for name in _SOURCED if name in sources}:
        yield TableRow.of(_SOURCES, scan, named)
    if "Left-Hippocampus" in values:
        cells = [values.get(name, "n/a") for name in _ENIGMA_COLUMNS.values()]
        yield TableRow(_ENIGMA, scan, tuple(_ENIGMA_COLUMNS), cells)
