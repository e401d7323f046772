"""Judge each shape's pose by the parts in which a group agrees.

Least squares takes part of a dent for a shift of the whole shape, and so shows it again on the
far side. Here the group's variation is explained as a sum of local changes, and the pose is fitted
by generalised least squares, which discounts the changes that the group is seen to have.
"""

import math
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.harmonics import Spharm, harmonic_basis
from morphosphere.core.icosphere import icosphere
from morphosphere.surface.spharm.geometry import spharm_geometry

_LEVEL, _DEGREE = 3, 16
# The widths (sigma) of the local changes over the root of the area: 1.3 to 4.5 mm on a hippocampus.
_WIDTHS = (1 / 30, 1 / 20, 3 / 40, 9 / 80)
_SPACING = 0.8
_NOISE_SHARE = 0.03
_WARINESS = 2.5
_REACH, _OBSERVED_WEIGHT = 0.3, 10
_LEAST_STRENGTH = 3e-3
_ROUNDS = 8
_NEGLIGIBLE = 1e-6


def steady_poses(shapes: Floats, bandwidth: float) -> tuple[Rotation, Floats]:
    """For the coefficients (shapes, k, 3) of centred shapes that lie on their mean, the small
    rotation about the origin and the shift in mm that bring each to its final pose.

    Only displacement along the mean's normals counts. Growth of the whole, in proportion or by a
    layer of even thickness, moves no shape. Nothing but the shapes is used, so a test of them
    stays valid.
    """
    mean, sphere = Spharm(shapes.mean(axis=0), bandwidth), icosphere(_LEVEL)
    basis, normals = _basis(mean.degree), spharm_geometry(mean, sphere.vertices).normals
    points = basis @ mean.weighted
    size = math.sqrt(sphere.with_vertices(points).face_areas.sum())
    offsets = [(basis @ Spharm(shape, bandwidth).weighted - points) / size for shape in shapes]
    heights = np.einsum("snc,nc->ns", offsets, normals)
    steps: Floats = np.zeros((len(shapes), 6))
    if np.abs(heights).max() > _NEGLIGIBLE:
        steps = -_rigid_parts(heights, points / size, normals)
    return Rotation.from_rotvec(steps[:, 3:]), size * steps[:, :3]


def _rigid_parts(heights: Floats, points: Floats, normals: Floats) -> Floats:
    """The shift and rotation vector (shapes, 6) in heights (points, shapes) over a unit area."""
    analysis, squares = _analysis(), cdist(points, points, "sqeuclidean")
    rigid = np.hstack([normals, np.cross(points, normals)])
    growth = np.column_stack([row_dot(points, normals), np.ones(len(points))])
    whole = analysis @ np.hstack([rigid, growth])
    bumps, centres = _local_changes(squares, normals)
    local, data = analysis @ bumps, analysis @ heights
    unit = math.sqrt((data**2).mean())
    variances = _variances(data / unit, whole[:, :6], local)
    # Weights that minimise noise would still let part of a change through: be warier than that.
    at_points = bumps**2 @ variances
    variances *= (at_points[centres] / np.median(at_points)) ** _WARINESS
    covariance = _covariance(local, variances)
    # Real changes are no Gaussians. The group's own covariance, kept to neighbours, has their form.
    left = (heights - rigid @ _fit(whole, covariance)[0][:6] @ data) / unit
    nearby = left @ left.T / left.shape[1] * np.exp(-squares / (2 * _REACH**2))
    covariance += _OBSERVED_WEIGHT * analysis @ nearby @ analysis.T
    return np.asarray(_fit(whole, covariance)[0][:6] @ data).T


def _local_changes(squares: Floats, normals: Floats) -> tuple[Floats, list[int]]:
    """Heights (points, changes) of Gaussian swellings, and of pushes that carry both faces of a
    thin part along; and the point on which each is centred.
    """
    cosines, columns, centres = normals @ normals.T, [], []
    for width in _WIDTHS:
        chosen = _spread(squares, _SPACING * width)
        swellings = np.exp(-squares[:, chosen] / (2 * width**2))
        columns += [swellings, swellings * cosines[:, chosen]]
        centres += [*chosen, *chosen]
    # Far tails would be subnormal numbers, which are slow to multiply.
    return np.hstack(columns).round(12), centres


def _spread(squares: Floats, spacing: float) -> list[int]:
    """Points, each the farthest from those before, until none is further than ``spacing``."""
    chosen, nearest = [0], squares[0]
    while nearest.max() > spacing**2:
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, squares[chosen[-1]])
    return chosen


def _variances(data: Floats, rigid: Floats, local: Floats) -> Floats:
    """Of each local change in the group, by fixed-point steps up the restricted likelihood."""
    root = np.asarray(np.linalg.qr(data.T, mode="r")) / math.sqrt(data.shape[1])
    variances = np.full(local.shape[1], len(data) / (local**2).sum())
    for _ in range(_ROUNDS):
        scores = _fit(rigid, _covariance(local, variances))[1] @ local
        variances *= ((root @ scores) ** 2).sum(axis=0) / (scores * local).sum(axis=0)
        variances += _NEGLIGIBLE
    return variances


def _covariance(local: Floats, variances: Floats) -> Floats:
    scaled = local * np.sqrt(variances)
    return np.asarray(scaled @ scaled.T + _NOISE_SHARE * np.eye(len(local)))


def _fit(effects: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """The matrix that estimates these effects, and the precision of what they leave."""
    # The normals of a surface of revolution say nothing of a turn about its axis.
    basis, strengths, mixtures = np.linalg.svd(effects, full_matrices=False)
    seen = strengths > _LEAST_STRENGTH * strengths[0]
    precision = np.linalg.inv(covariance)
    weighted = basis[:, seen].T @ precision
    estimator = np.linalg.solve(weighted @ basis[:, seen], weighted)
    return mixtures[seen].T / strengths[seen] @ estimator, precision - weighted.T @ estimator


@cache
def _basis(degree: int) -> Floats:
    return harmonic_basis(icosphere(_LEVEL).vertices, degree)


@cache
def _analysis() -> Floats:
    return np.linalg.pinv(_basis(_DEGREE))
