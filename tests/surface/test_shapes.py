import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError, Spharm, harmonic_basis
from morphosphere.core.icosphere import icosphere
from morphosphere.io import read_label_map
from morphosphere.surface import (
    align_shapes,
    evaluate_spharm,
    fit_shape,
    fit_spharm,
    mask_surface,
    power_spectrum,
    sphere_map,
)
from morphosphere.surface.shapes.maps import MeanSurface
from morphosphere.surface.shapes.rotation import reparametrised
from morphosphere.surface.shapes.series import enclosed_volume, mirrored, on_ellipsoid_axes
from shapes import AXES, random_directions

GRID = icosphere(3)


def series(function, degree=10):
    points = icosphere(4).vertices
    return fit_spharm(function(points), points, degree=degree, bandwidth=0).series


def twisted(seed, noise=0.15, axes=(6, 14, 4)):
    """A shape with no symmetry, and a little of its own."""
    own = noise * np.random.default_rng(seed).normal(size=(16, 3))

    def function(points):
        x, y, z = (points * axes).T
        body = np.column_stack([x + 0.03 * y**2, y, z * (1 + 0.03 * y) + 0.002 * y**3])
        return body + harmonic_basis(points, 3) @ own

    return series(function)


def scrambled(shape, rng, turn=None):
    """The same surface with its sphere turned at random, and moved in space by ``turn``."""
    coefficients = reparametrised(shape.coefficients, Rotation.random(rng=rng))
    return Spharm(coefficients if turn is None else turn.apply(coefficients), shape.bandwidth)


def points_of(shape):
    return evaluate_spharm(shape, GRID.vertices)


@pytest.mark.parametrize(
    "turn", [Rotation.identity(), Rotation.from_euler("y", np.pi), *Rotation.random(3, rng=0)]
)
def test_turning_coefficients_equals_turning_the_points(turn, rng):
    coefficients, points = rng.normal(size=(169, 2)), random_directions(30)
    turned = harmonic_basis(points, 12) @ reparametrised(coefficients, turn)
    np.testing.assert_allclose(
        turned, harmonic_basis(turn.apply(points), 12) @ coefficients, atol=1e-10
    )


@pytest.mark.parametrize("handedness", [1, -1])
def test_an_ellipsoid_gets_its_axes_volume_and_power(handedness, rng):
    shape = scrambled(
        series(lambda p: p * AXES * [handedness, 1, 1]), rng, Rotation.random(rng=rng)
    )
    on_axes = on_ellipsoid_axes(shape)
    np.testing.assert_allclose(
        np.linalg.norm(evaluate_spharm(on_axes, np.eye(3)), axis=1), AXES[::-1]
    )
    assert enclosed_volume(on_axes) == pytest.approx(4 / 3 * np.pi * AXES.prod(), rel=1e-4)
    np.testing.assert_allclose(power_spectrum(shape), [(AXES**2).sum() / 3] + [0] * 9, atol=1e-8)


def test_a_mirror_image_keeps_its_spectrum_and_stays_outward():
    shape = twisted(0)
    np.testing.assert_allclose(power_spectrum(mirrored(shape)), power_spectrum(shape), atol=1e-12)
    assert enclosed_volume(mirrored(shape)) == pytest.approx(enclosed_volume(shape))
    np.testing.assert_allclose(
        np.sort(points_of(mirrored(shape))[:, 0]), np.sort(-points_of(shape)[:, 0]), atol=1e-8
    )


def test_copies_in_any_pose_correspond(rng):
    shape, turns = twisted(0), Rotation.random(5, rng=rng)
    cohort = align_shapes([scrambled(shape, rng, turn) for turn in turns], size="keep")
    undone = [
        turn.inv().apply(points_of(m.in_place))
        for turn, m in zip(turns, cohort.members, strict=True)
    ]
    np.testing.assert_allclose(undone[1:], [undone[0]] * 4, atol=1e-3)
    assert max(member.distance for member in cohort.members) < 1e-3


def test_nearly_symmetric_shapes_are_settled_by_their_pose_and_say_so(rng):
    """An ellipsoid with two nearly equal axes fits in eight ways."""
    bumps = rng.normal(0, 0.1, (8, 16, 3))
    shapes = [
        scrambled(series(lambda p, b=b: p * [5, 12, 5.1] + harmonic_basis(p, 3) @ b), rng)
        for b in bumps
    ]
    members = align_shapes(shapes, size="keep").members
    assert all(member.margin < 2 for member in members)
    assert all(enclosed_volume(member.aligned) > 0 for member in members)
    ends = [evaluate_spharm(member.in_place, [[0, 0, 1]])[0, 1] for member in members]
    assert np.ptp(ends) < 2


def test_nothing_is_mirrored_by_accident_and_odd_shapes_are_flagged(rng):
    shapes = [scrambled(twisted(seed), rng) for seed in range(10)]
    odd = [
        mirrored(twisted(10)),
        twisted(11, noise=1.5),
        scrambled(twisted(12), rng, Rotation.from_euler("z", np.pi)),
    ]
    members = align_shapes(shapes + odd, size="keep").members
    assert not any(member.flags for member in members[:10])
    assert "its mirror image fits better" in members[10].flags
    assert enclosed_volume(members[10].aligned) == pytest.approx(enclosed_volume(odd[0]), rel=1e-2)
    assert "unlike the others" in members[11].flags
    assert members[12].flags == ("unusual pose",)


def test_the_order_of_the_shapes_changes_no_bit(rng):
    shapes = [scrambled(twisted(seed), rng) for seed in range(5)]
    forward, backward = (align_shapes(order, size="keep") for order in (shapes, shapes[::-1]))
    np.testing.assert_array_equal(forward.mean.coefficients, backward.mean.coefficients)
    np.testing.assert_array_equal(
        forward.members[0].aligned.coefficients, backward.members[4].aligned.coefficients
    )


def test_rounding_does_not_change_the_alignment_of_a_pair(rng):
    pair = [twisted(seed).coefficients for seed in range(2)]
    means = [
        align_shapes([Spharm(c * rng.normal(1, 1e-12, c.shape)) for c in pair], size="keep").mean
        for _ in range(8)
    ]
    assert np.ptp([mean.coefficients for mean in means], axis=0).max() < 1e-6


@pytest.mark.parametrize(("size", "radii"), [("keep", [9, 11]), ("remove", [10, 10])])
def test_size_is_kept_or_removed_and_outward_is_positive(size, radii):
    cohort = align_shapes([series(lambda p, r=r: r * p + r) for r in (9, 11)], size=size)
    mean = MeanSurface(cohort.mean, GRID)
    for member, radius in zip(cohort.members, radii, strict=True):
        maps = mean.compare(member.aligned)
        np.testing.assert_allclose(maps.displacement, radius - 10, atol=1e-4)
        np.testing.assert_allclose(maps.dilatation, (radius / 10) ** 2 - 1, atol=1e-4)
        np.testing.assert_allclose(maps.mean_curvature, 1 / radius, atol=1e-4)


def test_unlike_fits_are_refused():
    with pytest.raises(InputError, match="differ in degree"):
        align_shapes([twisted(0), series(lambda p: p, degree=4)], size="keep")


@pytest.mark.parametrize("case", ["001", "003", "004"])
def test_a_real_hippocampus_corresponds_with_its_revoxelised_copy(case, data, rng):
    def fitted(mask, affine):
        surface = mask_surface(mask, affine).mesh
        return fit_shape(surface, sphere_map(surface).sphere).series

    volume = read_label_map(data / f"hippocampus/labels/hippocampus_{case}.nii.gz")
    mask, turn, back = volume.labels > 0, Rotation.random(rng=rng), np.eye(4)
    back[:3, :3] = turn.as_matrix()
    back[:3, 3] = (volume.affine @ [*ndimage.center_of_mass(mask), 1])[:3] - turn.apply([35.3] * 3)
    to_voxels = np.linalg.inv(volume.affine) @ back
    copy = ndimage.affine_transform(1.0 * mask, to_voxels, output_shape=(70,) * 3, order=1) > 0.5
    original, moved = align_shapes(
        [fitted(mask, volume.affine), fitted(copy, np.eye(4))], size="keep"
    ).members
    gaps = turn.apply(points_of(moved.in_place)) + back[:3, 3] - points_of(original.in_place)
    assert np.linalg.norm(gaps, axis=1).mean() < 0.5
