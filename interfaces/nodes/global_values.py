from pathlib import Path
from typing import Annotated, NamedTuple


class GlobalTable(NamedTuple):
    """Rows of name, value and source; and two of the values, where they can be had."""

    table: Path
    etiv_mm3: float | None
    surface_holes: float | None


def global_values(
    *,
    out_dir: Path,
    stats: Annotated[list[Path] | None, "aseg.stats or ?h.aparc.stats; the first counts."] = None,
    talairach: Annotated[Path | None, "talairach.xfm, for eTIV without those."] = None,
    unfixed: Annotated[list[Path] | None, "?h.orig.nofix, for the holes without those."] = None,
    segmentation: Annotated[Path | None, "An aseg, whose voxels are counted without those."] = None,
    masks: Annotated[list[Path] | None, "Each hemisphere's cortex, for the maps below."] = None,
    areas: Annotated[list[Path] | None, "Each hemisphere's map of white area."] = None,
    thickness: Annotated[list[Path] | None, "Each hemisphere's thickness."] = None,
    volumes: Annotated[list[Path] | None, "Each hemisphere's map of grey-matter volume."] = None,
    model_volumes: Annotated[Path | None, "volumes.tsv of segment's built-in model."] = None,
    intracranial: Annotated[float | None, "That model's intracranial volume, as eTIV."] = None,
    skull_stripped: Annotated[bool, "That volume is of a skull-stripped image."] = False,
) -> GlobalTable:
    """List a scan's eTIV, brain and structure volumes, mean thickness, area and surface holes."""
    from morphosphere.core.errors import InputError
    from morphosphere.io.tables import write_table
    from morphosphere.studies.surfaces import totals

    cortex = totals.cortex_totals(masks or [], areas or [], thickness or [], volumes or [])
    found = totals.global_values(stats or [], talairach, unfixed or [], segmentation, cortex)
    found = totals.model_values(model_volumes, intracranial, skull_stripped) | found
    if not found:
        raise InputError("these files give no global value. Name some, such as --stats aseg.stats.")
    rows = ((name, *own) for name, own in found.items())
    etiv, holes = (found[n].value if n in found else None for n in ("eTIV", "SurfaceHoles"))
    path = write_table(out_dir / "globals.tsv", ["name", "value", "source"], rows)
    return GlobalTable(path, etiv, holes)
