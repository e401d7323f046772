"""Diffeomorphic registration, against a warp that is known by formula."""

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from nibabel.affines import apply_affine, from_matvec
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError, Volume
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.image_register import image_register
from morphosphere.io import read_image, read_transform, write_image
from morphosphere.registration import register_diffeomorphic
from morphosphere.registration.warping import lattice
from morphosphere.registration.warping.warp import closed_warp

GRID, AFFINE = (36, 40, 34), from_matvec(np.diag([-2.0, 2, 2]), [35, -39, -33])
TURN = from_matvec(Rotation.from_rotvec([4, -6, 9], degrees=True).as_matrix(), [3, -2, 1])
WAVES = np.random.default_rng(1).normal(0, 0.25, (3, 40))
SWELLING, WIDTH = 0.35, 12.0


def texture(points):
    return 3 + np.cos(points @ WAVES + np.arange(40)).sum(axis=-1) / 7


def swelling(points):
    return SWELLING * np.exp(-np.square(points).sum(axis=-1) / (2 * WIDTH**2))


def true_warp(points):
    return apply_affine(TURN, points * (1 + swelling(points))[..., None])


def true_jacobian(points):
    """The radial stretch, times the square of the one across it."""
    more = swelling(points)
    return (1 + more) ** 2 * (1 + more * (1 - np.square(points).sum(axis=-1) / WIDTH**2))


POINTS = apply_affine(AFFINE, np.moveaxis(np.indices(GRID), 0, -1))
INNER = np.linalg.norm(POINTS, axis=-1) < 24
FIXED, MOVING = Volume(texture(true_warp(POINTS)), AFFINE), Volume(texture(POINTS), AFFINE)


def errors(warp, points=POINTS[INNER]):
    return np.linalg.norm(warp(points) - true_warp(points), axis=1)


@pytest.mark.parametrize("contrast", ["same", "inverted and shaded"])
def test_a_known_swelling_is_recovered_with_its_jacobian_and_inverse(contrast):
    values = (
        MOVING.values if contrast == "same" else (7 - MOVING.values) * (1 + POINTS[..., 0] / 150)
    )
    warp = register_diffeomorphic(FIXED, MOVING.with_values(values), TURN).warp
    # The matrix alone is off by 1.9 mm on average, and a voxel has 2 mm.
    assert errors(warp).mean() < 0.3
    found = warp.jacobian(GRID, AFFINE).values[INNER]
    assert np.abs(np.log(found / true_jacobian(POINTS[INNER]))).mean() < 0.06
    assert_allclose(warp.inverse()(warp(POINTS[INNER])), POINTS[INNER], atol=0.1)
    assert warp.least_jacobian() > 0


SLICE = np.moveaxis(np.indices((1, 100, 100)), 0, -1) - [0, 49.5, 49.5]
RADII = np.linalg.norm(SLICE, axis=-1)
T1W, T2W = (0.25, 1, 0.6), (1, 0.35, 0.55)


def brain(wall, shades, folding):
    """CSF out to the wall, and then white matter and cortex, which a wall beyond 12 mm squeezes."""
    own = np.interp(RADII, [0, wall, 38, 99], [0, 12, 38, 99])
    waves = np.random.default_rng(0).normal(0, 0.35, (3, 30))
    folds = folding * np.cos(SLICE * (own / RADII)[..., None] @ waves + np.arange(30)).sum(axis=-1)
    tissue = np.select([own < 12, own + 5 * folds < 28, own + 7 * folds < 46], [0, 1, 2], 0)
    values = np.array(shades, float)[tissue] * (own < 46)
    return Volume(ndimage.gaussian_filter(values, 0.6) * (values > 0), np.eye(4))


@pytest.mark.parametrize(
    ("first", "second", "masked"),
    [(T1W, T1W, True), (T1W, T2W, True), (T1W, T2W, False), (T2W, T1W, False)],
)
def test_a_huge_ventricles_wall_is_not_taken_for_the_cortex(first, second, masked):
    """The wall lies where the other brain's white matter ends, an edge of the opposite sign."""
    images = brain(12, first, 0.25), brain(27, second, 0.25)
    warp = register_diffeomorphic(*images, np.eye(4), masked=masked).warp
    reached = warp(np.argwhere(np.abs(RADII - 12) < 0.5).astype(float)) - [0, 49.5, 49.5]
    # The walls are drawn on whole voxels. The wrong match is off by about 15 mm.
    assert np.abs(np.linalg.norm(reached, axis=1) - 27).mean() < 1


def test_two_edges_that_meet_by_chance_do_not_settle_the_contrast():
    """Only these two overlap, and both darken outwards, though the contrasts are opposite."""
    shells = [(np.searchsorted(r, RADII), s) for r, s in (((16, 26, 44), T1W), ((24, 36, 44), T2W))]
    images = (Volume(np.r_[shades, 0][tissue], np.eye(4)) for tissue, shades in shells)
    warp = register_diffeomorphic(*images, np.eye(4), masked=True).warp
    reached = warp(np.argwhere(np.abs(RADII - 16) < 0.5).astype(float)) - [0, 49.5, 49.5]
    assert np.abs(np.linalg.norm(reached, axis=1) - 24).mean() < 1


def test_binary_masks_are_matched_by_their_outlines():
    discs = (Volume((radius > RADII).astype(np.float32), np.eye(4)) for radius in (30, 34))
    warp = register_diffeomorphic(*discs, np.eye(4)).warp
    reached = warp(np.argwhere(np.abs(RADII - 30) < 0.5).astype(float)) - [0, 49.5, 49.5]
    assert np.abs(np.linalg.norm(reached, axis=1) - 34).mean() < 1


@pytest.mark.parametrize(("side", "shift"), [(22, 1), (48, 0)])
def test_opposite_contrasts_match_where_coarse_levels_cannot_tell(side, shift):
    """The small image has no such level, and the aligned one leaves them nothing to do."""
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(side,) * 3), 1.2)
    negative = 1 - ndimage.shift(noise, (shift, 0, 0), mode="nearest")
    found = register_diffeomorphic(
        Volume(1 + noise, np.eye(4)), Volume(negative, np.eye(4)), np.eye(4)
    )
    points = np.random.default_rng(1).uniform(0.3 * side, 0.7 * side, (100, 3))
    assert np.abs(found.warp(points) - points - [shift, 0, 0]).mean() < 0.1
    assert found.correlation > 0.9


def test_storage_order_and_threads_change_nothing(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    plain = register_diffeomorphic(FIXED, MOVING, TURN, spacing=4).warp
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(lattice, "_BLOCK_VOXELS", 2000)
    stored = (
        Volume(one.values.transpose(2, 0, 1), AFFINE[:, [2, 0, 1, 3]]) for one in (FIXED, MOVING)
    )
    assert_array_equal(register_diffeomorphic(*stored, TURN, spacing=4).warp.steps, plain.steps)


def test_a_hole_in_a_masked_image_draws_nothing_into_it():
    holed = MOVING.with_values(MOVING.values * (np.linalg.norm(POINTS - [14, 0, 0], axis=-1) > 7))
    assert errors(register_diffeomorphic(FIXED, holed, TURN, masked=True).warp).max() < 1.2


def test_a_slice_is_warped_in_its_plane():
    flat = from_matvec(np.diag([1.0, 1, 3]), [-30, -30, 0])
    points = apply_affine(flat, np.moveaxis(np.indices((61, 61, 1)), 0, -1))
    swollen = points * (1 + swelling(points))[..., None]
    images = (Volume(texture(2 * own), flat) for own in (swollen, points))
    reached = register_diffeomorphic(*images, np.eye(4)).warp(points)
    assert np.linalg.norm(reached - swollen, axis=-1)[8:-8, 8:-8].mean() < 0.25
    assert_allclose(reached[..., 2], 0, atol=1e-6)


def test_folds_are_opened_between_the_voxels_too(rng):
    rough = ndimage.gaussian_filter(rng.normal(size=(3, 14, 12, 13)), (0, 1.5, 1.5, 1.5))
    rough = (1.2 * rough / rough.std()).astype(np.float32)
    slopes = np.array([np.gradient(own) for own in rough]).T
    assert np.linalg.det(np.eye(3) + slopes).min() < 0
    warp, points = closed_warp(np.eye(4), np.eye(4), rough), rng.uniform(-9, 22, (40_000, 3))
    # Both ends of each difference lie in one cell.
    points = np.floor(points) + (points % 1).clip(0.02, 0.98)
    ends = warp(points + 0.01 * np.vstack([np.eye(3), -np.eye(3)])[:, None])
    volumes = np.linalg.det((ends[:3] - ends[3:]).swapaxes(0, 1) / 0.02)
    assert 0 < warp.least_jacobian() < volumes.min() + 1e-3
    assert_allclose(warp(far := np.array([[90.0, 5, 5], [5, -60, 5]])), far)


@pytest.mark.parametrize("sigma", [0.5, 1.5])
def test_the_blur_is_scipys_convolution(sigma, rng):
    expected = field = rng.standard_normal((2, 9, 3, 11), np.float32)
    side = lattice.gaussian_taps(sigma)
    for axis in (1, 2, 3):
        expected = ndimage.convolve1d(expected, np.r_[side[:0:-1], side], axis, mode="nearest")
    assert_allclose(lattice.blurred(field, sigma), expected, atol=1e-6)


def test_itk_reads_the_files_as_we_mean_them(tmp_path):
    """Both headers are oblique, so that a wrong axis or sign cannot cancel."""
    tilt = from_matvec(Rotation.from_rotvec([0.3, 0.2, -0.25]).as_matrix(), [5, 9, -7])
    paths = {
        name: write_image(tmp_path / f"{name}.nii", Volume(image.values, tilt @ AFFINE))
        for name, image in (("fixed", FIXED), ("moving", MOVING))
    }
    found = execute(image_register, model="diffeomorphic", out_dir=tmp_path / "out", **paths)
    field = sitk.DisplacementFieldTransform(sitk.ReadImage(found.warp, sitk.sitkVectorFloat64))
    whole = sitk.CompositeTransform([sitk.ReadTransform(found.transform), field])
    theirs = sitk.Resample(*map(sitk.ReadImage, (paths["moving"], paths["fixed"])), whole)
    ours = read_image(found.registered).values
    assert_allclose(sitk.GetArrayFromImage(theirs).T[INNER], ours[INNER], atol=2e-3)
    starts, ends = (apply_affine(tilt, p) for p in (POINTS[INNER], true_warp(POINTS[INNER])))
    forward = read_transform(found.warp, found.transform)
    backward = read_transform(found.inverse_transform, found.inverse_warp)
    assert np.linalg.norm(forward(starts) - ends, axis=1).mean() < 0.3
    assert np.linalg.norm(backward(ends) - starts, axis=1).mean() < 0.3
    ratios = read_image(found.jacobian).values[INNER] / true_jacobian(POINTS[INNER])
    assert (np.abs(np.log(ratios)).mean() < 0.06) & (found.least_jacobian > 0)


def test_impossible_requests_are_refused():
    with pytest.raises(InputError, match="spacing must be"):
        register_diffeomorphic(FIXED, MOVING, TURN, spacing=0.01)
    with pytest.raises(InputError, match="do not overlap"):
        register_diffeomorphic(FIXED, MOVING, from_matvec(np.eye(3), [900, 0, 0]), spacing=6)
