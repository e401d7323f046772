"""Zeros outside an image's own mask are missing values; zeros that were measured are not."""

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage, stats

from morphosphere.core import InputError
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.io import read_table
from morphosphere.stats.background import zeros_are_background
from scans import values_of

GRID = (16, 16, 16)
PLACES = np.indices(GRID).transpose(1, 2, 3, 0) - 7.5


def ball(rng, radius=6.0, wander=0.7):
    return np.linalg.norm(PLACES - rng.normal(0, wander, 3), axis=-1) < radius


def smooth(rng):
    return stats.zscore(ndimage.gaussian_filter(rng.normal(size=GRID), 2), axis=None)


MASKED = {
    "FA": lambda rng: rng.beta(3, 6, GRID) * ball(rng),
    "FA in thousandths": lambda rng: np.rint(1000 * rng.beta(3, 6, GRID)) * ball(rng),
    "contrast": lambda rng: smooth(rng) * ball(rng),
    "uniform noise": lambda rng: rng.random(GRID) * ball(rng),
    "skeleton": lambda rng: rng.beta(5, 5, GRID) * ball(rng) * (np.indices(GRID)[0] % 3 == 0),
}
MEASURED = {
    "lesions": lambda rng: 1.0 * ball(rng),
    "small graded lesions": lambda rng: rng.uniform(1, 2, GRID) * ball(rng, 3, 3),
    "counts": lambda rng: 1.0 * rng.poisson(2, GRID),
    "spread counts": lambda rng: rng.geometric(0.1, GRID) - 1.0,
    "probability": lambda rng: ndimage.gaussian_filter(1.0 * ball(rng, 3), 1, truncate=2.5),
    "cut at zero": lambda rng: np.maximum(rng.normal(0.3, 1, GRID), 0),
    "smooth and cut at zero": lambda rng: np.maximum(smooth(rng) + 0.5, 0),
    "NaN outside": lambda rng: np.where(ball(rng), (rng.random(GRID) + 1) * ball(rng), np.nan),
}


@pytest.mark.parametrize("kind", MASKED | MEASURED)
def test_which_zeros_are_background(kind, rng):
    images = [(MASKED | MEASURED)[kind](rng)[..., None] for _ in range(10)]
    assert bool(zeros_are_background(images)) == (kind in MASKED)


def fitted(folder, images, name="{}.nii", **options):
    rows = ["path\tgroup"]
    for number, image in enumerate(images):
        nib.save(nib.Nifti1Image(image.astype("f4"), np.eye(4)), folder / name.format(number))
        rows.append(f"{name.format(number)}\t{'ab'[number % 2]}")
    (folder / "table.tsv").write_text("\n".join(rows))
    model = {"formula": "group", "contrast": "group", "permutations": 100, "variance": "equal"}
    return execute(glm, out_dir=folder / "out", table=folder / "table.tsv", **model, **options)


def test_a_group_with_smaller_masks_gives_no_finding(tmp_path, rng):
    masks = [ball(rng, 5 + 2 * (number % 2), 0) for number in range(16)]
    found = fitted(tmp_path, [rng.normal(0.5, 0.05, GRID) * mask for mask in masks])
    assert not values_of(found.tested)[masks[1] & ~masks[0]].any()
    assert values_of(found.tested)[masks[0]].all()


def test_one_masked_image_among_many_whole_ones_has_missing_values(tmp_path, rng):
    images = rng.normal(0.5, 0.05, (40, 6, 6, 6))
    images[1, :2] = 0
    t = values_of(fitted(tmp_path, images).statistic)
    expected = stats.ttest_ind(images[3::2], images[::2]).statistic
    np.testing.assert_allclose(t[:2], expected[:2], atol=1e-3)


def test_measured_zeros_enter_the_test(tmp_path, rng):
    images = np.array([MEASURED["cut at zero"](rng) for _ in range(16)])
    expected = stats.ttest_ind(images[1::2], images[::2]).statistic
    np.testing.assert_allclose(values_of(fitted(tmp_path, images).statistic), expected, atol=1e-4)


def test_an_empty_image_among_masked_ones_is_refused(tmp_path, rng):
    with pytest.raises(InputError, match=r"3\.nii holds only zeros"):
        fitted(tmp_path, [MASKED["FA"](rng) * (number != 3) for number in range(8)])


def test_peaks_name_their_space_and_personal_spaces_are_refused(tmp_path, rng):
    images = [rng.normal(9 * (number % 2), 1, (4, 4, 4)) for number in range(16)]
    found = fitted(tmp_path, images, "sub-{}_space-MNI305_fa.nii")
    assert set(read_table(found.peaks, "cluster")["space"]) == {"MNI305"}
    with pytest.raises(InputError, match="space-dwi, which is each person's own"):
        fitted(tmp_path, images, "sub-{}_space-dwi_fa.nii")


def test_a_label_without_a_name_keeps_its_number(tmp_path, rng):
    labels = 1 + (np.indices((4, 4, 4))[0] > 1).astype("u1")
    nib.save(nib.Nifti1Image(labels, np.eye(4)), tmp_path / "labels.nii")
    (tmp_path / "dseg.tsv").write_text("index\tname\n1\tfront\n2\tn/a\n")
    files = {"labels": tmp_path / "labels.nii", "lookup": tmp_path / "dseg.tsv"}
    found = fitted(tmp_path, rng.normal(size=(16, 4, 4, 4)), **files)
    assert read_table(found.regions, "name")["name"] == ["front", "2"]
