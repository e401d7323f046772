"""One of each manifold, and random points on it."""

import numpy as np
import pytest

from morphosphere import manifolds as m

SPACES = {
    "flat": m.Euclidean(3, unit=2.0),
    "circle": m.Sphere(2),
    "sphere": m.Sphere(3),
    "sphere12": m.Sphere(12),
    "so2": m.Rotations(2),
    "so3": m.Rotations(3),
    "se2": m.RigidMotions(2),
    "se3": m.RigidMotions(3, length=20.0),
    "spd2": m.SPD(2),
    "spd3": m.SPD(3),
    "spd4": m.SPD(4),
    "log3": m.LogEuclidean(3),
    "log4": m.LogEuclidean(4),
    "shapes2": m.KendallShapes(5, 2),
    "shapes3": m.KendallShapes(6, 3),
    "product": m.Product([m.Sphere(3), m.SPD(2), m.RigidMotions(2)]),
}
every_space = pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)


def random_points(space, rng, *batch):
    if isinstance(space, m.Product):
        return space.join([random_points(factor, rng, *batch) for factor in space.factors])
    arrays = rng.normal(size=(*batch, *space.shape))
    if isinstance(space, m.SPD | m.LogEuclidean):
        return arrays @ arrays.mT + 0.3 * np.eye(space.size)
    return space.nearest(arrays)


def random_steps(space, rng, length, *batch):
    """Coordinates whose root mean square length is ``length``."""
    return rng.normal(size=(*batch, space.dimension)) * length / np.sqrt(space.dimension)


def cloud(space, rng, spread, *batch):
    return space.unchart(
        random_points(space, rng, *batch[1:]), random_steps(space, rng, spread, *batch)
    )
