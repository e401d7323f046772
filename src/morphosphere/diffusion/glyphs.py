"""Draw ODFs as glyphs."""

import numpy as np

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import Mesh
from morphosphere.diffusion.even_harmonics import evaluate_odf, hemisphere, parity_basis
from morphosphere.diffusion.tensor import tensor_matrices

_LEVEL = 3


def glyph_mesh(
    coefficients: Floats, axes: Floats, centres: Floats, full: float = 0.0
) -> tuple[Mesh, Floats]:
    """One mesh for ODFs (n, k), each of diameter 1, and colours that show directions in the world.

    ``axes`` (3, 3) has as its columns the world directions of the axes that ``centres`` use. An
    ODF whose highest value is below ``full`` is that much smaller.
    """
    sphere = icosphere(_LEVEL)
    in_world = sphere.vertices @ axes.T
    values = np.maximum(evaluate_odf(coefficients, in_world), 0)
    lengths = 0.5 * values / np.maximum(values.max(axis=1, keepdims=True), full)
    vertices = centres[:, None] + lengths[..., None] * sphere.vertices
    faces = sphere.faces + sphere.n_vertices * np.arange(len(values))[:, None, None]
    colours = np.tile(np.abs(in_world), (len(values), 1))
    return Mesh(vertices.reshape(-1, 3), faces.reshape(-1, 3)), colours


def tensor_odfs(components: Floats) -> Floats:
    """Series of degree 8 in the shape of the Gaussian ODFs of tensors (n, 6)."""
    directions = hemisphere(_LEVEL).directions
    forms = row_dot(directions @ np.linalg.inv(tensor_matrices(components)), directions)
    return np.asarray(np.linalg.lstsq(parity_basis(directions, 8), forms.T**-1.5)[0].T)
