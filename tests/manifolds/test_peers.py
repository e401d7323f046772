"""SPD results equal pyriemann's, and rotations SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyriemann.geometry import distance, mean, median, tangentspace
from scipy.spatial.transform import Rotation, Slerp

from morphosphere import manifolds as m
from spaces import cloud, random_points


@pytest.mark.parametrize("size", [3, 6])
@pytest.mark.parametrize(("kind", "metric"), [(m.SPD, "riemann"), (m.LogEuclidean, "logeuclid")])
def test_spd_equals_pyriemann(kind, metric, size, rng):
    space = kind(size)
    points, (base, target) = random_points(space, rng, 30), random_points(space, rng, 2)
    vectors, weights = space.log(base, points), rng.random(30)
    full = {"C12": True} if metric == "riemann" else {}

    def peer(module, name):
        return getattr(module, f"{name}_{metric}")

    assert_allclose(vectors, peer(tangentspace, "log_map")(points, base, **full), atol=1e-10)
    assert_allclose(space.distance(base, points), peer(distance, "distance")(base, points))
    assert_allclose(
        space.inner(base, vectors, vectors[::-1]),
        peer(tangentspace, "innerproduct")(vectors, vectors[::-1], base),
    )
    assert_allclose(
        space.transport(base, target, vectors),
        peer(tangentspace, "transport")(vectors, base, target),
        atol=1e-9,
    )
    # pyriemann stops at a step of 1e-8.
    expected = peer(mean, "mean")(points, sample_weight=weights)
    assert_allclose(m.frechet_mean(space, points, weights).point, expected, atol=1e-7)


def test_spd_coordinates_and_median_equal_pyriemann(rng):
    space = m.SPD(3)
    points = random_points(space, rng, 30)
    assert_allclose(
        space.chart(points[0], points), tangentspace.tangent_space(points, points[0]), atol=1e-11
    )
    expected = median.median_riemann(points, tol=1e-10, maxiter=500)
    assert_allclose(m.frechet_median(space, points).point, expected, atol=1e-7)


@pytest.mark.parametrize("values", [(1, 1, 1), (2, 2, 1), (1, 1e-4, 1e-4), (1, 1 + 1e-9, 1e-6)])
@pytest.mark.parametrize("scale", [1e-12, 1e9])
def test_tensors_with_equal_or_far_eigenvalues(values, scale, rng):
    axes = Rotation.random(300, rng=rng).as_matrix()
    tensors = scale * axes * values @ axes.mT
    expected = axes * np.log(values) @ axes.mT
    # Forming the tensor rounds its least eigenvalue by 1e-16 of the largest.
    assert_allclose(
        m.SPD(3).log(scale * np.eye(3), tensors) / scale, expected, atol=1e-14 / min(values)
    )


def test_rotations_equal_scipy(rng):
    space, (first, second) = m.Rotations(3), (Rotation.random(500, rng=rng) for _ in range(2))
    relative = first.inv() * second
    charted = space.chart(first.as_matrix(), second.as_matrix())
    assert_allclose(charted, relative.as_rotvec(), atol=1e-13)
    assert_allclose(space.distance(first.as_matrix(), second.as_matrix()), relative.magnitude())
    between = Slerp([0, 1], Rotation.concatenate([first[0], second[0]]))(0.3).as_matrix()
    assert_allclose(space.unchart(first[0].as_matrix(), 0.3 * charted[0]), between, atol=1e-14)


def test_mean_of_close_rotations_equals_scipys_chordal_mean(rng):
    points, weights = cloud(m.Rotations(3), rng, 0.01, 40), rng.random(40)
    expected = Rotation.from_matrix(points).mean(weights).as_matrix()
    # The two means differ in the third order of the spread.
    assert_allclose(m.frechet_mean(m.Rotations(3), points, weights).point, expected, atol=1e-6)
