"""The files that give a scan's global values, and the step that lists these."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from morphosphere.core.sides import SIDES
from morphosphere.interfaces.nodes.global_values import global_values
from morphosphere.io.files import link_text
from morphosphere.pipelines.analyses.scan_jobs import anat_product
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.folders import probed
from morphosphere.pipelines.store.publishing import ProductFile
from morphosphere.pipelines.store.status import Status
from morphosphere.workflows.graph import Graph

STEP, _ENDING = "global_values", "globals.tsv"
CORTEX_MASK = "CortexMask"
_OF_SURFACES = ("WhiteSurface", CORTEX_MASK)
# What a value that is computed here depends on, besides the program that made its files.
_DEPENDS_ON = {
    "meanthickness": (*_OF_SURFACES, "ThicknessSource"),
    "whitesurfarea": _OF_SURFACES,
}
_ABOUT = {
    "Description": "Global values and subcortical volumes, under FreeSurfer's names.",
    "value": {"Description": "Volumes are in mm^3, areas in mm^2, and thickness in mm."},
    "source": {"Description": "FreeSurfer, the surfaces, voxel counts or the built-in model."},
}


def usable(folder: Path, names: Iterable[str], notes: list[str]) -> list[Path]:
    """Those of these files that have content. A scan can do without the others, and notes them."""
    found = []
    for path in filter(None, (probed(folder, name) for name in names)):
        # A transform is as short as a stub, but has several lines that end in a semicolon.
        stub = link_text(path)
        if path.is_file() and path.stat().st_size and (stub is None or ";" in stub):
            found.append(path)
        elif (note := f"{path.name} has no content, so it is not used.") not in notes:
            notes.append(note)
    return found


def statistics_in(subject: Path, notes: list[str]) -> dict[str, Any]:
    """Arguments of ``global_values`` from a FreeSurfer folder: aseg.stats, or what stands in."""
    if stats := usable(subject, ["stats/aseg.stats"], notes):
        return {"stats": stats}
    talairach = usable(subject, ["mri/transforms/talairach.xfm"], notes)
    found = {
        "stats": usable(subject, ["stats/lh.aparc.stats", "stats/rh.aparc.stats"], notes)[:1],
        "talairach": next(iter(talairach), None),
        "unfixed": usable(subject, ["surf/lh.orig.nofix", "surf/rh.orig.nofix"], notes),
    }
    return {name: files for name, files in found.items() if files}


def add_globals(graph: Graph, candidate: Candidate, **arguments: Any) -> ProductFile:
    """Add the step to a scan's graph."""
    table = graph.add(STEP, global_values, **arguments)["table"]
    return anat_product(candidate.scan, table, _ENDING, _ABOUT, desc=candidate.analysis)


def depends_on(name: str) -> tuple[str, ...]:
    """The keys of the choices that must be alike among the scans that give this global value."""
    own = _DEPENDS_ON.get(name.casefold().removeprefix("lh").removeprefix("rh"), ())
    return "Reconstruction", "FreeSurferStream", *own


def global_choices(status: Status) -> dict[str, str]:
    """Those choices, in words, as a complete scan has them."""
    made = [entry["Processing"] for own in status["Maps"].values() for entry in own.values()]
    masks = (status["Results"].get(f"{hemi}_mask") for hemi in SIDES)
    made += [{CORTEX_MASK: mask["source"]} for mask in masks if mask]
    keys = depends_on("MeanThickness")
    found = {key: {str(one[key]) for one in made if key in one} for key in keys}
    return {key: " and ".join(sorted(values)) for key, values in found.items() if values}


def global_files(status: Status) -> list[str]:
    """A complete scan's published tables of global values."""
    return [name for name in status["Files"] if name.endswith(f"_{_ENDING}")]
