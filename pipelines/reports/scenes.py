"""What each report's surface view shows, from the published files."""

from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.mesh import part_of
from morphosphere.io.fsaverage import fsaverage_sphere
from morphosphere.io.surfaces import read_labels, read_map, read_surface
from morphosphere.pipelines.bids.candidates import SIDES
from morphosphere.pipelines.bids.names import as_label, first_named
from morphosphere.pipelines.reports.measurements import in_words, raised
from morphosphere.pipelines.reports.surface_view import Part, surface_view
from morphosphere.pipelines.store.status import Status
from morphosphere.plotting.colours import ColourScale, colour_scale
from morphosphere.studies.glm.results import ALPHA

_GAP_MM = 4.0
_SIDE_COLOURS = {"left": (120, 170, 215), "right": (240, 175, 110)}


class _Files:
    """A unit's published files, found by their ending and entities."""

    def __init__(self, out_dir: Path, status: Status) -> None:
        self._out_dir, self._names = out_dir, status["Files"]

    def find(self, ending: str, **entities: str | None) -> Path | None:
        name = first_named(self._names, ending, **entities)
        return self._out_dir / name if name else None

    def map(self, ending: str, **entities: str | None) -> Floats:
        return read_map(str(self.find(ending, **entities)))

    def vertices(self, name: str, **entities: str | None) -> Floats:
        return read_surface(str(self.find(f"{name}.surf.gii", **entities)), topology="any").vertices


def subject_cortex_scene(out_dir: Path, status: Status) -> dict[str, Any]:
    """On the coarsest grid, whose vertices are the first of every finer one."""
    files, grid, parts = _Files(out_dir, status), fsaverage_sphere("10k"), []
    size, scales = grid.n_vertices, {}
    if all("thickness" in maps for maps in status["Maps"].values()):
        scales["thickness"] = colour_scale(np.empty(0), "Thickness (mm)", signed=False, limit=5)
    for hemi, maps in status["Maps"].items():
        where = {"hemi": hemi, "den": maps["area"]["Processing"]["Density"], "desc": None}
        names = [name for name in ("pial", "white") if files.find(f"{name}.surf.gii", **where)]
        parts.append(
            Part(
                f"{SIDES[hemi]} hemisphere",
                grid.faces,
                {name: files.vertices(name, **where)[:size] for name in names},
                [files.map(f"{name}.shape.gii", **where)[:size] for name in scales],
            )
        )
    return surface_view(parts, list(scales.values()))


def subject_shapes_scene(out_dir: Path, status: Status) -> dict[str, Any]:
    files, parts = _Files(out_dir, status), []
    for name in status["Maps"]:
        path = files.find("boundary.surf.gii", label=name, desc="spharm")
        mesh, words = read_surface(str(path), topology="any"), in_words(name)
        part = Part(words, mesh.faces, {"fitted": mesh.vertices})
        parts.append(part._replace(colour=_SIDE_COLOURS.get(words.split()[0], part.colour)))
    return surface_view(parts)


def group_cortex_scene(out_dir: Path, status: Status) -> dict[str, Any]:
    files, hemis = _Files(out_dir, status), list(status["Processing"])
    density = status["Processing"][hemis[0]]["Density"]
    grid = fsaverage_sphere("41k" if density == "164k" else density)
    results, parts = [_results(files, status, hemi=hemi) for hemi in hemis], []
    for hemi, maps in zip(hemis, results, strict=True):
        shapes = {n: files.vertices(n, hemi=hemi)[: grid.n_vertices] for n in ("inflated", "white")}
        # Each inflated hemisphere lies about the origin, so move it to its own side.
        x = shapes["inflated"][:, 0]
        x += -_GAP_MM / 2 - x.max() if hemi == "L" else _GAP_MM / 2 - x.min()
        shown = [values[: grid.n_vertices] for values in maps.values()]
        sulci = files.map("sulc.shape.gii", hemi=hemi)[: grid.n_vertices] > 0
        parts.append(Part(f"{SIDES[hemi]} hemisphere", grid.faces, shapes, shown, sulci))
    return surface_view(parts, _scales(files, results))


def group_shapes_scene(out_dir: Path, status: Status) -> dict[str, Any]:
    files, parts = _Files(out_dir, status), []
    mean = read_surface(str(files.find("boundary.surf.gii")), topology="any")
    labels, maps = read_labels(str(files.find("dseg.label.gii"))), _results(files, status)
    side = " (left, and right mirrored onto it)" * (status["Measure"] == "asymmetry")
    for key, region in labels.regions.items():
        if (own := labels.keys == key).any():
            mesh, shown = part_of(mean, own), [values[own] for values in maps.values()]
            name = in_words(region.name) + side
            parts.append(Part(name, mesh.faces, {"mean": mesh.vertices}, shown))
    return surface_view(parts, _scales(files, [maps]))


def _is_signed(files: _Files) -> bool:
    return bool(files.find("statmap.func.gii", stat="t"))


def _results(files: _Files, status: Status, **where: str) -> dict[str, Floats]:
    """The maps of the still pictures, by their legends."""

    def read(stat: str, **more: str) -> Floats:
        return np.where(tested, files.map("statmap.func.gii", stat=stat, **more, **where), np.nan)

    tested: Booleans = files.map("mask.label.gii", **where) > 0
    correction = status["Correction"]
    if correction in ("max", "fdr"):
        p = read("p" if correction == "max" else "q")
    else:
        p = read("pCorrected", desc=as_label(correction))
    letter, effect, legend = "F", "size", "Partial η²"
    if _is_signed(files):
        letter, effect, legend = "t", "effect", f"Effect ({raised(status['Units'])})"
    statistic = read(letter)
    return {
        f"{letter}, where corrected p ≤ {ALPHA}": np.where(p <= ALPHA, statistic, np.nan),
        letter: statistic,
        legend: read(effect),
    }


def _scales(files: _Files, results: list[dict[str, Floats]]) -> list[ColourScale]:
    """The thresholded statistic has the scale of the whole one."""
    legends = list(results[0])
    whole = [np.concatenate([maps[legend] for maps in results]) for legend in legends[1:]]
    return [
        colour_scale(v, legend, signed=_is_signed(files), limit=np.nan_to_num(np.abs(v)).max())
        for legend, v in zip(legends, [whole[0], *whole], strict=True)
    ]
