"""Laws that hold on every Riemannian manifold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from morphosphere import manifolds as m
from morphosphere.core import InputError
from morphosphere.core.arrays import unit
from morphosphere.manifolds.jacobi import misfit
from spaces import every_space, random_points, random_steps


@every_space
def test_exp_undoes_log(space, rng):
    base, points = random_points(space, rng, 2, 200)
    logs = space.log(base, points)
    assert space.distance(space.exp(base, logs), points).max() < 1e-11
    assert_allclose(
        np.sqrt(space.inner(base, logs, logs)), space.distance(points, base), atol=1e-11
    )


@every_space
@pytest.mark.parametrize("length", [0, 1e-12, 1e-7, 0.2])
def test_log_undoes_exp_however_short(space, length, rng):
    base, steps = random_points(space, rng, 50), random_steps(space, rng, length, 50)
    # A few roundings of the point itself; an arccosine would be off by 1e-8.
    assert_allclose(space.chart(base, space.unchart(base, steps)), steps, atol=5e-14, rtol=1e-12)


@every_space
def test_tangents_are_velocities_with_orthonormal_coordinates(space, rng):
    base, steps = random_points(space, rng, 20), random_steps(space, rng, 1, 20)
    vectors = space.tangent(base, steps)
    velocity = (space.exp(base, 1e-5 * vectors) - space.exp(base, -1e-5 * vectors)) / 2e-5
    assert_allclose(velocity, vectors, atol=1e-7)
    assert_allclose(space.coordinates(base, vectors), steps, atol=1e-12)
    # Away from the base, short steps along a geodesic measure the same speed.
    near, far = (space.unchart(base, time * steps) for time in (0.3, 0.31))
    assert_allclose(space.distance(near, far), 0.01 * np.linalg.norm(steps, axis=1), rtol=1e-9)


@every_space
def test_triangle_inequality(space, rng):
    a, b, c = random_points(space, rng, 3, 300)
    assert (space.distance(a, c) <= space.distance(a, b) + space.distance(b, c) + 1e-12).all()


@every_space
def test_transport_keeps_inner_products_and_the_geodesics_velocity(space, rng):
    base, target = random_points(space, rng, 2, 10)
    vectors = space.tangent(base, random_steps(space, rng, 1, 2, 10))
    moved = space.transport(base, target, vectors)
    # Shape space integrates an equation; the others are exact.
    assert_allclose(space.inner(target, *moved), space.inner(base, *vectors), atol=1e-7)
    onwards = space.transport(base, target, space.log(base, target))
    assert_allclose(onwards, -space.log(target, base), atol=1e-7)


@every_space
def test_pole_ladder_agrees_with_transport(space, rng):
    base, target = random_points(space, rng, 2, 5)
    vectors = space.tangent(base, random_steps(space, rng, 0.2, 5))
    exact = space.transport(base, target, vectors)
    errors = [np.abs(m.pole_ladder(space, base, target, vectors, n) - exact).max() for n in (5, 20)]
    if space == m.KendallShapes(6, 3):
        assert errors[1] < min(errors[0] / 10, 1e-4)
    else:
        assert max(errors) < 1e-8


@every_space
def test_leading_axes_broadcast(space, rng):
    base, points = random_points(space, rng, 3, 1), random_points(space, rng, 4)
    vectors = space.log(base, points)
    assert vectors.shape == (3, 4, *space.shape)
    assert_allclose(vectors[2, 1], space.log(base[2, 0], points[1]), atol=1e-12)
    moved = space.transport(base[0, 0], points, vectors[0, 0])
    assert_allclose(moved[3], space.transport(base[0, 0], points[3], vectors[0, 0]), atol=1e-7)


@every_space
def test_volume_is_the_jacobian_of_exp_and_ricci_its_second_order(space, rng):
    base, step = random_points(space, rng), 0.4 * unit(random_steps(space, rng, 1))
    end, nudges = space.unchart(base, step), 1e-5 * np.eye(space.dimension)
    ahead, behind = (space.chart(end, space.unchart(base, step + n)) for n in (nudges, -nudges))
    jacobian = np.linalg.slogdet((ahead - behind) / 2e-5)[1]
    assert space.log_volume(base, step) == pytest.approx(jacobian, abs=1e-7)
    bend = -3e4 * space.log_volume(base, np.array([step, -step]) / 100).sum()
    assert bend == pytest.approx(step @ space.ricci(base) @ step, rel=1e-3, abs=1e-8)


@every_space
def test_misfit_gradients_are_those_of_the_distance(space, rng):
    base, velocity = random_points(space, rng), random_steps(space, rng, 0.4)
    point = space.unchart(base, random_steps(space, rng, 0.4))
    found = misfit(space, base, velocity, point, by_base=True)

    def cost(start, speed):
        return space.distance(space.unchart(start, speed), point) ** 2 / 2

    nudges = 1e-5 * np.array([1, -1])[:, None, None] * np.eye(space.dimension)
    moved = space.unchart(base, nudges)
    by_base = np.subtract(*cost(moved, space.carry(base, moved, velocity))) / 2e-5
    assert_allclose(
        found.by_velocity, np.subtract(*cost(base, velocity + nudges)) / 2e-5, atol=1e-7
    )
    assert_allclose(found.by_base, by_base, atol=1e-7)


@pytest.mark.parametrize("space", [m.Sphere(2), m.Sphere(40), m.Rotations(2), m.Rotations(3)])
@pytest.mark.parametrize("gap", [0, 1e-12, 1e-8, 1e-4])
def test_accuracy_at_the_cut_locus(space, gap, rng):
    base, steps = (
        random_points(space, rng, 50),
        (np.pi - gap) * unit(random_steps(space, rng, 1, 50)),
    )
    points = -base if isinstance(space, m.Sphere) and not gap else space.unchart(base, steps)
    assert_allclose(space.distance(base, points), np.pi - gap, atol=1e-14, rtol=0)
    assert_allclose(space.exp(base, space.log(base, points)), points, atol=1e-14)


def test_shape_ignores_pose_and_size_but_not_mirroring(rng):
    space, landmarks = m.KendallShapes(7, 3), rng.normal(size=(7, 3))
    moved = 3 * landmarks @ random_points(m.Rotations(3), rng) + [5, 6, 7]
    shape, same, mirrored = space.checked([landmarks, moved, landmarks * [-1, 1, 1]])
    assert space.distance(shape, same) < 1e-14
    assert space.distance(shape, mirrored) > 0.3


def test_triangles_form_a_sphere_of_radius_one_half():
    """An equilateral triangle and its mirror image are the poles; flat ones are the equator."""
    space, corners = m.KendallShapes(3, 2), np.array([[0, 0], [2, 0], [1, np.sqrt(3)]])
    pole, other, flat = space.checked([corners, corners * [1, -1], [[0, 0], [1, 0], [5, 0]]])
    assert space.distance(pole, other) == pytest.approx(np.pi / 2)
    assert space.distance(pole, flat) == pytest.approx(np.pi / 4)


@pytest.mark.parametrize(
    ("space", "wrong", "message"),
    [
        (m.Sphere(3), [2, 0, 0], "length 1"),
        (m.Sphere(3), [np.nan, 0, 0], "NaN"),
        (m.Rotations(3), np.diag([1, 1, -1]), "reflection"),
        (m.Rotations(3), 1.1 * np.eye(3), "scales"),
        (m.RigidMotions(2), [[1, 0, 0], [0, 1, 0], [4, 5, 1]], "transposed"),
        (m.SPD(3), np.diag([1, 1, 0]), "positive definite"),
        (m.SPD(2), [[1, 2], [2, 1]], "positive definite"),
        (m.LogEuclidean(2), [[1, 0.5], [0, 1]], "symmetric"),
        (m.KendallShapes(4, 3), np.outer(range(4), [1, 2, 3]), "one line"),
        (m.KendallShapes(4, 2), np.ones((4, 2)), "one place"),
    ],
)
def test_a_point_off_the_manifold_is_named(space, wrong, message, rng):
    points = random_points(space, rng, 5, 3, 4)
    points[3, 2, 1] = wrong
    with pytest.raises(InputError, match=f"index 3, 2, 1 .*{message}"):
        m.frechet_mean(space, points)


@every_space
def test_points_rounded_to_four_decimals_are_accepted(space, rng):
    points = random_points(space, rng, 20)
    tidy = space.checked(points.round(4))
    assert space.distance(tidy, points).max() < 2e-3
    assert space.distance(tidy, tidy).max() < 1e-13
