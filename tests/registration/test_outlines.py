"""Registration of images whose outlines are not those of the same thing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from morphosphere.core import ConvergenceError, Volume
from morphosphere.io import read_image
from morphosphere.manifolds import RigidMotions
from morphosphere.registration import register_images, resample_image
from morphosphere.registration.interior.bodies import Outlined
from morphosphere.registration.interior.patches import PatchCorrelation
from morphosphere.registration.pyramid import prepared, pyramid


def head_and_brain(data, name, step=4):
    head, labels = (read_image(data / f"t1w/ds002422-{name}_{n}.mgz") for n in ("nu", "aseg"))
    values, share = (
        own.reshape((256 // step, step) * 3).mean(axis=(1, 3, 5))
        for own in (head.values, labels.values > 0)
    )
    head = Volume(values, head.affine @ np.diag([step, step, step, 1]))
    return head, head.with_values(values * ndimage.binary_fill_holes(share > 0.1))


def gap_mm(found, expected, brain):
    points = brain.points_at(np.argwhere(brain.values > 0))
    gaps = points @ (found - expected)[:3, :3].T + (found - expected)[:3, 3]
    return np.sqrt((gaps**2).sum(axis=1).mean())


@pytest.fixture(scope="module")
def person(data):
    return head_and_brain(data, "03")


@pytest.mark.parametrize("given", [False, True])
def test_a_head_is_not_shrunk_to_the_outline_of_its_own_brain(person, given):
    head, brain = person
    truth = RigidMotions(3).unchart(np.eye(4), np.array([0.9, -0.5, 0.4, 30, -20, 10]))
    moving = Volume(brain.values, truth @ brain.affine)
    found = register_images(head, moving, model="affine", start=truth if given else None)
    # An eighth of a voxel. The best match of the values errs by over 20 mm.
    assert gap_mm(found.matrix, truth, brain) < 0.5


def test_a_brain_without_the_detail_of_one_is_refused(person, rng):
    head, brain = person
    noise = brain.with_values((brain.values > 0) * rng.uniform(1, 2, brain.grid))
    with pytest.raises(ConvergenceError, match=r"detail within the images.*Strip the skull"):
        register_images(head, noise, model="affine", start=np.eye(4))


def test_a_mask_is_matched_by_its_outline(person):
    mask, truth = person[1].with_values(person[1].values > 0), np.diag([1.4, 1.4, 1.4, 1])
    found = register_images(mask, Volume(mask.values, truth @ mask.affine), model="affine")
    assert gap_mm(found.matrix, truth, mask) < 0.5


def test_a_mask_is_told_from_a_brain(person):
    brain = person[1]
    for image, is_mask in ((brain, False), (brain.with_values(7 * (brain.values > 0)), True)):
        full = prepared(image, "given")
        assert Outlined.of(pyramid(full, [4.0])[0], full).is_only_outline == is_mask


def test_the_white_matter_of_two_people_is_matched_by_its_outline(data):
    def white_matter(name):
        labels = read_image(data / f"miccai2012/{name}_glm.nii.gz")
        keys = labels.values[::2, ::2, ::2]
        return Volume(keys * np.isin(keys, [44, 45]), labels.affine @ np.diag([2, 2, 2, 1]))

    fixed, moving = white_matter(1000), white_matter(1005)
    found = register_images(fixed, moving, model="affine").matrix
    moved = resample_image(moving, fixed.grid, fixed.affine, found).values > 22
    # Its few thick places share some detail by chance, at a pose that has a Dice of 0.55.
    assert 2 * moved[fixed.values > 0].sum() / (moved.sum() + (fixed.values > 0).sum()) > 0.6


@pytest.mark.long
@pytest.mark.parametrize("order", [1, -1])
def test_a_head_meets_the_short_diffusion_scan_of_another(data, order):
    head, brain = head_and_brain(data, "07", step=2)
    scan = read_image(data / "dwi-rescans/straight.nii.gz", channels=True)
    b0 = Volume(scan.values[..., 0], scan.affine)
    found = register_images(*(head, b0)[::order], model="affine").matrix
    # Both are adults who lay on their backs. Outlines alone shrink one axis to 0.6.
    assert_allclose(np.linalg.svd(found[:3, :3], compute_uv=False), 1, atol=0.2)
    # Two people's brains leave an affine match uncertain by a few mm.
    expected = register_images(brain, b0, model="affine").matrix
    assert gap_mm(np.linalg.matrix_power(found, order), expected, brain) < 7


def test_patches_score_their_own_correlations_with_the_right_slopes(rng):
    fixed, noise, direction = rng.normal(size=(3, 40, 24))
    moving = rng.normal(size=(40, 1)) * fixed + noise + rng.normal(size=(40, 1))
    measure = PatchCorrelation(fixed.ravel(), np.arange(40).repeat(24))
    squares = np.diag(np.corrcoef(fixed, moving), 40) ** 2
    value, slopes = measure(moving.ravel())
    # The floor of the variances is 1e-4 of these.
    assert value == pytest.approx(-np.log(1 - 0.9 * squares).mean() / 2, rel=1e-3)
    ahead, behind = (measure((moving + step * direction).ravel())[0] for step in (1e-6, -1e-6))
    assert (ahead - behind) / 2e-6 == pytest.approx(slopes @ direction.ravel(), rel=1e-5)
