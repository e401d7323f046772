"""Masks made ready for meshing."""

import itertools

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume

MAX_BOX_VOXELS = 30_000_000


def signed_depth(mask: Volume) -> Floats:
    """The distance to the nearest voxel of the other kind, in shortest edges; inside is > 0."""
    edges = (mask.voxel_size / mask.voxel_size.min()).round(3)
    distance = ndimage.distance_transform_edt
    return np.asarray(distance(mask.values, edges) - distance(~mask.values, edges))


def standardised(mask: Volume, margin: int) -> Volume:
    """Cropped, with an empty margin, and stored in the order that is nearest to RAS.

    Every storage order of one image gives the same array, so ties break alike.
    """
    if not mask.values.any():
        raise InputError("the mask is empty, so it has no boundary.")
    used = bounding_box(mask.values)
    first, last = np.array([(along.start, along.stop - 1) for along in used]).T
    require_small_box(last - first + 1)
    directions = mask.affine[:3, :3] / mask.voxel_size
    order = list(
        max(itertools.permutations(range(3)), key=lambda o: np.abs(directions[:, o]).trace())
    )
    signs = np.where(directions[:, order].diagonal() < 0, -1, 1)
    box = np.flip(mask.values[used].transpose(order), tuple(np.flatnonzero(signs < 0)))
    to_stored = np.eye(4)
    to_stored[:3, :3] = np.eye(3)[:, order] * signs
    to_stored[order, 3] = np.where(signs < 0, last[order] + margin, first[order] - margin)
    return Volume(np.ascontiguousarray(np.pad(box, margin)), mask.affine @ to_stored)


def require_small_box(shape: Integers) -> None:
    """Refuse a box of more than ``MAX_BOX_VOXELS``, before it is allocated."""
    if np.prod(shape, dtype=float) > MAX_BOX_VOXELS:
        raise InputError(
            f"the structure spans {' x '.join(map(str, shape))} voxels; the limit is "
            f"{MAX_BOX_VOXELS:,} in all. Use larger voxels."
        )
