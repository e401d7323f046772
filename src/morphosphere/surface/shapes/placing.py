"""Lay shapes on a template that they had no part in making, as cross-validation needs."""

import math
from collections.abc import Sequence

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm
from morphosphere.surface.procrustes import best_rotations
from morphosphere.surface.shapes.matching import match
from morphosphere.surface.shapes.rotation import reparametrised
from morphosphere.surface.shapes.series import on_ellipsoid_axes
from morphosphere.surface.shapes.sliding import slid

_PROCRUSTES_ROUNDS = 3


def corresponding(shape: Spharm, template: Spharm) -> Spharm:
    """The same surface, with its sphere turned and slid to match a mean from ``align_shapes``."""
    shape = on_ellipsoid_axes(shape)
    turn = match(shape.weighted, template.weighted).turn
    return slid(Spharm(reparametrised(shape.coefficients, turn), shape.bandwidth), template)


def shape_vectors(
    shapes: Sequence[Spharm], training: Sequence[int] | None = None, *, keep_size: bool = True
) -> Floats:
    """Weighted coefficients (shapes, k, 3) of corresponding surfaces, centred and turned onto the
    mean of the ``training`` ones. Distances between them are root mean square distances in mm.
    """
    if len({(shape.degree, shape.bandwidth) for shape in shapes}) > 1:
        raise InputError("the shapes differ in degree or bandwidth. Fit them alike.")
    vectors = np.array([shape.weighted for shape in shapes]) / math.sqrt(4 * math.pi)
    vectors[:, 0] = 0
    chosen = list(range(len(shapes)) if training is None else training)
    if not keep_size:
        sizes = np.linalg.norm(vectors, axis=(1, 2), keepdims=True)
        vectors *= sizes[chosen].mean() / sizes
    for _ in range(_PROCRUSTES_ROUNDS):
        vectors = vectors @ best_rotations(vectors, vectors[chosen].mean(axis=0)).mT
    return vectors


def laid_on(points: Floats, target: Floats, parts: Integers) -> Floats:
    """Points (n, 3), with each part turned and shifted onto the target's by least squares."""
    laid = np.empty_like(target)
    for own in (parts == part for part in np.unique(parts)):
        centred, centre = points[own] - points[own].mean(axis=0), target[own].mean(axis=0)
        laid[own] = centred @ best_rotations(centred, target[own] - centre).T + centre
    return laid


def as_series(vector: Floats) -> Spharm:
    """The surface, or the displacement, that one of ``shape_vectors`` stands for."""
    return Spharm(vector * math.sqrt(4 * math.pi))
