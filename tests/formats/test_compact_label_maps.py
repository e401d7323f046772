import nibabel as nib
import numpy as np
import pytest

from morphosphere.core.errors import InputError
from morphosphere.io.volumes import read_label_map


@pytest.mark.parametrize(
    ("stored", "latest", "narrow"),
    [(">i4", 255, "u1"), ("i4", -1, "i2"), ("f4", 2035, "i2"), ("u2", 40_000, "i4")],
)
def test_a_compact_map_widens_for_a_label_in_its_last_voxel(tmp_path, stored, latest, narrow):
    labels = np.random.default_rng(0).choice([0, 17, 200], (70, 60, 50)).astype(stored)
    labels[-1, -1, -1] = latest
    nib.Nifti1Image(labels, np.eye(4)).to_filename(path := tmp_path / "labels.nii.gz")
    compact, plain = read_label_map(path, compact=True).labels, read_label_map(path).labels
    assert (compact.dtype, plain.dtype) == (narrow, "u2" if stored == "u2" else "i4")
    np.testing.assert_array_equal(compact, labels)
    np.testing.assert_array_equal(plain, labels)


def test_fractions_are_counted_through_the_whole_map(tmp_path):
    values = np.zeros((70, 60, 50), "f4")
    values[0, 0] = 0.25
    nib.Nifti1Image(values, np.eye(4)).to_filename(path := tmp_path / "labels.nii.gz")
    with pytest.raises(InputError, match=r"50 voxels hold values such as 0\.25"):
        read_label_map(path)
