"""Review a published model of shapes: its structures, modes and correspondence."""

import statistics
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from morphosphere.core.names import in_words
from morphosphere.pipelines.analyses.model import Review
from morphosphere.pipelines.analyses.quality import Column, Reading
from morphosphere.pipelines.analyses.subcortex.scenes import group_shapes_scene
from morphosphere.pipelines.store.status import Status
from morphosphere.pipelines.views.content import Picture, table_rows
from morphosphere.studies.glm.headline import p_text
from morphosphere.studies.glm.results import ALPHA

_DISTANCE = Column("distance_from_mean_mm", "Largest distance from the mean shape (mm)", 2, "high")
_MARGIN = Column("flip_margin", "Least flip margin", 2, "low")


def review_shapes(stem: Path, status: Status) -> Review:
    """From the files whose names begin with ``stem``, in OUT_DIR/group/MODEL."""
    volumes: dict[str | None, list[float]] = {}
    readings: dict[str, list[Reading]] = {}
    flags: dict[str, list[str]] = {}
    for member in table_rows(stem.with_name("shapes") / "members.tsv", "scan"):
        volumes.setdefault(member["structure"], []).append(float(member["volume_mm3"] or "nan"))
        label = _label(member)
        cells = {_DISTANCE: member.get("distance_mm"), _MARGIN: member.get("flip_margin")}
        readings.setdefault(label, []).extend((c, float(v)) for c, v in cells.items() if v)
        if member.get("flags"):
            name = in_words(str(member["structure"]))
            flags.setdefault(label, []).append(f"{name}: {member['flags']}.")
    structures = table_rows(Path(f"{stem}_structures.tsv"), "name")
    found = [row for row in structures if _is_significant(row)]
    has_maps, is_aligned = "share_positive" in structures[0], "align" in status["Results"]
    context = {
        "structures": structures,
        "found": sorted(found, key=lambda row: -abs(float(row.get("t") or row.get("f") or 0))),
        "volumes": {name: (statistics.mean(v), statistics.stdev(v)) for name, v in volumes.items()},
        "sheets": _pictures(stem.with_name("shapes") / "sheets.tsv") if is_aligned else [],
        "scene": group_shapes_scene(stem.parents[2], status) if has_maps else None,
        "has_maps": has_maps,
    }
    checks = [f"the {len(flags)} scan(s) with a flagged shape. They are in the model."]
    modes = _modes(stem) if "modes" in status["Results"] else {}
    is_freesurfer = next(iter(status["Processing"].values())).get("LabelMap", "").endswith(".mgz")
    return Review(
        context | modes,
        checks if flags else [],
        readings,
        flags,
        _faulty(stem, status),
        unshown=["Labels"] if is_freesurfer else ["Labels", "FreeSurferStream"],
    )


def whole_shape_findings(stem: Path, status: Status) -> Iterator[str]:
    """Those of the global test and of any prediction, which the maps' finding does not cover."""
    if "global" in (results := status["Results"]):
        rows = table_rows(Path(f"{stem}_desc-global_structures.tsv"), "name")
        names = [in_words(str(row["name"])) for row in rows if _is_significant(row)]
        where = f"there is an effect in the {', '.join(names)}" if names else "none is significant"
        yield (
            f"Global test of each structure's whole shape: {where}. The least p is "
            f"{p_text(results['global']['least_p_fwe'])}, corrected over the structures alone."
        )
    if found := results.get("predict"):
        yield (
            f"Prediction: {found['measure']} {found['score']:.2f}, p = {found['p']:.2g}, as a "
            "single test."
        )


def _label(row: Mapping[str, str | None]) -> str:
    ids = (row["participant_id"], row.get("session_id"))
    return "_".join(part for part in ids if part and part != "ses-none")


def _is_significant(structure: Mapping[str, str | None]) -> bool:
    if "share_positive" not in structure:
        return float(structure["p_corrected"] or 1) <= ALPHA
    return any(float(structure[f"share_{sign}"] or 0) for sign in ("positive", "negative"))


def _faulty(stem: Path, status: Status) -> dict[str, str]:
    """A model of release 0.2 has no such table, and nor has its rerun."""
    if not any(name.endswith("/faulty.tsv") for name in status["Files"]):
        return {}
    rows = table_rows(stem.with_name("shapes") / "faulty.tsv", "scan")
    return {_label(row): str(row["reason"]) for row in rows}


def _pictures(table: Path) -> list[tuple[str | None, Picture]]:
    out_dir, rows = table.parents[3], table_rows(table, "path")
    folder = table.parent.relative_to(out_dir).as_posix()
    return [(row["structure"], Picture.read(out_dir, f"{folder}/{row['path']}")) for row in rows]


def _modes(stem: Path) -> dict[str, Any]:
    folder = stem.with_name("modes")
    modes = table_rows(folder / "modes.tsv", "mode")
    return {
        "shares": {
            (row["structure"], int(row["mode"] or 0)): row["cumulative_share"] for row in modes
        },
        "mode_pictures": _pictures(folder / "pictures.tsv"),
        "global_tests": table_rows(Path(f"{stem}_desc-global_structures.tsv"), "name"),
    }
