import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError
from morphosphere.io import read_image


@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("form", ["sform", "qform"])
def test_images_read_as_nibabel_loads_them(kind, byte_order, form, tmp_path, rng):
    for suffix, dtype, side in ((".nii", "i2", 1), (".nii.gz", "f8", -1), (".nii", "u1", -1)):
        turn = Rotation.random(random_state=rng).as_matrix() * rng.uniform(0.5, 3, 3) * side
        image = kind(rng.normal(size=(3, 4, 5, 2)), None, kind.header_class(endianness=byte_order))
        getattr(image, f"set_{form}")(nib.affines.from_matvec(turn, rng.normal(size=3)), 1)
        image.set_data_dtype(dtype)
        image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"of another program"))
        image.to_filename(path := tmp_path / f"a{suffix}")
        found, expected = read_image(path, channels=True), nib.load(path)
        np.testing.assert_array_equal(found.values, expected.get_fdata(dtype="f4"))
        np.testing.assert_array_equal(found.affine, expected.affine)


def test_a_qform_whose_qfac_is_0_is_right_handed(tmp_path, capfd):
    """So says the NIfTI standard."""
    image = nib.Nifti1Image(np.ones((9, 9, 9), "f4"), None)
    image.set_qform(np.diag([2, 2, 2, 1]), 1)
    content = image.to_bytes()
    (tmp_path / "a.nii").write_bytes(content[:76] + bytes(4) + content[80:])
    np.testing.assert_array_equal(read_image(tmp_path / "a.nii").affine, np.diag([2, 2, 2, 1]))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("flag", [b"\0\0", b"\xff\xff"])
def test_an_mgh_image_without_orientation_is_refused(flag, tmp_path):
    content = nib.MGHImage(np.ones((9, 9, 9), "f4"), np.eye(4)).to_bytes()
    (tmp_path / "a.mgh").write_bytes(content[:28] + flag + content[30:])
    with pytest.raises(InputError, match="left cannot be told from right"):
        read_image(tmp_path / "a.mgh")
