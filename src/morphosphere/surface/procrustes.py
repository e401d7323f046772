"""Lay shapes whose points correspond on each other, by least squares."""

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats, nearest_rotations

_ROUNDS = 5


def best_rotations(shapes: Floats, template: Floats) -> Floats:
    """Proper rotations R (..., 3, 3) that minimise |shape R' - template|, for centred shapes."""
    return nearest_rotations(template.T @ shapes)


def rotations_to_mean(shapes: Floats, start: Floats, scales: Floats | float = 1.0) -> Rotation:
    """Generalised Procrustes: what lays centred shapes (s, n, 3) on their mean, in their mean pose.

    ``start`` (s, 3, 3) is a first guess, and ``scales`` (s, 1, 1) resize the shapes for the mean.
    """
    matrices = start
    for _ in range(_ROUNDS):
        matrices = best_rotations(shapes, (scales * shapes @ matrices.mT).mean(axis=0))
    rotations = Rotation.from_matrix(matrices)
    return rotations.mean().inv() * rotations


def mean_shape(shapes: Floats) -> Floats:
    """Average shapes (subjects, n, 3) after rigid alignment; size is kept.

    The mean lies at the subjects' mean position and in their mean pose, whatever their order.
    """
    shapes = np.array(sorted(shapes, key=lambda shape: shape.tobytes()))
    centres = shapes.mean(axis=1, keepdims=True)
    centred = shapes - centres
    turns = rotations_to_mean(centred, best_rotations(centred, centred[0]))
    return np.asarray((centred @ turns.as_matrix().mT + centres).mean(axis=0))
