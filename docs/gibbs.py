"""Draw gibbs.png: ringing on a cube, falling as the bandwidth grows."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from morphosphere.core import Spharm
from morphosphere.core.icosphere import icosphere
from morphosphere.surface import evaluate_spharm, fit_spharm
from morphosphere.surface.rendering import render

sphere = icosphere(6)
cube = sphere.vertices / np.abs(sphere.vertices).max(axis=1, keepdims=True)
coefficients = fit_spharm(cube, sphere.vertices, degree=42).series.coefficients
figure = Figure(figsize=(9, 2.9), layout="constrained")
for panel, bandwidth in zip(figure.subplots(1, 4), (0, 0.0005, 0.001, 0.003), strict=True):
    points = evaluate_spharm(Spharm(coefficients, bandwidth), sphere.vertices)
    overshoot = np.maximum(np.abs(points).max(axis=1) - 1, 0)
    colours = 0.95 - np.minimum(overshoot / 0.004, 1)[:, None] * [0.15, 0.85, 0.8]
    panel.imshow(render(sphere.with_vertices(points), colours, (1, 0.6, 0.5), 300, 300))
    panel.set_title(f"bandwidth {bandwidth}\novershoot {overshoot.max():.2%}", fontsize=10)
    panel.axis("off")
figure.savefig(Path(__file__).with_name("gibbs.png"), dpi=100, metadata={"Software": None})
