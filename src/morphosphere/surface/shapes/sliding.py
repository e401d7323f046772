"""Slide a shape's sphere smoothly, so that its points come to lie opposite the template's.

Two maps of similar shapes differ by more than a rotation. The surface itself does not move.
"""

from functools import cache, lru_cache

import numpy as np

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.harmonics import (
    Spharm,
    degrees_and_orders,
    harmonic_basis,
    rotation_generators,
)
from morphosphere.core.icosphere import icosphere
from morphosphere.surface.procrustes import best_rotations
from morphosphere.surface.spharm.scattered import evaluate_spharm

FIELD_DEGREE = 4
STIFFNESS = 0.03
_MATCH_DEGREE = 12
_STEPS = 4
_LEAST_AREA_RATIO = 0.25


def slid(shape: Spharm, template: Spharm) -> Spharm:
    """The shape at p + v(p), for the field v of degree 4 or less that minimises

        mean |shape - template|^2 + STIFFNESS * mean |grad v|^2

    with both shapes centred, of unit size and best rotated. The field is halved until no part of
    the sphere is squeezed to under a quarter of its area.
    """
    weights = _field_weights(shape, template)
    level = 4 if shape.degree <= 32 else 5
    sphere = icosphere(level)
    while True:
        moved = sphere.with_vertices(unit(sphere.vertices + _fields(level)[0] @ weights))
        outward = (moved.area_vectors * moved.corners()[0]).sum(axis=1)
        if (outward > _LEAST_AREA_RATIO * sphere.face_areas).all():
            break
        weights /= 2
    samples = evaluate_spharm(Spharm(shape.coefficients), moved.vertices)
    return Spharm(_analysis(level, shape.degree) @ samples, shape.bandwidth)


def _field_weights(shape: Spharm, template: Spharm) -> Floats:
    """By Gauss-Newton, on 642 points."""
    degree, points = min(shape.degree, _MATCH_DEGREE), icosphere(3).vertices
    fields, roughness = _fields(3)
    own, fixed = (series.weighted[: (degree + 1) ** 2] for series in (shape, template))
    target = _standardised(harmonic_basis(points, degree) @ fixed)[0]
    series = np.hstack([own, *(generator @ own for generator in rotation_generators(degree))])
    weights = np.zeros(len(roughness))
    for _ in range(_STEPS):
        moved = unit(points + fields @ weights)
        values = (harmonic_basis(moved, degree) @ series).reshape(-1, 4, 3)
        positions, size = _standardised(values[:, 0])
        # Moving by v is turning about p x v.
        axes = np.cross(moved[:, :, None], fields, axis=1)
        slopes = values[:, 1:].swapaxes(1, 2) @ axes / size
        slopes -= slopes.mean(axis=0)
        rigid = np.concatenate(
            [np.cross(positions[:, :, None], np.eye(3)[None], axis=1), positions[..., None]], 2
        )
        jacobian = np.concatenate([slopes, rigid], axis=2).reshape(3 * len(points), -1)
        left = (target @ best_rotations(positions, target) - positions).ravel()
        penalty = np.r_[STIFFNESS * len(points) * roughness, np.zeros(4)]
        pull = jacobian.T @ left - penalty * np.r_[weights, np.zeros(4)]
        weights += np.linalg.solve(jacobian.T @ jacobian + np.diag(penalty), pull)[:-4]
    return weights


def _standardised(points: Floats) -> tuple[Floats, float]:
    centred = points - points.mean(axis=0)
    size = float(np.sqrt((centred**2).sum() / len(points)))
    return centred / size, size


@cache
def _fields(level: int) -> tuple[Floats, Floats]:
    """Tangent fields (n, 3, k) of unit mean square, and the mean square of their gradients."""
    points, degrees = icosphere(level).vertices, degrees_and_orders(FIELD_DEGREE)[0][1:]
    basis = harmonic_basis(points, FIELD_DEGREE)
    eigenvalues = degrees * (degrees + 1.0)
    curls = np.stack(
        [basis @ g.toarray()[:, 1:] for g in rotation_generators(FIELD_DEGREE)], axis=1
    )
    curls *= np.sqrt(4 * np.pi / eigenvalues)
    gradients = np.cross(curls, points[:, :, None], axis=1)
    return np.concatenate([curls, gradients], axis=2), np.tile(eigenvalues - 1, 2)


@lru_cache(maxsize=1)
def _analysis(level: int, degree: int) -> Floats:
    basis = harmonic_basis(icosphere(level).vertices, degree)
    return np.asarray(np.linalg.solve(basis.T @ basis, basis.T))
