"""Images that may match voxel for voxel, as crops of one template and simulations do."""

from collections.abc import Sequence

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.volume import Volume
from morphosphere.registration.cohort import centred

_SAME_MASK = 0.01
_LEAST_SMOOTHNESS = 0.25


def stacked(masks: Sequence[Volume]) -> list[Floats] | None:
    """Rigid matrices from a template to the same voxel of each mask; None unless all are alike."""
    first, matrices = masks[0], []
    for mask in masks:
        in_place = mask.stored_as(first.grid, first.affine)
        matrix = np.eye(4) if in_place else mask.affine @ np.linalg.inv(first.affine)
        linear, values = matrix[:3, :3], (in_place or mask).values
        if (
            values.shape != first.grid
            or (values != first.values).sum() > _SAME_MASK * values.sum()
            or np.linalg.det(linear) < 0
            or not np.allclose(linear @ linear.T, np.eye(3), atol=1e-3)
        ):
            return None
        matrices.append(matrix)
    return centred(matrices)


def shows_anatomy(image: Volume) -> bool:
    """Where neighbours differ by noise alone, a registration would fit noise."""
    inside = image.support().values
    steps = []
    for axis in range(3):
        values, own = (np.moveaxis(array, axis, 0) for array in (image.values, inside))
        steps.append(np.diff(values, axis=0)[own[1:] & own[:-1]])
    # Half the mean squared step is the variance times one minus the neighbours' correlation.
    rough = np.concatenate(steps).astype(float) ** 2 / 2
    return bool(rough.sum() < (1 - _LEAST_SMOOTHNESS) * len(rough) * image.values[inside].var())
