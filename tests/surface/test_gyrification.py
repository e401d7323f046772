"""The outer hull, sulcal depth and local gyrification, on shapes where they are known."""

import numpy as np
import pytest
from scipy.integrate import simpson
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from morphosphere.core.errors import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import Mesh
from morphosphere.surface import local_gyrification, outer_hull
from morphosphere.surface.measures.distances import grid_distances, middlemost, nearest_distances
from shapes import cube, torus

RADIUS = 50.0


def revolved(radius_at, rings=960, around=64):
    """The surface r = radius_at(polar angle), with its poles last."""
    polar, turn = np.pi * (np.arange(rings) + 0.5) / rings, 2 * np.pi * np.arange(around) / around
    profile = radius_at(polar) * np.exp(1j * polar)
    circles = np.outer(profile.imag, np.exp(1j * turn)).ravel()
    vertices = np.column_stack([circles.real, circles.imag, np.repeat(profile.real, around)])
    poles = [[0, 0, radius_at(0.0)], [0, 0, -radius_at(np.pi)]]
    here = np.arange(rings * around).reshape(rings, around)
    ahead, north = np.roll(here, -1, axis=1), np.full(around, here.size)
    strips = (here[:-1], here[1:], ahead[1:]), (here[:-1], ahead[1:], ahead[:-1])
    caps = (north, here[0], ahead[0]), (north + 1, ahead[-1], here[-1])
    faces = [np.stack(corners, axis=-1).reshape(-1, 3) for corners in (*strips, *caps)]
    return Mesh(np.vstack([vertices, poles]), np.vstack(faces))


def grooved(depth, count=32):
    """Grooves 5 mm apart, between crowns so flat that the hull is the sphere through them."""
    return lambda polar: RADIUS - depth * np.sin(count * polar) ** 6


def area_over_sphere(radius_at):
    polar = np.linspace(0, np.pi, 100_001)
    radii = radius_at(polar)
    element = radii * np.sin(polar) * np.hypot(radii, np.gradient(radii, polar))
    return simpson(element, x=polar) / (2 * RADIUS**2)


@pytest.mark.parametrize("depth", [0.0, 2.0, 7.0])
def test_a_grooved_ball_has_the_ratio_of_its_area_to_the_spheres(depth):
    mesh = revolved(grooved(depth))
    hull = outer_hull(mesh)
    index = local_gyrification(mesh, hull)
    np.testing.assert_allclose(index, area_over_sphere(grooved(depth)), rtol=0.01)
    # The ball sinks up to a third of a millimetre into a groove.
    sunk = RADIUS - np.linalg.norm(mesh.vertices, axis=1)
    np.testing.assert_allclose(hull.depth, sunk, atol=0.4)


def test_the_index_is_local_and_ignores_pose_and_winding(rng):
    mesh = revolved(lambda polar: np.where(polar < np.pi / 2, grooved(7.0)(polar), RADIUS))
    turned = Rotation.random(random_state=rng).apply(mesh.vertices) * [-1, 1, 1] + 300
    index = local_gyrification(mesh.with_vertices(turned), radius=12.0)
    height = mesh.vertices[:, 2] / np.linalg.norm(mesh.vertices, axis=1)
    np.testing.assert_allclose(index[height < -0.5], 1, rtol=0.02)
    folded = np.average(index, weights=mesh.vertex_areas * ((height > 0.5) & (height < 0.8)))
    assert folded == pytest.approx(area_over_sphere(grooved(7.0)), rel=0.01)


def test_the_ball_sinks_into_a_hole_as_far_as_it_fits():
    """On a torus of radii 16 and 12, the ball's centre comes to rest on the axis."""
    mesh = torus(major=16.0, minor=12.0)[0]
    height = np.sqrt((12 + 6) ** 2 - 16**2)
    hull = outer_hull(mesh, ball=12.0)
    innermost = np.argmin(np.linalg.norm(mesh.vertices, axis=1))
    # The resting place is a sharp cusp, which is found to within one cell of the grid.
    assert hull.depth[innermost] == pytest.approx(np.hypot(height, 4) - 6, abs=1.2)
    assert outer_hull(mesh, ball=6.0).depth.max() < 0.6 / 4


def test_the_ball_does_not_fall_through_large_triangles():
    box = cube(1).with_vertices(30 * cube(1).vertices)
    assert outer_hull(box).surface.volume == pytest.approx(box.volume, rel=0.03)


def test_a_mouses_brain_gets_a_smaller_ball_and_impossible_sizes_are_refused():
    small = icosphere(4).with_vertices(4 * icosphere(4).vertices)
    assert outer_hull(small).ball == pytest.approx(4)
    np.testing.assert_allclose(local_gyrification(small), 1, rtol=0.01)
    with pytest.raises(InputError, match="too large for a ball of 15 mm"):
        outer_hull(small.with_vertices(200 * small.vertices))
    with pytest.raises(InputError, match="positive"):
        outer_hull(small, ball=np.nan)
    with pytest.raises(InputError, match="radius must be at least"):
        local_gyrification(small, radius=1.0)
    with pytest.raises(InputError, match="closed"):
        outer_hull(Mesh(small.vertices, small.faces[1:]))


def test_distances_equal_those_of_a_tree(rng):
    sites, points = rng.uniform(7, 20, (300, 3)), rng.uniform(-20, 40, (2000, 3))
    tree, nodes = KDTree(sites), np.moveaxis(np.indices((28, 29, 30)), 0, -1)
    found = nearest_distances(sites, points, 15.0)
    np.testing.assert_allclose(found, tree.query(points)[0], atol=1e-4)
    for reach in (2.5, 6.1, 7.0):
        found = grid_distances(sites, (28, 29, 30), reach)
        np.testing.assert_allclose(found, np.minimum(tree.query(nodes)[0], reach), atol=1e-4)


def test_rounding_does_not_choose_a_discs_centre_from_a_pair(rng):
    points, pairs = rng.normal(size=(200, 3)), np.arange(200) // 2
    assert middlemost(points, pairs).tolist() == list(range(0, 200, 2))
    line = np.outer([0, 9, 4, 5, 1, 2], np.ones(3))
    assert middlemost(line, np.array([0, 0, 0, 1, 1, 1])).tolist() == [2, 5]
