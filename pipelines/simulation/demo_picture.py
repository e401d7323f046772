"""The demo's three findings, side by side."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from morphosphere.core.arrays import Floats
from morphosphere.core.mesh import Mesh
from morphosphere.core.volume import Volume
from morphosphere.io.fsaverage import fsaverage_map, fsaverage_surface
from morphosphere.plotting.colours import as_image, greys, signed_scale
from morphosphere.plotting.odfs import close_up
from morphosphere.plotting.surfaces import write_with_scale
from morphosphere.surface.rendering import render

_HEIGHT, _TITLE_HEIGHT, _GAP = 300, 34, 24
_AXIAL = 2


def write_demo_picture(
    path: Path, cortex: Floats, shapes: tuple[Mesh, Floats], odfs: dict[str, Volume], place: Floats
) -> Path:
    """The maps hold t where it is significant, and NaN elsewhere. ODFs are drawn at ``place``."""
    mesh, swelling = shapes
    limit = float(np.fmax.reduce(np.abs(np.r_[cortex, swelling]), initial=1.0))
    scale = signed_scale(limit, "t of patients against controls, where corrected p ≤ 0.05")
    inflated, sulci = fsaverage_surface("inflated", "L"), fsaverage_map("sulc", "L") > 0
    left = scale.colours(cortex[: inflated.n_vertices], greys(sulci))
    panels = {
        "Cortical thickness": as_image(render(inflated, left, (-1, 0, 0), 420, _HEIGHT)),
        "Hippocampal shape, from above": as_image(
            render(mesh, scale.colours(swelling), (0, 0, 1), 330, _HEIGHT)
        ),
    }
    for group, field in odfs.items():
        panels[f"ODFs of {group}"] = close_up(field, place, _AXIAL, (2, 3), _HEIGHT // 3)
    lefts = np.cumsum([0, *(panel.width + _GAP for panel in panels.values())]).tolist()
    canvas = Image.new("RGB", (lefts.pop() - _GAP, _TITLE_HEIGHT + _HEIGHT + _GAP // 2), "white")
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(18)
    for x, (title, panel) in zip(lefts, panels.items(), strict=True):
        canvas.paste(panel, (x, _TITLE_HEIGHT))
        pen.text((x + panel.width / 2, 6), title, "black", font, "ma")
    return write_with_scale(path, canvas, scale)
