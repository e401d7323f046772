"""The mean of surfaces whose vertices correspond."""

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats

_ROUNDS = 5


def mean_shape(shapes: Floats) -> Floats:
    """Average shapes (subjects, n, 3) after rigid alignment; size is kept.

    The mean lies at the subjects' mean position and in their mean pose, whatever their order.
    """
    shapes = np.array(sorted(shapes, key=lambda shape: shape.tobytes()))
    centres = shapes.mean(axis=1, keepdims=True)
    centred = shapes - centres
    mean = centred[0]
    for _ in range(_ROUNDS):
        turns = Rotation.concatenate([Rotation.align_vectors(mean, shape)[0] for shape in centred])
        mean = np.einsum("sij,snj->ni", turns.as_matrix(), centred) / len(centred)
    return np.asarray(turns.mean().inv().apply(mean) + centres.mean(axis=0))
