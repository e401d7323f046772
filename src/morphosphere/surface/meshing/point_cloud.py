"""Scattered points on a closed boundary: a grid that holds them, and which side is out."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.morphology import reconstruction
from skimage.segmentation import watershed

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume

FEWEST_POINTS = 12
MOST_POINTS = 1_000_000
MAX_GRID_VOXELS = 8_000_000
_VOXELS_ACROSS = 36
# A spline bulges beyond sparse points. This is a share of their longest extent.
_ROOM = 0.25
_FLATTEST = 1e-3


def checked_points(points: Floats) -> Floats:
    """Points (n, 3) as floats, after refusing too few, too many, or all in one plane."""
    points = np.asarray(points, float)
    if points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all():
        raise InputError("points must be finite coordinates, of shape (n, 3).")
    if not FEWEST_POINTS <= len(points) <= MOST_POINTS:
        raise InputError(
            f"there are {len(points):,} points; {FEWEST_POINTS} to {MOST_POINTS:,} are needed."
        )
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if spreads[2] <= _FLATTEST * spreads[0]:
        raise InputError("the points lie in one plane, so they enclose nothing.")
    return points


def grid_around(points: Floats, spacing: float | None = None) -> Volume:
    """An empty grid of cubes; without a spacing, some thousands lie along the boundary."""
    low, high = points.min(axis=0), points.max(axis=0)
    room = _ROOM * (high - low).max()
    if spacing is None:
        spacing = float(max(np.cbrt(np.prod(high - low)) / _VOXELS_ACROSS, room / 30))
    if not 0 < spacing <= room:
        raise InputError(f"spacing must be above 0 and at most {room:.3g} mm, not {spacing}.")
    shape = np.ceil((high - low + 2 * room) / spacing) + 1
    if shape.prod() > MAX_GRID_VOXELS:
        raise InputError(
            f"a spacing of {spacing:g} mm needs {shape.prod():,.0f} voxels; the limit is "
            f"{MAX_GRID_VOXELS:,}. Use a larger spacing."
        )
    affine = np.diag([spacing, spacing, spacing, 1.0])
    affine[:3, 3] = (low + high - (shape - 1) * spacing) / 2
    return Volume(np.zeros(shape.astype(int), bool), affine)


def outward_normals(points: Floats) -> Floats:
    """Estimate normals by flooding space from outside, and from the best enclosed hollow.

    Wide places flood first, so the floods meet in the gaps between the points. Unlike planes
    fitted to neighbours, this copes with points that lie along contours.
    """
    grid = grid_around(points)
    at = grid.indices_of(points)
    taken = grid.values.copy()
    taken[tuple(np.rint(at).astype(int).T)] = True
    clearance = ndimage.distance_transform_edt(~taken)
    border = np.pad(np.zeros(np.subtract(taken.shape, 2), bool), 1, constant_values=True)
    # The radius of the largest ball that can reach each voxel from outside.
    reachable = reconstruction(clearance * border, clearance)
    seeds = border.astype(int)
    seeds.flat[(clearance - reachable).argmax()] = 2
    if (clearance - reachable).max() < 1:
        raise InputError(
            "the points enclose no hollow that is wider than the gaps between them. "
            "Give more points, on all sides, or give their normals."
        )
    outside = watershed(-clearance, seeds) == 1
    gap = np.median(KDTree(at).query(at, 2)[0][:, 1])
    slopes = np.gradient(ndimage.gaussian_filter(outside.astype(float), max(1.5, gap / 2)))
    return unit(np.column_stack([ndimage.map_coordinates(s, at.T, order=1) for s in slopes]))
