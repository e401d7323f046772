"""Anatomy stays out of the maps and goes into the Jacobian; masks and atlases lie on any grid."""

import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.special import expit

from morphosphere.core import InputError, Volume
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf_align import odf_align
from morphosphere.interfaces.nodes.odf_regions import odf_regions
from morphosphere.interfaces.nodes.odf_register import odf_register
from morphosphere.io import read_image, read_table, read_transform, write_affine, write_image
from morphosphere.registration.warping.sharpness import as_sharp_as
from morphosphere.registration.warping.template import warp_to
from morphosphere.studies.diffusion.fields import IMAGE_KINDS, warped
from scans import values_of

GRID, AFFINE = (26, 26, 26), from_matvec(3 * np.eye(3), [-37.5] * 3)
POINTS = apply_affine(AFFINE, np.moveaxis(np.indices(GRID), 0, -1))
WAVES = np.random.default_rng(2).normal(0, 0.17, (3, 30))
SIZES = (0.9, 1.0, 1.1)


@pytest.mark.parametrize("stretch", [0.6, 1.0, 1.5])
@pytest.mark.parametrize("voxel", [2.0, 4.0])
def test_the_blur_in_the_template_is_the_same_for_heads_of_any_size(stretch, voxel):
    """Blurring x^2 adds the kernel's variance to it."""
    x = 2.0 * np.indices((81, 9, 9))[0] - 80.3
    image = Volume((1 + (x / stretch) ** 2)[..., None], from_matvec(2 * np.eye(3), [-80.3, -8, -8]))
    row = Volume(np.ones((21, 1, 1), bool), from_matvec(voxel * np.eye(3), [-10 * voxel, 0, 0]))
    values = warped(image, IMAGE_KINDS["scalar"], row, lambda p: stretch * p, 6, sharp=True)[1]
    assert values[10, 0] - 1 == pytest.approx(36 / (8 * np.log(2)), rel=1e-3)


def test_detail_that_only_a_larger_head_resolves_leaves_no_offset():
    """Its ripple has the period of the template's voxels, so every centre lies on a crest."""
    x = 2.0 * np.indices((81, 9, 9))[0] - 80
    affine = from_matvec(2 * np.eye(3), [-80, -8, -8])
    image = Volume(2 + np.cos(2 * np.pi * x / 5)[..., None], affine)
    row = Volume(np.ones((21, 1, 1), bool), from_matvec(2 * np.eye(3), [-20, 0, 0]))
    values = warped(image, IMAGE_KINDS["scalar"], row, lambda p: p * [2.5, 1, 1], 5, sharp=True)[1]
    assert values.mean() == pytest.approx(2, abs=0.05)


def ramp(points):
    """An FA that rises from left to right, within a ball."""
    return (0.3 + points[..., 0] / 125) * (np.linalg.norm(points, axis=-1) < 33)


@pytest.fixture
def sized(tmp_path):
    """Heads of three sizes with the same tissue, and their transforms to MNI305."""
    rows = ["path\ttransform"]
    for n, size in enumerate(SIZES):
        image = write_image(tmp_path / f"sub-{n}_fa.nii", Volume(ramp(POINTS / size), AFFINE))
        way = tmp_path / f"sub-{n}_from-T1w_to-MNI305_mode-image_xfm.txt"
        rows.append(f"{image.name}\t{write_affine(way, np.diag([size] * 3 + [1])).name}")
    (table := tmp_path / "table.tsv").write_text("\n".join(rows))
    return table


def marked(path):
    image = read_image(path)
    return image.support().places()


def test_white_matter_is_tested_unless_a_mask_says_otherwise(sized, tmp_path):
    white = marked(execute(odf_align, table=sized, kind="scalar", out_dir=tmp_path / "a").mask)
    # The ramp reaches 0.2 at x = -12.5.
    assert white[:, 0].min() == -12
    whole = execute(odf_align, table=sized, kind="scalar", min_fa=0, out_dir=tmp_path / "b")
    assert marked(whole.mask)[:, 0].min() <= -30
    box = Volume(np.ones((10, 7, 7), bool), from_matvec(np.diag([-1.0, 1, 1]), [-14, -3, -3]))
    given = {"table": sized, "kind": "scalar", "mask": write_image(tmp_path / "box.nii", box)}
    own = marked(execute(odf_align, out_dir=tmp_path / "c", **given).mask)
    assert_allclose([own.min(axis=0), own.max(axis=0)], [[-21, -3, -3], [-15, 3, 3]])
    given["mask"] = write_image(tmp_path / "space-MNIColin27_mask.nii", box)
    with pytest.raises(InputError, match=r"lies in MNIColin27.* compared in MNI305"):
        execute(odf_align, out_dir=tmp_path / "d", **given)


def test_the_jacobian_measure_is_the_logarithm_of_the_volume(sized, tmp_path):
    found = execute(odf_align, table=sized, kind="jacobian", out_dir=tmp_path / "out")
    for name, size in zip(read_table(found.scores, "path")["path"], SIZES, strict=True):
        values = values_of(found.scores.with_name(name))
        assert_allclose(values[np.isfinite(values)], 3 * np.log(size), atol=1e-5)


@pytest.mark.parametrize("step", [1.0, -2.0, 8.0])
def test_a_regions_mean_does_not_depend_on_the_atlass_grid(step, sized, tmp_path):
    """Cubes of 16 mm lie about x = -8 and 8, and a third lies mostly outside the head."""
    first = [-16 + step / 2 if step > 0 else 48 + step / 2, *[abs(step) / 2 - 8] * 2]
    grid = tuple(np.array([64, 16, 16]) // int(abs(step)))
    affine = from_matvec(np.diag([step, abs(step), abs(step)]), first)
    x = apply_affine(affine, np.moveaxis(np.indices(grid), 0, -1))[..., 0]
    labels = np.select([x < 0, x < 16, x > 32], [5, 7, 9]).astype(np.int16)
    (names := tmp_path / "names.tsv").write_text("index\tname\n5\tleft\n7\tright\n")
    atlas = write_image(tmp_path / "atlas.nii", Volume(labels, affine))
    found = execute(odf_regions, table=sized, atlas=atlas, lookup=names, out_dir=tmp_path / "out")
    means = read_table(found.means, "participant_id")
    assert (means["participant_id"], means["mean_9"]) == (list("012"), [None] * 3)
    for name, centre in (("left", -8), ("right", 8)):
        assert_allclose(np.array(means[f"mean_{name}"], float), 0.3 + centre / 125, atol=1e-4)


def test_a_scan_that_lacks_a_regions_dark_end_does_not_seem_brighter(sized, tmp_path):
    """Its plain mean would be higher by 1.5 mm of the ramp, or 0.012."""
    image = read_image(path := tmp_path / "sub-1_fa.nii")
    write_image(path, image.with_values(image.values * (POINTS[..., 0] > -9)))
    box = Volume((np.abs(POINTS) < 12).all(axis=-1), AFFINE)
    atlas = write_image(tmp_path / "atlas.nii", box)
    found = execute(odf_regions, table=sized, atlas=atlas, out_dir=tmp_path / "out")
    assert read_table(found.scans.with_name("scan-0002_regions.tsv"), "name")["coverage"] == [
        "0.875"
    ]
    means = np.array(read_table(found.means, "participant_id")["mean_1"], float)
    assert_allclose(means, 0.3, atol=1e-3)


@pytest.mark.parametrize("outside", ["zeros", "NaN", "guide"])
def test_measured_zeros_count_in_a_regions_mean(outside, rng, tmp_path):
    """A density that is cut at zero, which half of the voxels reach."""
    radii, rows, expected = np.linalg.norm(POINTS, axis=-1), ["path\tguide"], []
    guide = write_image(tmp_path / "fa.nii", Volume(ramp(POINTS), AFFINE)).name
    for n in range(2):
        values = rng.normal(0, 1, GRID).clip(min=0)
        if outside == "zeros":
            values[radii > 24] += 0.01
        values[radii >= 33] = np.nan if outside == "NaN" else 0
        expected.append(values[radii < 20].mean())
        image = write_image(tmp_path / f"sub-{n}.nii", Volume(values, AFFINE))
        rows.append(f"{image.name}\t{guide if outside == 'guide' else 'n/a'}")
    (table := tmp_path / "table.tsv").write_text("\n".join(rows))
    atlas = write_image(tmp_path / "atlas.nii", Volume(radii < 20, AFFINE))
    found = execute(odf_regions, table=table, atlas=atlas, aligned=True, out_dir=tmp_path / "out")
    means = np.array(read_table(found.means, "participant_id")["mean_1"], float)
    assert_allclose(means, expected, rtol=1e-4)


def test_scalar_maps_may_have_different_grids(tmp_path):
    for n in range(2):
        write_image(tmp_path / f"sub-{n}.nii", Volume(ramp(POINTS)[: GRID[0] - n], AFFINE))
    (table := tmp_path / "table.tsv").write_text("path\nsub-0.nii\nsub-1.nii")
    found = execute(odf_align, table=table, kind="scalar", aligned=True, out_dir=tmp_path / "out")
    assert found.least_correlation > 0.99


def test_lesions_of_any_size_are_in_one_unit_and_are_no_tensors(tmp_path):
    radii, rows, expected = np.linalg.norm(POINTS, axis=-1), ["path\tguide"], []
    write_image(tmp_path / "fa.nii", Volume(ramp(POINTS), AFFINE))
    for n, radius in enumerate((0, 4, 12, 25)):
        write_image(tmp_path / f"sub-{n}.nii", Volume(np.float32(radii < radius), AFFINE))
        rows.append(f"sub-{n}.nii\tfa.nii")
        expected.append((radii < radius).sum() / (radii < 27).sum())
    (table := tmp_path / "table.tsv").write_text("\n".join(rows))
    atlas = write_image(tmp_path / "atlas.nii", Volume(radii < 27, AFFINE))
    given = {"table": table, "aligned": True}
    found = execute(odf_regions, atlas=atlas, out_dir=tmp_path / "a", **given)
    means = np.array(read_table(found.means, "participant_id")["mean_1"], float)
    assert_allclose(means, expected, atol=1e-4)
    assert execute(odf_align, kind="scalar", out_dir=tmp_path / "b", **given).left_out is None
    with pytest.raises(InputError, match="a tensor has"):
        execute(odf_align, kind="tensor", out_dir=tmp_path / "c", **given)


def head(points):
    """Textured tissue about a ventricle of radius 8 mm."""
    radii = np.linalg.norm(points, axis=-1)
    tissue = 0.45 + np.cos(points @ WAVES + np.arange(30)).sum(axis=-1) / 40
    return (0.05 + tissue * expit((radii - 8) / 1.5)) * (radii < 34)


def drawn_in(points, amount):
    """Where tissue came from, if the centre has swollen."""
    return points * (1 - amount * np.exp(-np.square(points).sum(axis=-1) / 288))[..., None]


def test_our_warps_match_a_larger_ventricle_and_carry_an_atlas(tmp_path):
    amounts, rows = (0, 0.25, 0, 0.25), ["path"]
    for n, amount in enumerate(amounts):
        image = Volume(head(drawn_in(POINTS + np.array([n, -n, 0]), amount)), AFFINE)
        rows.append(write_image(tmp_path / f"sub-{n}_fa.nii", image).name)
    (table := tmp_path / "table.tsv").write_text("\n".join(rows))
    # The atlas is of the unswollen head, and lies elsewhere.
    elsewhere = from_matvec(np.eye(3), [40, -25, 10]) @ AFFINE
    radii = np.linalg.norm(POINTS, axis=-1)
    labels = np.select([radii < 7, radii < 12], [1, 2]).astype(np.int16)
    atlas = write_image(tmp_path / "space-MNI305_dseg.nii", Volume(labels, elsewhere))
    image = write_image(tmp_path / "atlas_fa.nii", Volume(head(POINTS), elsewhere))
    found = execute(
        odf_regions, table=table, atlas=atlas, atlas_image=image, out_dir=tmp_path / "out"
    )
    assert found.aligned_by.startswith("diffeomorphic")
    # Left unwarped, the shell around the larger ventricles would lose a third of its FA.
    means = np.array(read_table(found.means, "participant_id")["mean_2"], float)
    assert_allclose(means, head(POINTS)[labels == 2].mean(), rtol=0.04)
    files, ventricle = read_table(found.members, "name"), values_of(found.labels) == 1
    places = read_image(found.labels).with_values(ventricle).places()
    origins, volumes = [], []
    for n, amount in enumerate(amounts):
        warp, matrix, ratios = (
            found.members.with_name(files[k][n]) for k in ("warp", "xfm", "jacobian")
        )
        origins.append(
            drawn_in(read_transform(warp, matrix)(places) + np.array([n, -n, 0]), amount)
        )
        volumes.append(values_of(ratios)[ventricle].mean())
    assert np.linalg.norm(origins[1] - origins[0], axis=1).mean() < 0.5
    swollen = (np.linalg.norm(drawn_in(POINTS / 3, 0.25), axis=-1) < 7).sum() / (radii < 21).sum()
    assert volumes[1] / volumes[0] == pytest.approx(swollen, rel=0.2)


def test_a_stored_registration_gives_the_same_scores_and_knows_its_images(tmp_path):
    names = [f"sub-{n}_fa.nii" for n in range(3)]
    for n, name in enumerate(names):
        write_image(tmp_path / name, Volume(head(drawn_in(POINTS + 2 * n, 0.1 * n)), AFFINE))
    (table := tmp_path / "table.tsv").write_text("\n".join(["path", *names]))
    stored = execute(odf_register, table=table, out_dir=tmp_path / "ways").transforms
    given = {"table": table, "kind": "scalar"}
    fresh = execute(odf_align, out_dir=tmp_path / "a", **given)
    again = execute(odf_align, registration=stored, out_dir=tmp_path / "b", **given)
    assert again.aligned_by == fresh.aligned_by == "diffeomorphic registration to their average"
    for name in read_table(fresh.scores, "path")["path"]:
        first, second = (values_of(one.scores.with_name(name)) for one in (fresh, again))
        assert np.nanmean(np.abs(first - second)) < 1e-4
    write_image(tmp_path / names[1], Volume(head(POINTS + 1), AFFINE))
    with pytest.raises(InputError, match=r"not made from the images of (sub-)?1\."):
        execute(odf_align, registration=stored, out_dir=tmp_path / "c", **given)


@pytest.mark.parametrize("gain", [0.5, 2.0])
def test_a_template_takes_an_images_sharpness_but_not_its_contrast(gain, rng):
    template = ndimage.gaussian_filter(rng.normal(0, 1, GRID), 1).astype(np.float32)
    image = ndimage.gaussian_filter(template, 0.5)
    sharpened, inner = as_sharp_as(template, 3), np.s_[4:-4, 4:-4, 4:-4]
    assert_allclose(sharpened(gain * template + 1), template, atol=1e-3)
    before, after = (template - image)[inner], (sharpened(gain * image + 1) - image)[inner]
    assert after.std() < 0.5 * before.std()


@pytest.mark.parametrize("patch", [32, 8])
def test_a_blur_is_not_taken_for_wider_tracts(patch):
    """Nothing has moved, so the volume of the brighter half must stay as it is."""
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 1, (32, 32, 32)), 1.2)
    sharp = Volume(np.float32(0.1 + expit(2 * texture / texture.std() - 2)), AFFINE)
    part = (np.indices(sharp.grid) // patch).sum(axis=0) % 2 == 0
    soft = ndimage.gaussian_filter(sharp.values, 0.55)
    blurred = sharp.with_values(np.where(part, soft, sharp.values))
    ratios = warp_to(sharp, blurred, np.eye(4)).jacobian(sharp.grid, AFFINE).values
    bright = sharp.values > 0.5
    assert ratios[part & bright].mean() == pytest.approx(ratios[part & ~bright].mean(), abs=0.03)
