"""What the surface views of the cortex show."""

from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.sides import SIDES
from morphosphere.io.fsaverage import fsaverage_sphere
from morphosphere.io.surfaces import read_surface
from morphosphere.pipelines.store.status import Status
from morphosphere.pipelines.views.scenes import Published, result_maps, result_scales
from morphosphere.pipelines.views.surface_view import Part, surface_view
from morphosphere.plotting.colours import colour_scale

_GAP_MM = 4.0


def subject_cortex_scene(out_dir: Path, status: Status) -> dict[str, Any]:
    """On the coarsest grid, whose vertices are the first of every finer one."""
    files, grid, parts = Published(out_dir, status), fsaverage_sphere("10k"), []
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


def group_cortex_scene(out_dir: Path, status: Status) -> dict[str, Any]:
    """A model's maps on the template, at 41k vertices at most."""
    files, hemis = Published(out_dir, status), list(status["Processing"])
    density = status["Processing"][hemis[0]].get("Density")
    results, parts = [result_maps(files, status, hemi=hemi) for hemi in hemis], []
    for hemi, maps in zip(hemis, results, strict=True):
        if density == "164k":
            grid = fsaverage_sphere("41k")
        else:
            grid = read_surface(str(files.find("white.surf.gii", hemi=hemi)), topology="any")
        shapes = {n: files.vertices(n, hemi=hemi)[: grid.n_vertices] for n in ("inflated", "white")}
        # Each inflated hemisphere lies about the origin, so move it to its own side.
        x = shapes["inflated"][:, 0]
        x += -_GAP_MM / 2 - x.max() if hemi == "L" else _GAP_MM / 2 - x.min()
        shown = [values[: grid.n_vertices] for values in maps.values()]
        sulci = files.map("sulc.shape.gii", hemi=hemi)[: grid.n_vertices] > 0
        parts.append(Part(f"{SIDES[hemi]} hemisphere", grid.faces, shapes, shown, sulci))
    return surface_view(parts, result_scales(results))
