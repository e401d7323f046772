"""Boundary points and normals of a structure that is drawn in only some slices."""

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats, Integers, unit
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.surface.meshing.voxels import standardised

_MARGIN = 2


def traced_boundary(voxels: Volume) -> tuple[Floats, Floats]:
    """Points (n, 3) in mm and outward normals, on the outlines and beyond both end slices.

    The slices are across the axis along which most are blank. Each end closes halfway to where
    the next slice would have been drawn.
    """
    voxels = standardised(voxels, _MARGIN)
    drawn = [np.flatnonzero(np.moveaxis(voxels.values, a, 0).any(axis=(1, 2))) for a in range(3)]
    if min(map(len, drawn)) < 2:
        raise InputError("the structure is drawn in one slice only; two or more are needed.")
    axis = int(np.argmin([len(slices) / (np.ptp(slices) + 1) for slices in drawn]))
    order = [axis, (axis + 1) % 3, (axis + 2) % 3]
    stack = Volume(voxels.values.transpose(order), voxels.affine[:, [*order, 3]])
    slices = drawn[axis]
    if np.diff(slices).max() == 1:
        _require_solid(stack.values)
    points, slopes = _outlines(stack.values, slices)
    for end, inner in (slices[:2], slices[:-3:-1]):
        dome = _dome(stack.values[end], end, (end - inner) / 2)
        points.append(dome)
        slopes.append(np.tile([end - inner, 0.0, 0.0], (len(dome), 1)))
    normals = unit(np.vstack(slopes) @ np.linalg.inv(stack.affine[:3, :3]))
    return stack.points_at(np.vstack(points)), normals


def _require_solid(mask: Booleans) -> None:
    if ndimage.binary_opening(mask, np.ones((2, 2, 2))).sum() < mask.sum() / 2:
        raise InputError(
            "the structure is neither solid nor drawn in parallel slices with blank ones between. "
            "Keep the tracings of one direction only."
        )


def _outlines(mask: Booleans, slices: Integers) -> tuple[list[Floats], list[Floats]]:
    """The middles of the pixel edges around each drawing, and outward slopes, in indices.

    Between slices the slope is that of the distance to the outline, which tilts the normals.
    """
    drawings = np.array([ndimage.binary_fill_holes(drawing) for drawing in mask[slices]])
    distance = ndimage.distance_transform_edt
    heights = np.array([distance(~d) - distance(d) + d - 0.5 for d in drawings])
    gradient = np.stack(
        np.gradient(ndimage.gaussian_filter(heights, (0, 1, 1)), slices, 1, 1), axis=-1
    )
    points, slopes = [], []
    for axis in (1, 2):
        step = np.eye(3, dtype=int)[axis]
        before = np.argwhere(np.diff(drawings, axis=axis))
        points.append(np.column_stack([slices[before[:, 0]], before[:, 1:]]) + step / 2)
        outward = np.where(drawings[tuple(before.T)], 1, -1)[:, None] * step
        # A line one pixel wide has no slope of its own, so the edge's direction breaks the tie.
        slopes.append(gradient[tuple(before.T)] + gradient[tuple((before + step).T)] + outward / 10)
    return points, slopes


def _dome(drawing: Booleans, end: int, height: float) -> Floats:
    """Points on a low dome over the middle of each piece of an end slice."""
    pieces, count = ndimage.label(ndimage.binary_fill_holes(drawing))
    depths = ndimage.distance_transform_edt(pieces)
    deepest = ndimage.maximum(depths, pieces, range(count + 1))[pieces]
    middle = depths > deepest / 2
    rise = 1 - (1 - depths[middle] / deepest[middle]) ** 2
    return np.column_stack([end + height * rise, np.argwhere(middle)])
