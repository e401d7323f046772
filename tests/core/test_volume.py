import itertools

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from morphosphere.core import InputError, Volume
from morphosphere.core.boxes import bounding_box
from morphosphere.io.images import on_grid, read_image, write_image

AFFINE = np.array([[0.1, 2, 0, -9], [-1.5, 0.1, 0.2, 4], [0.2, 0, 3, 7], [0, 0, 0, 1]])


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_another_axis_order_is_the_same_grid(order, rng):
    values = rng.normal(size=(4, 5, 6, 2))
    turn = np.column_stack([order, rng.choice([-1, 1], 3)])
    other = nib.Nifti1Image(values, AFFINE).as_reoriented(turn)
    back = on_grid(Volume(other.get_fdata(), other.affine), (4, 5, 6), AFFINE, "the scan")
    np.testing.assert_array_equal(back.values, values)


def test_other_voxels_are_refused():
    volume, shifted = Volume(np.zeros((4, 5, 6)), AFFINE), AFFINE + np.eye(4, k=3) * 0.5
    with pytest.raises(InputError, match="lie elsewhere"):
        on_grid(volume, (4, 5, 6), shifted, "the scan")
    with pytest.raises(InputError, match="4 x 5 x 6, not 4 x 5 x 7"):
        on_grid(volume, (4, 5, 7), AFFINE, "the scan")


def test_images_come_back_as_written(rng, tmp_path):
    values = rng.normal(size=(4, 5, 1, 3)).astype(np.float32)
    path = write_image(tmp_path / "a.nii.gz", Volume(values, AFFINE))
    np.testing.assert_array_equal(nib.load(path).get_fdata(), values)
    np.testing.assert_array_equal(read_image(path, channels=True).values, values)
    np.testing.assert_allclose(read_image(path, channels=True).affine, AFFINE, atol=1e-6)
    with pytest.raises(InputError, match="one 3D volume"):
        read_image(path)


@pytest.mark.parametrize("margin", [0, 1, 3])
def test_a_bounding_box_is_scipys_of_the_widened_mask(margin, rng):
    for _ in range(20):
        mask = np.zeros((9, 1, 12), bool)
        mask.flat[rng.choice(mask.size, 2)] = True
        widened = ndimage.maximum_filter(mask.astype(int), 2 * margin + 1)
        assert [bounding_box(mask, margin)] == ndimage.find_objects(widened)
