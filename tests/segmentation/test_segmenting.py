import nibabel as nib
import numpy as np
import pytest
from nilearn.datasets import load_mni152_template
from scipy.spatial.transform import Rotation
from scipy.stats import entropy

from morphosphere.core.errors import InputError
from morphosphere.core.sides import with_other_side
from morphosphere.core.volume import Volume
from morphosphere.io.images import read_image
from morphosphere.segmentation import LabelledScan, segment_image, train_model
from morphosphere.segmentation.alignment import without_outliers
from morphosphere.segmentation.both_sides import segment_both_sides
from morphosphere.segmentation.rasters import Grid, Raster, affine_of, moved, scan_of
from phantoms import LABELS, cohort, overlap, phantom, two_sides


def worst_dice(found, truth):
    return min(overlap(found.labels.values == n, truth.values == n) for n in LABELS)


def centred(linear, shape):
    return nib.affines.from_matvec(linear, [-14, 0, 0] - linear @ (np.array(shape) - 1) / 2)


def test_a_new_scan_gets_its_labels_and_valid_probabilities(trained):
    image, truth = phantom(50)
    found = segment_image(image, trained.model)
    assert worst_dice(found, truth) > 0.92
    assert found.flags == []
    chances = found.probabilities.values
    assert 0 <= chances.min() <= chances.max() <= 1
    np.testing.assert_allclose(chances.sum(axis=-1), 1, atol=1e-6)
    np.testing.assert_array_equal(np.array([0, *LABELS])[chances.argmax(-1)], found.labels.values)
    bits = -np.sum(chances * np.log2(np.maximum(chances, 1e-30)), axis=-1)
    np.testing.assert_allclose(found.uncertainty.values, bits, atol=1e-5)
    true_volumes = [np.sum(truth.values == n) for n in LABELS]
    np.testing.assert_allclose(
        [found.volumes, found.expected_volumes], [true_volumes] * 2, rtol=0.12
    )


@pytest.mark.parametrize("axes", ["LIA", "PSL"])
def test_storage_order_origin_and_units_change_nothing(trained, axes):
    image = phantom(51)[0]
    turn = nib.orientations.axcodes2ornt(axes)
    stored = nib.Nifti1Image(image.values * 8, image.affine).as_reoriented(turn)
    elsewhere = nib.affines.from_matvec(np.eye(3), [300, -70, 9]) @ stored.affine
    found = segment_image(Volume(stored.get_fdata(), elsewhere), trained.model).probabilities
    expected = segment_image(image, trained.model).probabilities.values
    np.testing.assert_array_equal(found.affine, elsewhere)
    np.testing.assert_allclose(found.values, nib.apply_orientation(expected, turn), atol=1e-3)


@pytest.mark.parametrize(
    ("linear", "shape"),
    [
        (np.diag([0.5, 0.6, 0.5]), (52, 58, 44)),
        (np.diag([1, 1, 1.5]), (26, 34, 15)),
        (Rotation.from_euler("xz", [40, 15], degrees=True).as_matrix(), (40, 44, 44)),
        (np.eye(3), (100, 120, 90)),
    ],
    ids=["fine", "thick", "oblique", "wide"],
)
def test_any_grid_gives_the_same_anatomy(trained, linear, shape):
    image, truth = phantom(52, shape, centred(linear, shape))
    found = segment_image(image, trained.model)
    assert worst_dice(found, truth) > 0.88
    true_volume = np.count_nonzero(truth.values) * abs(np.linalg.det(linear))
    assert found.volumes.sum() == pytest.approx(true_volume, rel=0.08)


def test_a_known_pose_is_recovered(trained):
    template = trained.model.terms.template
    linear = Rotation.from_euler("xyz", [25, -10, 12], degrees=True).as_matrix() * [1.1, 0.95, 1]
    pose = nib.affines.from_matvec(linear, [40, -30, 20])
    grid = scan_of(Volume(np.eye(70)[..., None] * np.ones(70), np.eye(4))).grid
    grid = grid.posed(nib.affines.from_matvec(np.eye(3), [0, -60, -10]))
    image = Raster(template.image, pose @ template.affine).on(grid, None)
    found = template.finder.find(Raster(image, grid.affine))
    points = template.grid.positions(template.neighbourhood)
    assert np.linalg.norm(moved(found.pose - pose, points), axis=1).mean() < 0.3


def test_a_limb_does_not_slide_along_its_length():
    """A change of girth could as well be explained by a place further along the taper."""

    def limb(girth):
        x, y, z = np.ogrid[-20:21, -20:21, -10:11]
        radius = np.hypot(x, 1.1 * y) * (1 + z / 120) / girth
        labels = (radius < 15) * np.where(x > 0, *LABELS)
        image = np.select([np.hypot(x - 3, y) < 3, radius < 15, radius < 18], [20.0, 100, 220])
        return Volume(image, np.eye(4)), Volume(labels, np.eye(4))

    scans = [LabelledScan(f"{g}", f"{g}", lambda g=g: limb(g)) for g in (0.94, 0.98, 1.02, 1.06)]
    model = train_model(scans, intensity="histogram", residual=False, folds=2).model
    image, truth = limb(0.95)
    assert worst_dice(segment_image(image, model), truth) > 0.92


def test_the_template_has_the_cohorts_mean_size_and_turn(trained):
    finder = trained.model.terms.template.finder
    poses = [finder.find(scan_of(scan.load()[0])).pose[:3, :3] for scan in cohort()]
    np.testing.assert_allclose(np.mean(poses, axis=0), np.eye(3), atol=0.02)


def test_the_other_side_is_found_by_mirroring_and_flagged_without(trained):
    image, truth = phantom(53)
    other = Volume(image.values, np.diag([-1, 1, 1, 1]) @ image.affine)
    found = segment_image(other, trained.model, mirror=True)
    assert worst_dice(found, truth) > 0.92
    assert found.names == ["Right head", "tail_R"]
    assert segment_image(other, trained.model).flags


def test_both_sides_of_a_head_are_found_with_numbers_and_names_of_their_own(trained):
    head, truth = two_sides(53, 54)
    found = segment_both_sides(head, trained.model)
    assert found.regions == {7: "Left head", 300: "tail_L", 1007: "Right head", 1300: "tail_R"}
    assert min(overlap(found.labels.values == n, truth == n) for n in found.regions) > 0.9
    chances = found.probabilities.values
    np.testing.assert_allclose(chances.sum(axis=-1), 1, atol=1e-6)
    np.testing.assert_array_equal(np.r_[0, found.numbers][chances.argmax(-1)], found.labels.values)
    np.testing.assert_allclose(
        found.uncertainty.values, entropy(chances, base=2, axis=-1), atol=1e-4
    )
    assert not found.failed
    assert segment_both_sides(phantom(53)[0], trained.model).failed


def test_a_model_of_both_sides_is_not_mirrored():
    assert with_other_side({1: "a", 2035: "lh b"}) == {
        1: "a",
        2035: "lh b",
        10001: "mirrored a",
        12035: "rh b",
    }
    with pytest.raises(InputError, match="finds Left-Caudate and Right-Caudate already"):
        with_other_side({11: "Left-Caudate", 50: "Right-Caudate"})


def test_unlike_scans_are_flagged_and_still_get_probabilities(trained, rng):
    image = phantom(54)[0]
    for values, complaint in [
        (rng.normal(size=image.grid), "badly aligned"),
        (-image.values, "badly aligned"),
        (image.values[:, :, :3], "badly aligned"),
        (image.values[:, 12:], "cut off"),
    ]:
        found = segment_image(Volume(values, image.affine), trained.model)
        assert complaint in " ".join(found.flags)
        np.testing.assert_allclose(found.probabilities.values.sum(axis=-1), 1, atol=1e-6)


def test_undefined_slices_through_the_regions_are_flagged(trained):
    image, truth = phantom(55)
    image.values[:, 16:18] = np.nan
    found = segment_image(image, trained.model)
    lost = np.count_nonzero(truth.values[:, 16:18]) / np.count_nonzero(truth.values)
    # The mean shape is not quite this scan's.
    assert found.measures["coverage"] == pytest.approx(1 - lost, abs=0.03)
    assert "cut off" in " ".join(found.flags)


def test_undefined_voxels_are_harmless_and_unusable_images_refused(trained):
    image, truth = phantom(55)
    image.values[0], image.values[3, 4, 5] = np.nan, np.inf
    assert worst_dice(segment_image(image, trained.model), truth) > 0.9
    for values, message in [
        (np.ones((9, 9, 9)), "every voxel"),
        (image.values[:3, :3, :3], "spans 3 x 3 x 3 mm"),
        (image.values[..., 9:10], "is 2D"),
    ]:
        with pytest.raises(InputError, match=message):
            segment_image(Volume(values, image.affine), trained.model)


@pytest.mark.parametrize(
    "options", [{"labels": [7]}, {"intensity": "histogram", "residual": False}]
)
def test_slices_with_one_region_and_with_the_sources_model(options):
    shape = (26, 34, 1)
    done = train_model(cohort(8, shape=shape), folds=2, samples=30_000, **options)
    image, truth = phantom(56, shape)
    found = segment_image(image, done.model).labels.values
    assert overlap(found == 7, truth.values == 7) > 0.88
    assert set(np.unique(found)) == {0, *options.get("labels", LABELS)}
    assert np.isinf(done.model.weights.residual) == ("residual" in options)


@pytest.mark.long
def test_a_model_of_crops_finds_the_hippocampus_in_a_real_brain(data):
    def scan(path):
        labels = read_image(path.parents[1] / "labels" / path.name)
        pair = read_image(path), Volume(labels.values.astype(int), labels.affine)
        return LabelledScan(path.name, path.name, lambda: pair)

    scans = [scan(path) for path in sorted(data.glob("hippocampus/images/*"))[::20]]
    model = train_model(scans, folds=2, samples=100_000).model
    mri = data / "freesurfer/sub-ecog/mri"
    found = segment_image(read_image(mri / "brain.mgz"), model)
    # FreeSurfer's protocol differs from that of the tracings, and takes in more.
    assert overlap(found.labels.values > 0, read_image(mri / "aseg.mgz").values == 17) > 0.7
    assert not found.failed
    # This brain is larger and pitched, and its sharp outline resembles the template too.
    mni = load_mni152_template(resolution=2)
    labels = segment_image(Volume(mni.get_fdata(), mni.affine), model).labels
    centre = moved(mni.affine, np.argwhere(labels.values).mean(axis=0))
    assert np.linalg.norm(centre - [-26, -21, -14]) < 6


@pytest.mark.parametrize("shape", [(7, 9), (5, 6, 4)])
def test_values_at_points_are_those_of_itks_resampling_up_to_the_edge(shape, rng):
    def affine():
        return affine_of(
            np.eye(len(shape)) + rng.normal(0, 0.1, (len(shape),) * 2), [0] * len(shape)
        )

    scan, pose = Raster(rng.normal(size=shape), affine()), affine()
    grid = Grid.around(1.4 * scan.grid.corners - 1, 0.43)
    expected = scan.on(grid.posed(pose)).ravel()
    assert 0.1 < np.isnan(expected).mean() < 0.9
    np.testing.assert_allclose(
        scan.at(grid.positions(np.ones(grid.shape)), pose), expected, atol=1e-9
    )


@pytest.mark.parametrize("count", [1, 2, 357])
def test_outliers_are_clipped_at_numpys_percentiles(count, rng):
    values = rng.standard_cauchy(count)
    np.testing.assert_allclose(
        without_outliers(values), values.clip(*np.percentile(values, [1, 99]))
    )
