"""Draw ODFs as glyphs."""

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import Mesh
from morphosphere.diffusion.even_harmonics import evaluate_odf

_LEVEL = 3


def glyph_mesh(coefficients: Floats, axes: Floats, centres: Floats) -> tuple[Mesh, Floats]:
    """One mesh for ODFs (n, k), each of diameter 1, and colours that show directions in the world.

    ``axes`` (3, 3) has as its columns the world directions of the axes that ``centres`` use.
    """
    sphere = icosphere(_LEVEL)
    in_world = sphere.vertices @ axes.T
    values = np.maximum(evaluate_odf(coefficients, in_world), 0)
    lengths = 0.5 * values / values.max(axis=1, keepdims=True)
    vertices = centres[:, None] + lengths[..., None] * sphere.vertices
    faces = sphere.faces + sphere.n_vertices * np.arange(len(values))[:, None, None]
    colours = np.tile(np.abs(in_world), (len(values), 1))
    return Mesh(vertices.reshape(-1, 3), faces.reshape(-1, 3)), colours
