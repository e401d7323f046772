"""Turn ODFs and tensors along with the tissue that a transform moves.

Each voxel is only rotated. Stretching would make fluid anisotropic in whoever has a longer head.
The rotation is the one that best follows the transform in the directions where the voxel's own
fibres lie (Xu et al. 2003); it is exact for a rigid transform.
"""

import math
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats, nearest_rotations
from morphosphere.core.harmonics import degrees_and_orders
from morphosphere.diffusion.even_harmonics import degree_of, hemisphere, parity_basis, turn_odf
from morphosphere.diffusion.tensor import tensor_components, tensor_matrices

_Y_TO_Z = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


def reorient_odfs(coefficients: Floats, jacobians: Floats) -> Floats:
    """ODFs (n, k) in the template, given the derivatives (n, 3, 3) of subject by template place."""
    return rotate_odfs(coefficients, _following(jacobians, second_moments(coefficients)))


def reorient_tensors(components: Floats, jacobians: Floats) -> Floats:
    """Tensors (n, 6) turned to follow the Jacobians (n, 3, 3), with their eigenvalues kept."""
    turns = _following(jacobians, tensors := tensor_matrices(components))
    return tensor_components(turns @ tensors @ turns.mT)


def second_moments(coefficients: Floats) -> Floats:
    """The integrals (..., 3, 3) of u u' f(u)."""
    grid = hemisphere(3)
    products = tensor_components(grid.directions[:, :, None] * grid.directions[:, None])
    to_moments = parity_basis(grid.directions, 2).T * grid.weights @ products
    return tensor_matrices(coefficients[..., :6] @ to_moments)


def rotate_odfs(coefficients: Floats, rotations: Floats) -> Floats:
    """``turn_odf`` with a rotation (n, 3, 3) for each ODF, as turns about z, y and z."""
    x, y, z, w = Rotation.from_matrix(rotations).as_quat().T
    half_sum, half_difference = np.arctan2(z, w), np.arctan2(-x, y)
    tilt = 2 * np.arctan2(np.hypot(x, y), np.hypot(z, w))
    y_to_z = _y_to_z(coefficients.shape[1]).astype(coefficients.dtype)
    turned = _about_z(coefficients, half_sum - half_difference)
    turned = _about_z(turned @ y_to_z, tilt) @ y_to_z.T
    return _about_z(turned, half_sum + half_difference)


def _following(jacobians: Floats, moments: Floats) -> Floats:
    """Minimise the mean of |R u - J^-1 u|^2. Opposite directions are alike, so -J serves as J."""
    first, second, third = jacobians.transpose(2, 0, 1)
    # The adjugate is det(J) J^-1: proper even if J mirrors, and never infinite.
    adjugate = np.stack(
        [np.cross(second, third), np.cross(third, first), np.cross(first, second)], 1
    )
    size = np.trace(moments, axis1=1, axis2=2)[:, None, None]
    return nearest_rotations(adjugate @ (moments + 1e-3 * size * np.eye(3)))


def _about_z(coefficients: Floats, angles: Floats) -> Floats:
    degrees, orders = degrees_and_orders(degree := degree_of(coefficients))
    orders = orders[degrees % 2 == 0]
    turns = np.outer(angles % (2 * math.pi), np.arange(degree + 1)).astype(coefficients.dtype)
    opposite = coefficients[:, np.arange(len(orders)) - 2 * orders] * np.sign(orders).astype("i1")
    own = np.abs(orders)
    return np.asarray(coefficients * np.cos(turns)[:, own] - opposite * np.sin(turns)[:, own])


@cache
def _y_to_z(count: int) -> Floats:
    return turn_odf(np.eye(count), _Y_TO_Z)
