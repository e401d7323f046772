"""One warp, as each program would store it."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError
from morphosphere.io import read_transform
from morphosphere.io.image_spaces import reached_space

GRID = from_matvec(Rotation.from_rotvec([0.1, 0.2, -0.3]).as_matrix() * [-2, 3, 2], [9, -14, -8])
PLACES = apply_affine(GRID, np.indices((9, 10, 11)).transpose(1, 2, 3, 0))
MATRIX = from_matvec(1.1 * Rotation.from_rotvec([0.2, 0, 0.4]).as_matrix(), [4, -3, 2])
REACHED = apply_affine(MATRIX, PLACES) + 0.5 * np.sin(PLACES / 5)
SHIFTS = REACHED - PLACES


def field(path, vectors, intent=1007, name="", extension=None, **entries):
    image = nib.Nifti1Image(vectors[:, :, :, None].astype("f4"), GRID)
    image.set_qform(GRID, 1)
    for key, value in {"intent_code": intent, "intent_name": name, **entries}.items():
        image.header[key] = value
    if extension:
        image.header.extensions.append(nib.nifti1.Nifti1Extension(extension, b"its own"))
    nib.save(image, path)
    return path


READ = {
    "1Warp.nii.gz": (SHIFTS * [-1, -1, 1], {}),
    "y_ants.nii": (SHIFTS * [-1, -1, 1], {"descrip": "deformation", "extension": 4}),
    "slicer.nii": (SHIFTS, {"intent": 1006}),
    "spm.nii": (REACHED, {"name": "Mapping"}),
    "described.nii": (REACHED, {"intent": 0, "descrip": "Inverse deformation field"}),
    "y_cat.nii": (REACHED, {"intent": 0}),
    "niftyreg_def.nii": (REACHED, {"name": "NREG_TRANS"}),
    "niftyreg_disp.nii.gz": (SHIFTS, {"name": "NREG_TRANS", "intent_p1": 1}),
}
REFUSED = {
    "NiftyReg's control points": (REACHED, {"name": "NREG_TRANS", "intent_p1": 2}),
    "SPM's DARTEL": (SHIFTS, {"descrip": "Flow Field"}),
    "from FSL": (SHIFTS, {"intent": 2006}),
    "from FreeSurfer": (SHIFTS, {"intent": 1006, "extension": 14}),
    "from AFNI": (SHIFTS, {"intent": 0, "extension": 4}),
    "holds positions": (REACHED, {}),
    "intent code 0": (SHIFTS, {"intent": 0}),
    "holds NaN": (np.where(PLACES > 5, np.nan, SHIFTS), {}),
}


@pytest.mark.parametrize("name", READ)
def test_each_makers_field_moves_points_alike(name, tmp_path):
    vectors, header = READ[name]
    moved = read_transform(field(tmp_path / name, vectors, **header))
    # Vectors and the grid are stored in float32.
    np.testing.assert_allclose(moved(PLACES), REACHED, atol=1e-4)


@pytest.mark.parametrize("message", REFUSED)
def test_other_fields_are_refused_with_the_reason(message, tmp_path):
    vectors, header = REFUSED[message]
    with pytest.raises(InputError, match=message):
        read_transform(field(tmp_path / "warp.nii.gz", vectors, **header))


def test_spms_affine_part_goes_on_beyond_its_grid_and_over_nan(tmp_path, rng):
    positions = apply_affine(MATRIX, PLACES)
    positions[:2] = np.nan
    moved = read_transform(field(tmp_path / "y_T1.nii", positions, name="Mapping"))
    points = rng.uniform(-40, 40, (200, 3))
    np.testing.assert_allclose(moved(points), apply_affine(MATRIX, points), atol=1e-3)


def test_a_transform_named_as_the_inverse_is_refused():
    image, name = Path("sub-1_space-ACPC_fa.nii"), "sub-1_from-{}_to-{}_mode-{}_xfm.h5".format
    assert reached_space(image, [Path(name("ACPC", "MNI305", "image"))]) == "MNI305"
    assert reached_space(image, [Path(name("MNI305", "ACPC", "points"))]) == "MNI305"
    with pytest.raises(InputError, match="moves images from MNI305 to ACPC"):
        reached_space(image, [Path(name("MNI305", "ACPC", "image"))])
