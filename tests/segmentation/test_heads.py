"""The built-in model on real heads. Of these, it learned from those in ``t1w`` only."""

import json

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from datasets import morphosphere
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.interfaces.engine.revisions import revision_of
from morphosphere.interfaces.nodes.gather_globals import gather_globals
from morphosphere.interfaces.nodes.global_values import global_values
from morphosphere.io import read_image, read_table, write_image
from morphosphere.segmentation.heads.layout import HEMISPHERE
from morphosphere.segmentation.rasters import affine_of
from morphosphere.studies import segment_head
from morphosphere.studies.segmentation.heads import built_in_model
from morphosphere.studies.segmentation.shipped import BUILT_IN_MODEL
from phantoms import overlap

LEFT, RIGHT = [10, 11, 12, 13, 17, 18], [49, 50, 51, 52, 53, 54]
TRACED = [60, 37, 58, 56, 48, 32, 59, 36, 57, 55, 47, 31]
# A new model changes the node's numbers, and so needs a new revision of it.
MODEL_OF_REVISION = {1: "284524f22db08d3f"}


def mean_dice(found, truth, numbers=LEFT + RIGHT):
    pairs = zip(LEFT + RIGHT, numbers, strict=True)
    return np.mean([overlap(found == own, truth == other) for own, other in pairs])


def at_2_mm(image):
    size = np.array(image.grid) // 2
    blocks = image.values[*(slice(2 * n) for n in size)].reshape(size[0], 2, size[1], 2, size[2], 2)
    return Volume(blocks.mean((1, 3, 5)), image.affine @ affine_of(2 * np.eye(3), np.full(3, 0.5)))


@pytest.fixture(scope="module")
def oldest(data):
    """The brain of a person of 90, its manual labels, and the model's result."""
    image = read_image(data / "miccai2012-t1w/1128_T1w.nii.gz")
    traced = read_image(data / "miccai2012/1128_glm.nii.gz").stored_as(image.grid, image.affine)
    return image, traced.values, segment_head(image)


def test_the_model_is_small_credited_and_of_this_revision():
    assert sum(path.stat().st_size for path in BUILT_IN_MODEL.iterdir()) < 10_000_000
    notice = (BUILT_IN_MODEL / "NOTICE.md").read_text()
    assert all(
        source in notice for source in ("ds002422", "ds002790", "SynthSeg", "Harvard-Oxford")
    )
    digest = json.loads((BUILT_IN_MODEL / "model.json").read_text())["SHA-256"]
    assert digest.startswith(MODEL_OF_REVISION[revision_of("segment").number])


def test_the_command_labels_a_whole_head_as_freesurfer_does(data, tmp_path):
    printed = morphosphere("segment", data / "t1w/aomic-0001_orig.mgz", "--out-dir", tmp_path)
    results = dict(line.split(": ", 1) for line in printed.splitlines())
    assert (results["flags"], results["skull_stripped"]) == ("none", "False")
    assert float(results["intracranial_mm3"]) == pytest.approx(1_560_839, rel=0.05)
    labels, aseg = (
        read_image(tmp_path / "dseg.nii.gz"),
        read_image(data / "t1w/aomic-0001_aseg.mgz"),
    )
    np.testing.assert_allclose(labels.affine, aseg.affine, atol=1e-4)
    assert mean_dice(labels.values, aseg.values) > 0.87
    lookup, maps = (
        read_table(tmp_path / "dseg.tsv", "index"),
        read_image(tmp_path / "probseg.nii.gz", channels=True),
    )
    assert dict(zip(lookup["index"], lookup["name"], strict=True))["53"] == "Right-Hippocampus"
    np.testing.assert_allclose(maps.values.sum(axis=-1), 1, atol=1e-5)
    likeliest = maps.with_values(np.array([0, *map(int, lookup["index"])])[maps.values.argmax(-1)])
    voxels = np.rint(labels.indices_of(likeliest.support().places())).astype(int)
    assert len(voxels) == np.count_nonzero(labels.values)
    assert (labels.values[*voxels.T] == likeliest.within(likeliest.support())).all()


def test_a_very_old_brain_matches_its_manual_labels(oldest):
    _, traced, found = oldest
    assert not found.failed
    assert mean_dice(found.labels.values, traced, TRACED) > 0.77


def test_storage_order_and_units_change_nothing(oldest):
    image, _, found = oldest
    flip = affine_of(np.diag([-1.0, 1, 1]), np.array([image.grid[0] - 1, 0, 0]))
    stored = Volume(image.values[::-1].T * 1024.0 - 5120, (image.affine @ flip)[:, [2, 1, 0, 3]])
    again = segment_head(stored)
    assert mean_dice(again.labels.values.T[::-1], found.labels.values) > 0.999


@pytest.mark.parametrize("outside", ["mean", "far below"])
def test_a_masks_constant_is_background_whatever_its_value(oldest, outside):
    image, _, found = oldest
    brain = image.values > 0
    scores = (image.values - image.values[brain].mean()) / image.values[brain].std()
    again = segment_head(image.with_values(np.where(brain, scores, -1024 * (outside != "mean"))))
    assert again.intracranial_mm3 == pytest.approx(found.intracranial_mm3, rel=0.02)
    assert mean_dice(again.labels.values, found.labels.values) > 0.97


def test_a_hole_in_the_hippocampus_fails_the_scan(oldest):
    image, traced, found = oldest
    holed = segment_head(image.with_values(np.where(traced == 48, np.nan, image.values)))
    assert "blank" in "".join(holed.flags)
    assert "blank" not in "".join(found.flags)
    assert (holed.failed, found.failed) == (True, False)


def test_a_label_map_or_a_mask_is_refused(oldest):
    image, traced, _ = oldest
    for values in (traced, traced > 0):
        with pytest.raises(InputError, match="a mask or a label map"):
            segment_head(image.with_values(values))


def test_left_is_the_worlds_left_in_a_mirrored_tilted_and_shaded_head(oldest):
    image, _, found = oldest
    turn = Rotation.from_euler("xz", (25, 15), degrees=True).as_matrix() @ np.diag([-1, 1, 1])
    shaded = image.values * np.exp(np.linspace(-0.6, 0.6, image.grid[1]))[:, None]
    again = segment_head(Volume(shaded, affine_of(turn, np.array([90.0, 0, -200])) @ image.affine))
    assert mean_dice(again.labels.values, found.labels.values, RIGHT + LEFT) > 0.95
    assert again.intracranial_mm3 == pytest.approx(found.intracranial_mm3, rel=0.02)


def test_a_coarse_head_that_lies_upside_down_is_found_and_flagged(oldest):
    image, traced, _ = oldest
    coarse = at_2_mm(image)
    found = segment_head(Volume(coarse.values, np.diag([-1, 1, -1, 1]) @ coarse.affine))
    assert not found.failed
    assert "left and right" in "".join(found.flags)
    nearest = traced[*(slice(0, 2 * size, 2) for size in coarse.grid)]
    assert mean_dice(found.labels.values, nearest, TRACED) > 0.75


def test_a_head_in_air_as_bright_as_tissue_is_found(data, rng):
    image, aseg = (read_image(data / f"t1w/aomic-0002_{name}.mgz") for name in ("orig", "aseg"))
    white = np.median(image.values[aseg.values == 2])
    air = (ndimage.uniform_filter(image.values, 3) < 0.15 * white) & (aseg.values == 0)
    noise = rng.uniform(0, 1.3 * white, image.grid)
    found = segment_head(image.with_values(np.where(air, noise, image.values.clip(0, 1.3 * white))))
    assert not found.failed
    assert mean_dice(found.labels.values, aseg.values) > 0.87


@pytest.mark.parametrize("stripped", [False, True])
def test_huge_ventricles_are_followed(data, stripped):
    image, aseg = (read_image(data / f"t1w/ds002422-02_{name}.mgz") for name in ("nu", "aseg"))
    if stripped:
        image = image.with_values(image.values * ndimage.maximum_filter(aseg.values > 0, 5))
    found = segment_head(image)
    labels, aseg = found.labels.values, aseg.values
    assert not found.failed
    assert overlap(np.isin(labels, (4, 43)), np.isin(aseg, (4, 43))) > 0.93
    assert mean_dice(labels, aseg) > 0.78


def test_the_prior_mends_a_lesion_that_the_network_leaves_out(oldest):
    image, traced, found = oldest
    grid, labeller = HEMISPHERE.posed(found.head.pose), built_in_model().labeller
    indices = image.indices_of(grid.positions(np.ones(grid.shape))).T.reshape(3, *grid.shape)
    view = ndimage.map_coordinates(np.float32(image.values), indices, order=1)
    view /= np.median(image.values[traced == 44])
    thalamus = ndimage.map_coordinates(traced, indices, order=0) == 59
    away = np.linalg.norm(np.indices(grid.shape).T - ndimage.center_of_mass(thalamus), axis=-1).T
    view[away < 4.5] = 0.2
    alone, mended = labeller.evidence(view)[2], labeller.label(view).probabilities[1]
    assert (alone[away < 4.5] > 0.5).mean() < 0.5
    assert (mended[away < 4.5] > 0.5).mean() > 0.8
    assert overlap(mended > 0.5, thalamus) > overlap(alone > 0.5, thalamus)


def test_a_t2_weighted_head_fails_with_its_reason(data, tmp_path):
    series = read_image(data / "dwi-rescans/straight.nii.gz", channels=True)
    scan = write_image(tmp_path / "b0.nii.gz", series.with_values(series.values[..., 0]))
    printed = morphosphere("segment", scan, "--strict", "--out-dir", tmp_path / "out", status=2)
    assert "it is not T1-weighted" in printed
    assert not (tmp_path / "out/dseg.nii.gz").exists()


@pytest.mark.parametrize("padded", [False, True])
def test_a_head_without_its_top_fails(oldest, padded):
    image = at_2_mm(oldest[0]).upright()
    top = np.flatnonzero(image.values.any(axis=(0, 1)))[-1] - 22
    values = image.values * (np.arange(image.grid[2]) < top) if padded else image.values[..., :top]
    found = segment_head(image.with_values(values))
    assert found.failed
    assert found.flags[0].startswith("cut off")


def test_a_head_that_lacks_a_little_has_labels_but_no_intracranial_volume(oldest):
    assert oldest[2].skull_stripped
    image = at_2_mm(oldest[0]).upright()
    top = np.flatnonzero(image.values.any(axis=(0, 1)))[-1] - 7
    found = segment_head(image.with_values(image.values[..., :top]))
    assert (found.failed, found.intracranial_mm3) == (False, None)
    assert "no intracranial volume" in "".join(found.flags)


def test_the_volumes_of_whole_and_stripped_heads_are_no_one_covariate(tmp_path):
    for name in ("whole", "stripped"):
        (folder := tmp_path / name).mkdir()
        global_values(intracranial=1.5e6, skull_stripped=name == "stripped", out_dir=folder)
    listing = tmp_path / "scans.tsv"
    listing.write_text("participant_id\tpath\n1\twhole/globals.tsv\n2\tstripped/globals.tsv\n")
    with pytest.raises(InputError, match=r"a whole head for 1; .* skull-stripped image for 2"):
        gather_globals(listing, names=["eTIV"], out_dir=tmp_path)


def test_a_prior_that_is_not_solved_fails_the_scan(oldest, monkeypatch):
    monkeypatch.setattr("morphosphere.segmentation.energy._MOST_STEPS", 1)
    found = segment_head(at_2_mm(oldest[0]))
    assert found.failed
    assert found.flags[0].startswith("unsolved")


def test_what_is_no_brain_fails(rng):
    ball = np.linalg.norm(np.indices((60, 60, 60)).T - 30, axis=-1) < 25
    values = ball * (1 + ndimage.gaussian_filter(rng.normal(0, 3, ball.shape), 1.5))
    assert segment_head(Volume(values, np.diag([3.0, 3, 3, 1]))).failed


@pytest.mark.parametrize(
    ("shape", "mm", "cause"),
    [((50, 50, 1), 1, "single slice"), ((50, 50, 50), 0.001, "voxel size")],
)
def test_slices_and_other_units_are_refused(rng, shape, mm, cause):
    with pytest.raises(InputError, match=cause):
        segment_head(Volume(rng.random(shape), np.diag([mm, mm, mm, 1])))
