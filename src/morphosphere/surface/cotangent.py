"""The Laplace-Beltrami operator by cotangents: linear finite elements with lumped mass."""

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats, Integers, row_dot
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import halfedge_ends

# Adding this share of the mean squared edge to every squared edge makes each triangle a real one.
_MOLLIFIER = 1e-9


def cotangent_weights(mesh: Mesh) -> Floats:
    """Half the cotangent of the angle opposite each half-edge, (m, 3). Always finite."""
    first, second, third = mesh.corners()
    sides = (second - first, third - second, first - third)
    squares = np.column_stack([row_dot(side, side) for side in sides])
    total = squares[:, 0] + squares[:, 1] + squares[:, 2]
    extra = _MOLLIFIER * squares.mean() + np.finfo(float).tiny ** 0.25
    four_areas = np.sqrt(16 * mesh.face_areas**2 + 2 * extra * total + 3 * extra**2)
    return np.asarray(((total + extra)[:, None] - 2 * squares) / (2 * four_areas[:, None]))


def stiffness_matrix(faces: Integers, weights: Floats, n_vertices: int) -> sparse.csr_array:
    """The positive semidefinite K for which f'Kf integrates |grad f|^2 over these faces."""
    shape = (n_vertices, n_vertices)
    forward = sparse.csr_array((weights.ravel(), halfedge_ends(faces)), shape=shape)
    links = forward + forward.T
    return sparse.diags_array(links @ np.ones(n_vertices), format="csr") - links


def cotangent_laplacian(mesh: Mesh) -> sparse.csr_array:
    """-K / vertex area. On the unit sphere, Y_lm has eigenvalue about -l(l + 1)."""
    stiffness = stiffness_matrix(mesh.faces, cotangent_weights(mesh), mesh.n_vertices)
    return sparse.diags_array(-1 / positive_areas(mesh), format="csr") @ stiffness


def positive_areas(mesh: Mesh) -> Floats:
    """Vertex areas, with a tiny floor for vertices whose faces have all collapsed."""
    return np.maximum(mesh.vertex_areas, _MOLLIFIER * (mesh.vertex_areas.mean() or 1.0))
