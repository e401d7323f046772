import nibabel
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import Mesh
from morphosphere.io.fsaverage import fsaverage_surface
from morphosphere.surface.distortion import distortion
from morphosphere.surface.mapping.coarsening import coarsen, finest_level
from morphosphere.surface.mapping.relaxation import compliances
from morphosphere.surface.mapping.sphere_map import require_one_to_one, sphere_map
from morphosphere.surface.mapping.strain import rest_shapes, strain
from shapes import ellipsoid, random_sphere, torus, with_slivers


def assert_bijective(sphere):
    """Faces that are all positive as stored, and enclose less than the ball, cover it once."""
    stored = (100 * sphere.vertices).astype(np.float32).astype(float)
    volumes = np.linalg.det(stored[sphere.faces]) / 6
    assert volumes.min() > 0
    assert volumes.sum() < 4 / 3 * np.pi * 100**3
    np.testing.assert_allclose(np.linalg.norm(sphere.vertices, axis=1), 1, atol=1e-12)


def dumbbell():
    mask = np.zeros((50, 20, 20))
    mask[2:16, 3:17, 3:17] = mask[34:48, 3:17, 3:17] = mask[16:34, 10, 10] = 1
    return Mesh(*marching_cubes(mask, 0.5)[:2])


def ball_through_voxel_centres():
    """The level falls on grid values, so many vertices coincide."""
    distances = np.linalg.norm(np.indices((30, 30, 30)) - 15.0, axis=0)
    return Mesh(*marching_cubes(np.round(12 - distances), 0)[:2])


def bipyramid(sides=500):
    angles, ring = 2 * np.pi * np.arange(sides) / sides, np.arange(sides)
    vertices = np.vstack([np.c_[np.cos(angles), np.sin(angles), 0 * angles], [0, 0, 1], [0, 0, -1]])
    upper = np.c_[ring, np.roll(ring, -1), np.full(sides, sides)]
    return Mesh(vertices, np.vstack([upper, upper[:, ::-1] + [1, 0, 0]]))


AWKWARD = {
    "tetrahedron": lambda: random_sphere(4),
    "five vertices": lambda: random_sphere(5),
    "icosahedron": lambda: icosphere(0),
    "needle": lambda: ellipsoid(4, np.array([1000, 1, 1])),
    "flat": lambda: ellipsoid(4, np.array([1, 1, 0])),
    "slivers": lambda: with_slivers(ellipsoid(4), 0.3),
    "dumbbell": dumbbell,
    "coincident vertices": ball_through_voxel_centres,
    "high valence": bipyramid,
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_meshes_map_without_folds(name):
    assert_bijective(sphere_map(AWKWARD[name]()).sphere)


@pytest.mark.parametrize("seed", range(20))
def test_any_positions_on_any_triangulation_map_without_folds(seed):
    rng = np.random.default_rng(seed)
    mesh = random_sphere(rng.integers(4, 600), seed)
    assert_bijective(sphere_map(mesh.with_vertices(rng.normal(size=mesh.vertices.shape))).sphere)


def test_a_sphere_maps_to_itself_in_its_own_pose():
    sphere = random_sphere(3000)
    result = sphere_map(sphere.with_vertices(40 * sphere.vertices + [5, 6, 7]))
    assert result.converged
    np.testing.assert_array_equal(result.sphere.faces, sphere.faces)
    # Slivers are rounded and given some area, which moves vertices by a part of an edge (0.07).
    assert np.linalg.norm(result.sphere.vertices - sphere.vertices, axis=1).max() < 0.01


def test_a_large_area_weight_gives_the_equal_area_map():
    """On a spheroid it keeps the share of the area above each parallel (Archimedes)."""
    surface = ellipsoid(4, np.array([1.0, 1.0, 2.0]))
    heights = np.linspace(-1, 1, 2001)
    below = np.cumsum(np.sqrt(4 - 3 * heights**2))
    exact = np.interp(surface.vertices[:, 2] / 2, heights, 2 * below / below[-1] - 1)
    sphere = sphere_map(surface, area_weight=100).sphere
    # The conformal term still has a hundredth of the weight.
    np.testing.assert_allclose(sphere.vertices[:, 2], exact, atol=0.01)


@pytest.mark.parametrize("mirror", [1, -1])
def test_the_map_follows_pose_size_mirroring_and_numbering(rng, mirror):
    surface = fsaverage_surface("white", "L")
    matrix = mirror * Rotation.random(rng=rng).as_matrix()
    order = rng.permutation(surface.n_vertices)
    copy = Mesh(1e-3 * surface.vertices[order] @ matrix.T, np.argsort(order)[surface.faces])
    mapped = sphere_map(copy).sphere
    assert_bijective(mapped)
    expected = sphere_map(surface).sphere.vertices[order] @ matrix.T
    # Both stop near the same minimum; an edge is 0.038 long.
    assert np.linalg.norm(mapped.vertices - expected, axis=1).mean() < 0.004


def test_strain_of_a_stretched_triangle():
    """A small right triangle at the pole, with principal stretches 2 and 3."""
    flat, faces = np.array([[0, 0, 0], [1e-4, 0, 0], [0, 1e-4, 0]]), np.array([[0, 1, 2]], np.int32)
    rest = rest_shapes(Mesh(flat, faces), np.array([1e-8]), 5.0)
    energy, _ = strain(flat * [2, 3, 1] + [0, 0, 1], faces, rest)
    assert energy / 1e-8 == pytest.approx(2 / 3 + 3 / 2 + 5 * (6 + 1 / 6 - 2))
    assert strain(flat * [-2, 3, 1] + [0, 0, 1], faces, rest)[0] == np.inf


def test_derivatives_of_the_strain_match_finite_differences(rng):
    level, numbers = finest_level(ellipsoid(2))
    points = icosphere(2).vertices[np.argsort(numbers)]
    faces, rest = level.mesh.faces, rest_shapes(level.mesh, 8 * np.pi * level.shares, 3.0)
    step = np.zeros_like(points)
    step[7] = 1e-6 * np.cross(points[7], rng.normal(size=3))
    (high, ahead), (low, behind) = (strain(points + s, faces, rest) for s in (step, -step))
    assert (strain(points, faces, rest)[1] * step).sum() == pytest.approx((high - low) / 2, 1e-5)
    compliance = compliances(points, faces.ravel(), level.opposite, rest)[7]
    np.testing.assert_allclose(compliance @ (ahead - behind)[7] / 2, step[7], rtol=1e-5, atol=1e-12)


def test_simplifying_keeps_the_genus_and_the_area():
    coarse, _ = coarsen(finest_level(dumbbell())[0], 50)
    assert (coarse.mesh.n_vertices, len(coarse.mesh.faces)) == (50, 96)
    assert coarse.shares.sum() == pytest.approx(1)


def test_the_caudate_maps_with_little_change_of_area(data):
    labels = np.asarray(nibabel.load(data / "freesurfer/sub-ecog/mri/aseg.mgz").dataobj)
    surface = Mesh(*marching_cubes(gaussian_filter(1.0 * (labels == 11), 1.2), 0.5)[:2])
    sphere = sphere_map(surface).sphere
    assert_bijective(sphere)
    # What FreeSurfer's sphere has on a whole hemisphere, a far rounder shape.
    assert distortion(surface, sphere).area < 0.31


def test_unusable_surfaces_are_refused():
    with pytest.raises(InputError, match="1 handle"):
        sphere_map(torus(20, 10)[0])
    with pytest.raises(InputError, match="no area"):
        sphere_map(ellipsoid(1, np.zeros(3)))
    with pytest.raises(InputError, match="4 vertices"):
        sphere_map(Mesh(np.eye(3), np.array([[0, 1, 2], [2, 1, 0]])))
    with pytest.raises(InputError, match="area_weight"):
        sphere_map(icosphere(1), area_weight=0)


def test_a_double_cover_is_not_taken_for_one_to_one():
    mesh = bipyramid(21)
    doubled = np.vstack([mesh.vertices[2 * np.arange(21) % 21], mesh.vertices[21:]])
    with pytest.raises(ConvergenceError, match="2 times"):
        require_one_to_one(mesh.with_vertices(doubled))
