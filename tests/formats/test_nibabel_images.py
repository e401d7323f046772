"""nibabel's images serve wherever a volume is wanted."""

import nibabel as nib
import numpy as np
import pytest

from morphosphere.core import InputError, as_volume
from morphosphere.io import as_nifti, read_image

AFFINE = np.array([[0, -2.0, 0, 10], [1.5, 0, 0, -5], [0, 0, 3, 1], [0, 0, 0, 1]])


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image, nib.MGHImage])
@pytest.mark.parametrize("shape", [(4, 5, 6), (4, 5, 1), (4, 5, 6, 3)])
def test_an_image_keeps_its_values_and_place_both_ways(kind, shape, rng):
    values = rng.integers(0, 99, shape, np.int16)
    back = as_nifti(as_volume(kind(values, AFFINE)))
    np.testing.assert_array_equal(back.get_fdata(), values)
    np.testing.assert_allclose(back.affine, AFFINE, atol=1e-5)


def test_a_loaded_image_is_what_its_file_gives(tmp_path, rng):
    image = nib.Nifti1Image(rng.normal(size=(4, 5, 6, 1)), AFFINE, dtype=np.int16)
    image.header.set_xyzt_units("micron")
    nib.save(image, path := tmp_path / "scaled.nii")
    volume, read = as_volume(nib.load(path)), read_image(path)
    np.testing.assert_allclose(volume.values, read.values, atol=1e-6)
    np.testing.assert_allclose(volume.affine[:3], AFFINE[:3] / 1000)


def test_what_leaves_left_and_right_in_doubt_is_refused():
    values = np.full((3, 3, 3), 0.5)
    mirrored = nib.Nifti1Image(values, AFFINE)
    mirrored.set_qform(AFFINE @ np.diag([-1, 1, 1, 1]), "scanner")
    for image, message in [
        (mirrored, "mirror images"),
        (nib.Nifti1Image(values, None), "neither an sform nor a qform"),
        (nib.AnalyzeImage(values, AFFINE), "NIfTI or MGH image"),
        (values, "give an array its place"),
    ]:
        with pytest.raises(InputError, match=message):
            as_volume(image)
    with pytest.raises(InputError, match="not a label map"):
        as_volume(nib.Nifti1Image(values, AFFINE), labels=True)
