import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from morphosphere.segmentation.heads.fitting import similarity, smooth_field
from morphosphere.segmentation.heads.layout import HEAD, block_means, halved, places
from morphosphere.segmentation.heads.network import convolve
from morphosphere.segmentation.heads.shapes import blur_of, moments, pose_of
from morphosphere.segmentation.rasters import Grid, Raster, affine_of, moved


def test_convolution_is_scipys(rng):
    field, weights = rng.normal(size=(5, 4, 6, 3)), rng.normal(size=(3, 3, 3, 3, 2))
    expected = [
        sum(ndimage.correlate(field[..., c], weights[..., c, k], mode="constant") for c in range(3))
        for k in range(2)
    ]
    np.testing.assert_allclose(convolve(field, weights), np.stack(expected, -1), atol=1e-5)


def test_a_block_lies_at_the_mean_of_its_voxels():
    np.testing.assert_allclose(block_means(places(HEAD)), places(halved(HEAD)), atol=1e-4)


def test_the_head_view_is_its_own_mirror_image():
    np.testing.assert_allclose(places(HEAD)[::-1], places(HEAD) * (-1, 1, 1), atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_a_similarity_is_recovered_despite_points_without_weight(seed):
    rng = np.random.default_rng(seed)
    turn = Rotation.random(random_state=seed).as_matrix()
    true, points = affine_of(rng.uniform(0.5, 2) * turn, rng.normal(0, 50, 3)), rng.random((30, 3))
    targets, weights = moved(true, points), rng.random(30) * (np.arange(30) > 4)
    targets[:5] = 1000
    np.testing.assert_allclose(similarity(points, targets, weights), true, atol=1e-9)


def test_a_similarity_never_mirrors(rng):
    points = rng.normal(size=(20, 3)) * (1, 3, 5)
    assert np.linalg.det(similarity(points, points * (-1, 1, 1))) > 0


def test_shading_is_recovered_despite_lesions(rng):
    grid = Grid((30, 40, 20), affine_of(3 * np.eye(3), np.array([-40.0, 10, 200])))
    x, y, z = np.moveaxis(places(grid) - (5, 70, 230), -1, 0) / 60
    true = 700 * np.exp(0.3 * x - 0.2 * y * y + 0.1 * x * z)
    seen = true * np.where(rng.random(grid.shape) < 0.1, 0.5, 1)
    field = smooth_field(places(grid).reshape(-1, 3), seen.ravel())
    np.testing.assert_allclose(field.on(grid), true, rtol=0.02)


def test_a_pose_gives_the_usual_shape_an_ellipsoids_moments():
    grid, axes = Grid((50, 50, 50), np.eye(4)), np.array([8.0, 12, 16])
    inside = np.linalg.norm((places(grid) - (24, 25, 26)) / axes, axis=-1) < 1
    shares, usual = Raster(np.float32(inside), grid.affine), np.diag([3.0, 9, 4])
    np.testing.assert_allclose(np.diag(moments(shares)[1]), axes**2 / 5, rtol=0.02)
    pose = pose_of(shares, usual)
    np.testing.assert_allclose(pose[:3, 3], (24, 25, 26), atol=1e-6)
    np.testing.assert_allclose(np.diag(pose)[:3] ** 2 * np.diag(usual), axes**2 / 5, rtol=0.02)


@pytest.mark.parametrize("width", [0.7, 1.5])
def test_a_logistic_boundarys_blur_is_its_width(width):
    across = 1 / (1 + np.exp(-(np.arange(41) - 20.3) / width))
    assert blur_of(np.broadcast_to(across, (3, 3, 41))) == pytest.approx(width, rel=0.01)
