"""Draw hull.png: a cut through a pial surface, coloured by sulcal depth, inside its outer hull."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from morphosphere.io import fsaverage_surface
from morphosphere.surface import outer_hull


def cut(mesh, values, y=-12.0):
    """The x, z and value at both ends of each triangle's crossing of a coronal plane."""
    corners = np.c_[mesh.vertices, values][mesh.faces]
    start, end = corners, np.roll(corners, 1, axis=1)
    crosses = (start[..., 1] < y) != (end[..., 1] < y)
    start, end = start[crosses], end[crosses]
    points = start + (end - start) * ((y - start[:, 1]) / (end[:, 1] - start[:, 1]))[:, None]
    return points[:, [0, 2, 3]].reshape(-1, 2, 3)


pial = fsaverage_surface("pial", "L")
hull = outer_hull(pial)
inner, outer = cut(pial, hull.depth), cut(hull.surface, hull.surface.vertices[:, 0])
figure = Figure(figsize=(4.6, 4.2), layout="constrained")
axes = figure.subplots()
axes.add_collection(LineCollection(outer[..., :2], colors="0.55", label="Outer hull"))
depth = LineCollection(inner[..., :2], array=inner[..., 2].mean(axis=1), lw=2.5, capstyle="round")
figure.colorbar(axes.add_collection(depth), label="Sulcal depth (mm)", shrink=0.7)
axes.autoscale()
axes.set_aspect("equal")
axes.axis("off")
axes.legend(loc="upper left", bbox_to_anchor=(-0.2, 1), frameon=False)
figure.savefig(Path(__file__).with_name("hull.png"), dpi=100, metadata={"Software": None})
