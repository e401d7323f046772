"""The part of a grid that a mask fills."""

import numpy as np

from morphosphere.core.arrays import Booleans


def bounding_box(mask: Booleans, margin: int = 0) -> tuple[slice, ...]:
    """Slices that hold a 3D mask, which is not empty, and as much of a margin as the grid has."""
    plane = np.asarray(mask.any(axis=2))
    rows, columns = np.flatnonzero(plane.any(axis=1)), np.flatnonzero(plane.any(axis=0))
    column = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    used = rows, columns, np.flatnonzero(column.any(axis=(0, 1)))
    return tuple(
        slice(max(int(at[0]) - margin, 0), min(int(at[-1]) + margin + 1, size))
        for at, size in zip(used, mask.shape, strict=True)
    )
