"""A boundary as the zero level of a thin-plate spline through points on it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree

from morphosphere.core.arrays import Booleans, Floats, Integers, row_dot, row_norm, unit
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.core.volume import Volume
from morphosphere.surface.meshing.mask_surface import MAX_CHANGE, MaskSurface, mask_surface
from morphosphere.surface.meshing.point_cloud import checked_points, grid_around, outward_normals
from morphosphere.surface.meshing.smoothing import onto_zero_level

SMOOTHING = 0.2
MOST_KNOTS = 1200
# As a share of the points' root mean square distance from their centre.
_OFFSET = 0.08
_COARSENING = 3
_ANCHORS_ACROSS = 5
_LOST_SPACINGS, _LOST_MEDIANS, _MOST_LOST = 3, 8, 0.01


@dataclass(frozen=True, eq=False)
class SplineSurface:
    """The mesh, how its voxels were repaired, and each point's distance from it in mm."""

    mesh: Mesh
    sampled: MaskSurface
    knots: int
    distances: Floats


def spline_surface(
    points: Floats,
    normals: Floats | None = None,
    *,
    smoothing: float = SMOOTHING,
    spacing: float | None = None,
    max_change: float = MAX_CHANGE,
) -> SplineSurface:
    """A closed surface of genus 0 near points (n, 3), with edges of about ``spacing`` mm.

    It is the zero level of f(p) = a + b.p + sum_j c_j |p - p_j|, which minimises
    sum_i (y_i - f(p_i))^2 + smoothing J(f) / (8 pi), where J is the bending energy in three
    dimensions. y is 0 at the points, and the signed distance a little way along their normals
    and far outside.
    """
    if not 0 <= smoothing < np.inf:
        raise InputError(f"smoothing must be a length in mm, 0 or more, not {smoothing}.")
    points = checked_points(points)
    box = grid_around(points, spacing)
    normals = outward_normals(points) if normals is None else _checked_normals(normals, points)
    knots = _spread_out(points, MOST_KNOTS)
    spline = _fitted(points[knots], normals[knots], _anchors(box), smoothing)
    field = _sampled(spline, box)
    inside = box.with_values(field < 0)
    if inside.touches_border or not inside.values.any():
        raise InputError(
            "the spline does not close around the points. Give points on all sides, with normals "
            "that all point the same way, or lower smoothing."
        )
    sampled = mask_surface(inside.values, box.affine, max_change=max_change)
    mesh = onto_zero_level(sampled.mesh, box.with_values(field))
    distances = _distances(points, mesh)
    lost = distances > max(_LOST_SPACINGS * box.voxel_size[0], _LOST_MEDIANS * np.median(distances))
    if lost.mean() > _MOST_LOST:
        x, y, z = points[distances.argmax()]
        raise InputError(
            f"the surface misses {lost.sum()} of the {len(points)} points, by up to "
            f"{distances.max():.1f} mm at ({x:.1f}, {y:.1f}, {z:.1f}). If that is a thin part, "
            "give normals or more points there; if they are stray points, remove them."
        )
    return SplineSurface(mesh, sampled, len(knots), distances)


def _checked_normals(normals: Floats, points: Floats) -> Floats:
    normals = np.asarray(normals, float)
    if normals.shape != points.shape or not np.isfinite(normals).all() or not normals.any(1).all():
        raise InputError(f"each of the {len(points)} points needs a finite normal that is not 0.")
    normals = unit(normals)
    # By the divergence theorem this sum has the sign of the enclosed volume.
    return normals if row_dot(normals, points - points.mean(axis=0)).sum() >= 0 else -normals


def _spread_out(points: Floats, most: int) -> Integers:
    """Choose distinct points, each the furthest from those before, whatever their order."""
    distinct = np.unique(points.round(4), axis=0, return_index=True)[1]
    if len(distinct) <= most:
        return distinct
    candidates = points[distinct].round(4)
    chosen, gaps = [0], np.full(len(distinct), np.inf)
    while len(chosen) < most:
        gaps = np.minimum(gaps, row_norm(candidates - candidates[chosen[-1]]))
        chosen.append(int(gaps.round(6).argmax()))
    return distinct[chosen]


def _anchors(box: Volume) -> Floats:
    """Points on the grid's border. Without them the linear term can leave the zero level open."""
    lattice = np.indices((_ANCHORS_ACROSS,) * 3).reshape(3, -1).T / (_ANCHORS_ACROSS - 1)
    return box.points_at(lattice[(lattice % 1 == 0).any(axis=1)] * np.subtract(box.grid, 1))


def _fitted(points: Floats, normals: Floats, anchors: Floats, smoothing: float) -> RBFInterpolator:
    offset = _OFFSET * np.sqrt(points.var(axis=0).sum())
    tree = KDTree(points)
    sites, values = [points, anchors], [np.zeros(len(points)), tree.query(anchors)[0]]
    for distance in (offset, -offset):
        moved = points + distance * normals
        # Where the structure is thin, a moved point comes near the far side and would mislead.
        clear = tree.query(moved)[0] > 0.8 * offset
        sites.append(moved[clear])
        values.append(np.full(clear.sum(), distance))
    # SciPy's "thin_plate_spline" is that of the plane; in space the kernel is the distance itself.
    return RBFInterpolator(
        np.vstack(sites),
        np.concatenate(values),
        kernel="linear",
        degree=1,
        smoothing=max(smoothing, 1e-6 * offset),
    )


def _sampled(spline: RBFInterpolator, box: Volume) -> Floats:
    """The spline on the grid: exact near its zero level, and interpolated elsewhere."""
    shape = np.array(box.grid)
    coarse = np.moveaxis(np.indices(shape // _COARSENING + 2), 0, -1)
    rough = spline(box.points_at(_COARSENING * coarse.reshape(-1, 3))).reshape(coarse.shape[:3])
    field: Floats = ndimage.affine_transform(
        rough, np.full(3, 1 / _COARSENING), output_shape=box.grid, order=1
    )
    pending = ndimage.binary_dilation(np.abs(field) < box.voxel_size[0] / 2)
    exact = np.zeros_like(pending)
    while (pending := (pending | _beside_zero(field)) & ~exact).any():
        field[pending] = spline(box.points_at(np.argwhere(pending)))
        exact |= pending
    return field


def _beside_zero(field: Floats) -> Booleans:
    return np.asarray(ndimage.maximum_filter(field < 0, 3) & ndimage.maximum_filter(field >= 0, 3))


def _distances(points: Floats, mesh: Mesh) -> Floats:
    """To a disc in the tangent plane of the nearest vertex, as wide as that vertex's area."""
    nearest = KDTree(mesh.vertices).query(points)[1]
    gaps, normals = points - mesh.vertices[nearest], mesh.vertex_normals[nearest]
    beside = row_norm(np.cross(gaps, normals)) - np.sqrt(mesh.vertex_areas[nearest])
    return np.asarray(np.hypot(row_dot(gaps, normals), np.maximum(beside, 0)))
