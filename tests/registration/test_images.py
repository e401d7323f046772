import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from dipy.reconst.dti import TensorModel
from nibabel.affines import apply_affine
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from morphosphere.core import ConvergenceError, InputError, Volume
from morphosphere.io import read_image
from morphosphere.manifolds import RigidMotions
from morphosphere.registration import register_images, resample_image
from morphosphere.registration.similarity import similarity


def error_mm(found, expected, image):
    """Root mean square, over the bright voxels."""
    points = apply_affine(image.affine, np.argwhere(image.values > image.values.mean()))
    return np.sqrt((apply_affine(found - expected, points) ** 2).sum(axis=1).mean())


def displaced(image, matrix, order=3):
    """The anatomy at x goes to matrix x, on the same grid. SciPy does the resampling."""
    to_source = np.linalg.inv(image.affine) @ np.linalg.inv(matrix) @ image.affine
    return Volume(ndimage.affine_transform(image.values, to_source, order=order), image.affine)


def motion(*coordinates):
    return RigidMotions(3).unchart(np.eye(4), np.array(coordinates, float))


@pytest.fixture(scope="module")
def brain(data):
    full = read_image(data / "freesurfer/sub-ecog/mri/brain.mgz")
    coarse = full.values[:255, :255, :255].reshape(85, 3, 85, 3, 85, 3).mean(axis=(1, 3, 5))
    return Volume(coarse, full.affine @ np.diag([3, 3, 3, 1]))


@pytest.mark.parametrize("metric", ["mi", "cr", "bcr"])
def test_a_known_motion_is_found_across_contrasts(metric, brain, rng):
    truth = motion(0.3, -0.2, 0.4, 8, -5, 3)
    moved = displaced(brain, truth).values
    other = np.sin(moved * 2.6 / np.percentile(moved, 99.5)) + rng.normal(0, 0.03, moved.shape)
    found = register_images(brain, Volume(other, brain.affine), metric=metric)
    assert found.converged
    # A tenth of a voxel.
    assert error_mm(found.matrix, truth, brain) < 0.3


def test_a_known_affine_is_found_and_resampling_undoes_it(brain):
    truth = motion(0.1, 0.2, -0.1, 3, 4, 5)
    truth[:3, :3] @= [[1.12, 0.05, 0], [0, 0.88, -0.06], [0.03, 0, 1.05]]
    moving = displaced(brain, truth)
    found = register_images(brain, moving, model="affine")
    assert error_mm(found.matrix, truth, brain) < 0.3
    back = resample_image(moving, brain.grid, brain.affine, found.matrix).values
    assert_allclose(back, displaced(moving, np.linalg.inv(found.matrix), 1).values, atol=1e-3)
    assert np.corrcoef(back.ravel(), brain.values.ravel())[0, 1] > 0.99


def test_only_the_bivariate_ratio_explains_an_image_of_edges(rng):
    """Ultrasound shows interfaces, so its value follows the gradient of an MR image."""
    values, edges = rng.random((2, 20_000))
    echo = (values + 2 * edges) / 3
    ratios = [1 - np.exp(-2 * similarity(name, values, edges)(echo)[0]) for name in ("cr", "bcr")]
    assert_allclose(ratios, [1 / 5, 1], atol=0.01)


def test_mutual_information_of_gaussians(rng):
    first, second = 0.5 + rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 200_000).T / 11
    # Binning blurs both values a little, which loses some of it.
    assert similarity("mi", first, first)(second)[0] == pytest.approx(-np.log(0.51) / 2, rel=0.05)


@pytest.mark.parametrize("metric", ["mi", "cr", "bcr"])
def test_derivatives_are_those_of_the_measure(metric, rng):
    values, edges, noise, direction = rng.uniform(0.1, 0.9, (4, 3000))
    measure, moving = similarity(metric, values, edges), (values + noise) / 2
    ahead, behind = (measure(moving + step * direction**2)[0] for step in (1e-6, -1e-6))
    assert (ahead - behind) / 2e-6 == pytest.approx(measure(moving)[1] @ direction**2, rel=1e-4)


def test_two_scans_of_one_head_meet_from_any_pose(data):
    maps = []
    for name in ("axial", "oblique"):
        scan = read_image(data / f"dwi/{name}.nii.gz", channels=True)
        bvals, bvecs = (np.loadtxt(data / f"dwi/{name}.{kind}") for kind in ("bval", "bvec"))
        mask = ndimage.binary_opening(scan.values.mean(3) > 2 * scan.values.mean())
        fit = TensorModel(gradient_table(bvals, bvecs=bvecs)).fit(scan.values, mask=mask)
        maps.append(Volume(fit.fa, scan.affine))
    fixed, moving = maps
    plain = register_images(fixed, moving, model="affine")
    # The head moved only a little between the scans.
    assert error_mm(plain.matrix, np.eye(4), fixed) < 5
    lost = motion(2, -1.5, 1, 300, -200, 90)
    found = register_images(fixed, Volume(moving.values, lost @ moving.affine), model="affine")
    assert error_mm(np.linalg.solve(lost, found.matrix), plain.matrix, fixed) < 0.1


def test_a_brain_is_not_laid_on_its_side_in_a_short_scan_of_another(data):
    """Blurred, these fit best when turned by 100 degrees and shrunk to a quarter."""
    labels = read_image(data / "t1w/ds002422-06_aseg.mgz").values
    head = read_image(data / "t1w/ds002422-06_norm.mgz")
    inside = ndimage.binary_fill_holes(ndimage.binary_dilation(labels[::2, ::2, ::2] > 0))
    brain = Volume(head.values[::2, ::2, ::2] * inside, head.affine @ np.diag([2, 2, 2, 1]))
    scan = read_image(data / "dwi-rescans/straight.nii.gz", channels=True)
    b0, weighted = scan.values[..., 0], scan.values[..., 1:].mean(axis=3)
    mask = ndimage.binary_opening(weighted > 0.45 * np.percentile(weighted, 95), iterations=2)
    short = Volume(b0 * ndimage.binary_fill_holes(mask), scan.affine)
    linear = register_images(brain, short, model="affine").matrix[:3, :3]
    # Both are adults who lay on their backs.
    assert_allclose(linear, np.eye(3), atol=0.25)


def test_a_far_turn_with_a_great_stretch_is_refused_unless_it_was_given(brain):
    def register(truth, **given):
        moving = Volume(brain.values, truth @ brain.affine)
        found = register_images(brain, moving, model="affine", **given)
        assert error_mm(found.matrix, truth, brain) < 0.3

    register(stretched := np.diag([1, 1.4, 0.75, 1]))
    turned = motion(0, 0, 1.2, 0, 0, 0) @ stretched
    with pytest.raises(ConvergenceError, match="unlikely to be right"):
        register(turned)
    register(turned, start=turned)


def test_storage_order_scale_and_threads_change_nothing(brain, monkeypatch):
    moving, results = displaced(brain, motion(0.1, 0, 0.1, 2, 0, 1), 1), []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(register_images(brain, moving).matrix)
    assert_array_equal(*results)
    reorder = np.array([[0, 0, 1, 0], [-1, 0, 0, 84], [0, 1, 0, 0], [0, 0, 0, 1]])
    stored = brain.stored_as(brain.grid, brain.affine @ reorder)
    with_nan = Volume(np.where(stored.values > 0, 1024 * stored.values, np.nan), stored.affine)
    assert error_mm(register_images(with_nan, moving).matrix, results[0], brain) < 1e-3


@pytest.mark.parametrize("model", ["rigid", "affine"])
def test_slices_are_registered_in_their_plane(model, data):
    image = read_image(data / "oasis-slices/0001_T1w.nii.gz")
    truth = motion(0, 2.5, 0, 6, 0, -4)
    to_source = (np.linalg.inv(image.affine) @ np.linalg.inv(truth) @ image.affine)[:, [0, 1, 3]]
    turned = ndimage.affine_transform(image.values[..., 0], to_source[:2])
    found = register_images(image, Volume(turned[..., None], image.affine), model=model)
    assert error_mm(found.matrix, truth, image) < 0.1


def test_images_that_cannot_be_registered_are_refused(brain):
    for values, message in [
        (np.ones((9, 9, 9)), "constant"),
        (brain.values[:, :, 40:41], "slice and the other a volume"),
        (np.ones((9, 1, 1)), "a slice or a volume"),
    ]:
        with pytest.raises(InputError, match=message):
            register_images(brain, Volume(values, np.eye(4)))
