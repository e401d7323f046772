"""Runs of a head that is a sum of Gaussians, and so is known at every point and pose."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.io import read_image
from morphosphere.registration import average_runs


def head(points):
    rng = np.random.default_rng(0)
    centres, heights = rng.uniform(-15, 15, (120, 3)), rng.uniform(-1.5, 1.5, 120)
    squares = (
        (points**2).sum(axis=-1)[..., None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
    )
    outline = 1 / (1 + np.exp(np.linalg.norm(points / [17, 19, 15], axis=-1) * 20 - 20))
    return outline * (2 + np.exp(-squares / 8) @ heights)


def motion(share):
    """A share of one screw motion, so that opposite shares have the identity as their mean."""
    matrix, axis = np.eye(4), np.array([2, -1, 2]) / 3
    matrix[:3, :3] = Rotation.from_rotvec(0.1 * share * axis).as_matrix()
    matrix[:3, 3] = 1.7 * share * axis
    return matrix


def centres_of(volume):
    return volume.points_at(np.moveaxis(np.indices(volume.grid), 0, -1))


def run(share, size=(1, 1, 1)):
    affine = np.diag([*size, 1.0])
    affine[:3, 3] = -23
    empty = np.empty(np.int32(48 / np.array(size)))
    points = centres_of(Volume(empty, np.linalg.solve(motion(share), affine)))
    return Volume(np.float32(head(points)), affine)


def test_the_average_is_the_head_in_its_mean_pose_with_less_noise_and_no_blur():
    rng, noise = np.random.default_rng(1), 0.05
    runs = [run(share) for share in (-1, 1)]
    runs = [
        r.with_values(g * rng.normal(r.values, noise)) for r, g in zip(runs, (1, 9), strict=True)
    ]
    found = average_runs(runs)
    np.testing.assert_allclose(found.matrices, [motion(-1), motion(1)], atol=0.03)
    truth = head(centres_of(found.image))
    inside = np.linalg.norm(centres_of(found.image), axis=-1) < 11
    error = found.image.values[inside] / 5 - truth[inside]
    assert np.sqrt(np.mean(error**2)) < noise / np.sqrt(2)
    # Linear interpolation would flatten these Gaussians by 6%.
    assert abs(np.polyfit(truth[inside], error, 1)[0]) < 0.015


def test_neither_the_order_of_runs_nor_their_storage_changes_the_average():
    first, second, third = run(-1), run(0.3, (1, 1, 2)), run(1, (1.5, 1.5, 1.5))
    flip = np.array([[0, 0, -1, 47], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    turned = Volume(first.values[::-1].transpose(2, 1, 0), first.affine @ flip)
    one, other = (average_runs(r).image for r in ([first, second, third], [third, second, turned]))
    np.testing.assert_allclose(one.voxel_size, 1)
    np.testing.assert_allclose(other.affine, one.affine, atol=1e-6)
    np.testing.assert_allclose(other.values, one.values, atol=1e-4)


def test_where_one_run_ends_the_other_counts_in_full():
    short = run(0).cropped((slice(0, 48), slice(0, 48), slice(0, 32)))
    short.values[:18] = np.nan
    found = average_runs([run(0), short]).image
    assert np.abs(found.values - head(centres_of(found))).max() < 0.1


def test_a_rescan_is_accepted_and_another_person_refused(data):
    scans = (read_image(data / f"miccai2012-t1w/{n}_T1w.nii.gz") for n in (1003, 1023, 1004))
    first, again, other = (
        Volume(scan.values[::2, ::2, ::2], scan.affine @ np.diag([2, 2, 2, 1])) for scan in scans
    )
    assert average_runs([first, again]).correlation > 0.9
    with pytest.raises(InputError, match="first and other do not show the same head"):
        average_runs([first, other], ["first", "other"])


def test_a_blank_run_is_refused():
    with pytest.raises(InputError, match=r"run 2 cannot be moved onto run 1.* constant"):
        average_runs([run(0), Volume(np.zeros((9, 9, 9)), np.eye(4))])
