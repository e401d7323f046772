"""Radial thickness, the log Jacobian, and a pose that keeps a local change local."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError, harmonic_basis
from morphosphere.core.icosphere import icosphere
from morphosphere.surface import align_shapes, fit_spharm, log_jacobian, radial_thickness
from morphosphere.surface.shapes.maps import MeanSurface
from morphosphere.surface.shapes.posing import steady_poses

SPHERE = icosphere(4)
POINTS = SPHERE.vertices
AXES = np.array([8, 18, 5])


def series(vertices, degree=12):
    return fit_spharm(vertices, POINTS, degree=degree, bandwidth=0).series


def capsule(radius, length=20):
    """A cylinder along z with half a ball at each end."""
    quarter = np.pi * radius / 2
    along = np.arcsin(POINTS[:, 2].clip(-1, 1)) / (np.pi / 2) * (length / 2 + quarter)
    straight = along.clip(-length / 2, length / 2)
    tilt, around = (along - straight) / radius, np.arctan2(POINTS[:, 1], POINTS[:, 0])
    ring = radius * np.cos(tilt)
    return np.column_stack(
        [ring * np.cos(around), ring * np.sin(around), straight + radius * np.sin(tilt)]
    )


def test_a_ball_is_as_thick_as_its_radius():
    np.testing.assert_allclose(radial_thickness(SPHERE.with_vertices(7 * POINTS)), 7, atol=0.1)


@pytest.mark.parametrize("radius", [3, 5])
def test_a_capsule_is_as_thick_as_its_radius_everywhere(radius):
    thickness = radial_thickness(SPHERE.with_vertices(capsule(radius)))
    # The curve's ends are found to a 200th of the length.
    np.testing.assert_allclose(thickness, radius, atol=0.2)


def test_bending_a_capsule_leaves_its_thickness():
    x, y, z = (straight := capsule(3)).T
    bent = np.column_stack([(25 + x) * np.cos(z / 25), y, (25 + x) * np.sin(z / 25)])
    thickness = radial_thickness(SPHERE.with_vertices(bent), SPHERE.with_vertices(straight))
    np.testing.assert_allclose(thickness[np.abs(z) < 9], 3, atol=0.02)


def test_along_an_ellipsoid_thickness_is_the_distance_from_its_long_axis():
    vertices = POINTS * AXES
    middle = np.abs(vertices[:, 1]) < 10
    np.testing.assert_allclose(
        radial_thickness(SPHERE.with_vertices(vertices))[middle],
        np.hypot(vertices[:, 0], vertices[:, 2])[middle],
        atol=0.02,
    )


def test_the_log_jacobian_of_an_ellipsoid_over_the_unit_sphere():
    exact = np.log(AXES.prod() * np.linalg.norm(POINTS / AXES, axis=1))
    ellipsoid, ball = series(POINTS * AXES), series(POINTS)
    np.testing.assert_allclose(log_jacobian(ellipsoid, ball, POINTS), exact, atol=1e-5)
    maps = MeanSurface(ball, SPHERE).compare(ellipsoid)
    np.testing.assert_allclose(maps.log_jacobian, exact, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_neither_measure_knows_the_pose_and_both_know_the_scale(seed):
    rng = np.random.default_rng(seed)
    vertices = POINTS * AXES + harmonic_basis(POINTS, 3) @ rng.normal(0, 0.5, (16, 3))
    moved = 1.2 * Rotation.random(rng=rng).apply(vertices) + rng.normal(0, 30, 3)
    mean = MeanSurface(series(POINTS * AXES), SPHERE)
    before, after = mean.compare(series(vertices)), mean.compare(series(moved))
    np.testing.assert_allclose(after.radial_thickness, 1.2 * before.radial_thickness, atol=1e-4)
    np.testing.assert_allclose(after.log_jacobian - before.log_jacobian, np.log(1.44), atol=1e-4)


def test_a_reference_with_other_triangles_is_refused():
    with pytest.raises(InputError, match="2562 vertices"):
        radial_thickness(icosphere(2), SPHERE)


@pytest.mark.parametrize("site", [(0, 0, 5), (0, 18, 0), (5, -10, 2.5)])
def test_a_dent_is_not_taken_for_a_change_of_pose(site, rng):
    """Each shape enters with and without the dent, so the true difference far away is 0."""
    normals = POINTS / AXES / np.linalg.norm(POINTS / AXES, axis=1, keepdims=True)
    away = np.linalg.norm(POINTS * AXES - site, axis=1)
    dent = -1.5 * np.exp(-(away**2) / 18)[:, None] * normals
    own = POINTS * AXES + harmonic_basis(POINTS, 5) @ rng.normal(0, 0.1, (8, 36, 3))
    cohort = align_shapes([series(vertices) for vertices in [*own, *(own + dent)]], size="keep")
    mean = MeanSurface(cohort.mean, SPHERE)
    maps = np.array([mean.compare(member.aligned).displacement for member in cohort.members])
    effect = maps[8:].mean(axis=0) - maps[:8].mean(axis=0)
    # Least squares leaves over 0.1 mm.
    assert np.abs(effect[np.linalg.norm(mean.surface.vertices - site, axis=1) > 12]).max() < 0.05
    assert effect.min() < -1.3


def test_growth_in_proportion_moves_no_shape(rng):
    shape = series(POINTS * AXES + harmonic_basis(POINTS, 3)[:, 1:] @ rng.normal(0, 0.5, (15, 3)))
    turns, shifts = steady_poses(np.multiply.outer([0.9, 1, 1.1], shape.coefficients), 0)
    assert max(turns.magnitude().max(), np.abs(shifts).max()) < 1e-6
