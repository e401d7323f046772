"""How much of the space around each vertex a surface encloses. This module loads without torch."""

import itertools

import numpy as np
from scipy import fft, sparse

from morphosphere.core.arrays import Floats
from morphosphere.core.mesh import Mesh

# Standard deviations of the blurs, in cells. The third gives the gradient too.
WIDTHS = (2 / 3, 4 / 3, 8 / 3, 16 / 3)
_MARGIN = 20


def surroundings(surface: Mesh, cell: float) -> Floats:
    """At each vertex, the inside blurred by each of ``WIDTHS``, then its gradient per cell, (n, 7).

    Unlike curvature, this sees the far bank of a sulcus and the far side of a gyrus. The inside's
    gradient is the inward normal on the surface, which a Fourier transform integrates.
    """
    surface = surface.with_vertices((surface.vertices - surface.vertices.min(axis=0)) / cell)
    shape = [fft.next_fast_len(int(size) + _MARGIN, True) for size in surface.vertices.max(axis=0)]
    centres = surface.vertices[surface.faces].mean(axis=1)
    outward = (_trilinear(centres, shape).T @ surface.area_vectors).T.reshape(3, *shape)
    frequencies = (*map(fft.fftfreq, shape[:2]), fft.rfftfreq(shape[2]))
    waves = 2 * np.pi * np.array(np.meshgrid(*frequencies, indexing="ij"), np.float32)
    squares = (waves**2).sum(axis=0)
    divergence = 1j * (waves * fft.rfftn(outward.astype(np.float32), shape)).sum(axis=0)
    inside = divergence / np.where(squares > 0, squares, 1)
    inside[0, 0, 0] = surface.volume
    blurs = [inside * np.exp(-squares * width**2 / 2) for width in WIDTHS]
    volumes = fft.irfftn([*blurs, *(1j * waves * blurs[2])], shape)
    return np.asarray(_trilinear(surface.vertices, shape) @ volumes.reshape(len(volumes), -1).T)


def _trilinear(points: Floats, shape: list[int]) -> sparse.csr_array:
    """The matrix that interpolates a raveled volume at points (n, 3)."""
    corners = np.array(list(itertools.product((0, 1), repeat=3)))
    cells = points.astype(int)[:, None] + corners
    weights = (1 - np.abs(points[:, None] - cells)).prod(axis=2)
    columns = cells @ [shape[1] * shape[2], shape[2], 1]
    entries = weights.ravel(), columns.ravel(), 8 * np.arange(len(points) + 1)
    return sparse.csr_array(entries, (len(points), np.prod(shape)))
