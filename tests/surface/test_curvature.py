import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError, Mesh, harmonic_basis
from morphosphere.core.icosphere import icosphere
from morphosphere.io import read_map, read_sphere, read_surface
from morphosphere.surface import (
    area_dilatation,
    cotangent_laplacian,
    fit_spharm,
    local_laplacian,
    mesh_curvature,
    spharm_geometry,
    spharm_thickness,
)
from shapes import AXES, ellipsoid, ellipsoid_curvature, random_directions, torus, with_slivers

POINTS = np.vstack([[0, 0, 1], [0, 0, -1], [1e-9, 0, 1], random_directions(300)])


def _series(function, degree=4, bandwidth=0.0):
    points = icosphere(5).vertices
    return fit_spharm(function(points), points, degree=degree, bandwidth=bandwidth).series


@pytest.mark.parametrize("mirror", [1, -1])
def test_analytic_geometry_of_an_ellipsoid_poles_included(mirror):
    axes = AXES * [mirror, 1, 1]
    found = spharm_geometry(_series(lambda p: p * axes + 7), POINTS)
    mean, gaussian = ellipsoid_curvature(POINTS * axes)
    np.testing.assert_allclose(found.curvature.mean, mean, rtol=1e-7)
    np.testing.assert_allclose(found.curvature.gaussian, gaussian, rtol=1e-7)
    gradient = POINTS / axes
    sizes = np.linalg.norm(gradient, axis=1)
    np.testing.assert_allclose(found.normals, gradient / sizes[:, None], atol=1e-8)
    np.testing.assert_allclose(found.area_element, AXES.prod() * sizes, rtol=1e-8)
    a, b, c = AXES
    assert found.curvature.maximum[0] == pytest.approx(c / b**2)
    assert found.curvature.minimum[0] == pytest.approx(c / a**2)
    np.testing.assert_allclose(found.metric[0], np.diag([a**2, b**2]), atol=1e-6)


def test_single_precision_is_right_to_five_digits_also_where_both_curvatures_are_equal():
    found = spharm_geometry(_series(lambda p: p * AXES + 7), POINTS, single=True).curvature
    mean, gaussian = ellipsoid_curvature(POINTS * AXES)
    np.testing.assert_allclose([found.mean, found.gaussian], [mean, gaussian], rtol=1e-5)
    # Their difference is a root, which would turn an error of 1e-7 into 3e-4.
    ball = spharm_geometry(_series(lambda p: 50 * p), POINTS, single=True).curvature
    np.testing.assert_allclose([ball.maximum, ball.minimum], 1 / 50, rtol=1e-5)


def test_metric_is_in_the_south_east_frame():
    theta, phi = 0.9, 2.1
    point = [np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)]
    south = np.array([np.cos(theta) * np.cos(phi), np.cos(theta) * np.sin(phi), -np.sin(theta)])
    tangents = np.array([south, [-np.sin(phi), np.cos(phi), 0]]) * AXES
    metric = spharm_geometry(_series(lambda p: p * AXES), [point]).metric[0]
    np.testing.assert_allclose(metric, tangents @ tangents.T, rtol=1e-8)


def test_curvature_does_not_depend_on_the_parametrisation():
    def warped(points):
        moved = points + 0.2 * np.sin(2 * points[:, [1, 2, 0]])
        return AXES * moved / np.linalg.norm(moved, axis=1)[:, None]

    found = spharm_geometry(_series(warped, degree=40), POINTS).curvature
    mean, gaussian = ellipsoid_curvature(warped(POINTS))
    np.testing.assert_allclose(found.mean, mean, rtol=1e-3)
    np.testing.assert_allclose(found.gaussian, gaussian, rtol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_total_gaussian_curvature_is_4_pi(seed):
    bumps = 0.04 * np.random.default_rng(seed).normal(size=36)
    series = _series(lambda p: 20 * p * (1 + harmonic_basis(p, 5) @ bumps)[:, None], degree=6)
    grid = icosphere(5)
    found = spharm_geometry(series, grid.vertices)
    total = (found.curvature.gaussian * found.area_element) @ grid.vertex_areas
    assert total == pytest.approx(4 * np.pi, rel=2e-3)


def test_thickness_dilatation_and_bending_of_concentric_balls():
    white, pial = _series(lambda p: 20 * p), _series(lambda p: 22.5 * p)
    np.testing.assert_allclose(spharm_thickness(white, pial, POINTS, same_direction=True), 2.5)
    # Flat triangles lie up to 0.005 mm inside each ball.
    np.testing.assert_allclose(spharm_thickness(white, pial, POINTS), 2.5, atol=0.002)
    np.testing.assert_allclose(area_dilatation(pial, white, POINTS), (22.5 / 20) ** 2 - 1)
    np.testing.assert_allclose(spharm_geometry(white, POINTS).curvature.bending, 2 / 20**2)
    with pytest.raises(InputError, match="smoothed differently"):
        spharm_thickness(white, _series(lambda p: 22.5 * p, bandwidth=0.01), POINTS)


def test_thickness_is_not_lengthened_by_a_pial_surface_that_is_twisted_on_the_sphere():
    turn = np.array([[0.96, 0.28, 0], [-0.28, 0.96, 0], [0, 0, 1]])
    white, pial = _series(lambda p: 20 * p), _series(lambda p: 22.5 * p @ turn)
    np.testing.assert_allclose(spharm_thickness(white, pial, POINTS), 2.5, atol=0.005)
    aslant = np.linalg.norm(22.5 * POINTS @ turn - 20 * POINTS, axis=1)
    np.testing.assert_allclose(spharm_thickness(white, pial, POINTS, same_direction=True), aslant)


def test_mesh_curvature_is_within_1_percent_at_41k():
    mesh = ellipsoid(6)
    found, (mean, gaussian) = mesh_curvature(mesh), ellipsoid_curvature(mesh.vertices)
    np.testing.assert_allclose(found.mean, mean, rtol=0.01)
    np.testing.assert_allclose(found.gaussian, gaussian, rtol=0.01)


def test_mesh_curvature_of_a_torus_has_both_signs():
    mesh, mean, gaussian = torus(280, 146)
    found = mesh_curvature(mesh)
    np.testing.assert_allclose(found.mean, mean, rtol=0.01)
    np.testing.assert_allclose(found.gaussian, gaussian, atol=0.01 * np.abs(gaussian).max())


def test_mesh_curvature_ignores_pose_mirroring_and_winding(rng):
    mesh = ellipsoid(3)
    mesh = mesh.with_vertices(mesh.vertices + 0.3 * rng.normal(size=(642, 3)))
    moved = Rotation.random(rng=rng).apply(mesh.vertices * [-1, 1, 1]) + 50
    for copy in (mesh.with_vertices(moved), mesh.flipped()):
        np.testing.assert_allclose(mesh_curvature(copy).mean, mesh_curvature(mesh).mean, atol=1e-9)


def test_mesh_curvature_survives_slivers():
    mesh = with_slivers(Mesh(20 * icosphere(4).vertices, icosphere(4).faces))
    mean = mesh_curvature(mesh).mean
    assert np.isfinite(mean).all()
    assert np.median(mean) == pytest.approx(1 / 20, rel=0.01)


def test_both_curvatures_oppose_freesurfers_curv(data):
    surf = data / "freesurfer/sub-ecog/surf"
    white, points = read_surface(surf / "lh.white"), read_sphere(surf / "lh.sphere.reg").vertices
    analytic = spharm_geometry(fit_spharm(white.vertices, points, degree=78).series, points)
    for found in (mesh_curvature(white), analytic.curvature):
        assert np.corrcoef(found.mean, read_map(surf / "lh.curv"))[0, 1] < -0.75


@pytest.mark.parametrize("laplacian", [local_laplacian, cotangent_laplacian])
def test_laplacian_of_position_is_the_mean_curvature_normal(laplacian):
    mesh, mean, _ = torus()
    expected = -2 * mean[:, None] * mesh.vertex_normals
    np.testing.assert_allclose(laplacian(mesh) @ mesh.vertices, expected, atol=0.002)


@pytest.mark.parametrize("laplacian", [local_laplacian, cotangent_laplacian])
def test_harmonics_are_eigenfunctions_on_a_ball(laplacian):
    sphere = icosphere(5)
    harmonic = harmonic_basis(sphere.vertices, 3)[:, 13]
    found = laplacian(sphere.with_vertices(10 * sphere.vertices)) @ harmonic
    # The lumped mass is off at the twelve five-neighbour vertices, so compare in the mean square.
    assert np.linalg.norm(found + 0.12 * harmonic) < 0.01 * np.linalg.norm(0.12 * harmonic)
