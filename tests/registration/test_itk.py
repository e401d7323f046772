"""Our points must go where SimpleITK's own resampling looks."""

from concurrent.futures import ThreadPoolExecutor

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError, Volume
from morphosphere.io import write_image
from morphosphere.io.itk import read_affine, read_transform, write_affine

GRID = np.array([[-2.0, 0, 0, 9], [0, 0, 2, -8], [0, 2.5, 0, -11], [0, 0, 0, 1]])
SHAPE = (9, 10, 11)


def _affine():
    linear = Rotation.from_rotvec([0.2, -0.1, 0.3]).as_matrix() @ np.diag([1.1, 0.9, 1])
    return sitk.AffineTransform(linear.ravel(), (2, -3, 1), (4, 5, -6))


def _field(rng):
    """Oblique, and too small to cover the whole grid."""
    field = sitk.GetImageFromArray(rng.normal(size=(6, 7, 8, 3)).astype("f4").astype(float), True)
    field.SetSpacing((3, 2, 4))
    field.SetOrigin((-8, -9, -7))
    field.SetDirection(Rotation.from_rotvec([0, 0.2, 0.1]).as_matrix().ravel())
    return field


def _resampled_positions(transform, folder):
    """Resample images of the RAS coordinates: each voxel then says where it looked."""
    wide = np.array([[0, 10.0, 0, -50], [-10, 0, 0, 50], [0, 0, 10, -50], [0, 0, 0, 1]])
    ramps = nib.affines.apply_affine(wide, np.indices((11, 11, 11)).transpose(1, 2, 3, 0))
    fixed = sitk.ReadImage(write_image(folder / "fixed.nii", Volume(np.zeros(SHAPE), GRID)))
    looked = []
    for axis in range(3):
        moving = sitk.ReadImage(write_image(folder / "ramp.nii", Volume(ramps[..., axis], wide)))
        looked.append(sitk.GetArrayFromImage(sitk.Resample(moving, fixed, transform)).T)
    return np.stack(looked, axis=-1)


@pytest.mark.parametrize("kind", ["a.mat", "a.txt", "rigid.mat", "warp.nii.gz", "both é.h5", "two"])
def test_points_go_where_simpleitk_resamples_from(kind, rng, tmp_path):
    field, paths = _field(rng), [tmp_path / kind]
    sitk.WriteImage(sitk.Cast(field, sitk.sitkVectorFloat32), tmp_path / "warp.nii.gz")
    warp = sitk.DisplacementFieldTransform(field)
    transform = {
        "rigid.mat": sitk.Euler3DTransform((1, 2, 3), 0.1, 0.2, -0.3, (3, 2, 1)),
        "warp.nii.gz": warp,
    }.get(kind, _affine() if kind[0] == "a" else sitk.CompositeTransform([_affine(), warp]))
    if kind == "two":
        paths = [tmp_path / "warp.nii.gz", tmp_path / "0GenericAffine.mat"]
        sitk.WriteTransform(_affine(), paths[1])
    elif kind != "warp.nii.gz":
        sitk.WriteTransform(transform, paths[0])
    points = nib.affines.apply_affine(GRID, np.indices(SHAPE).transpose(1, 2, 3, 0))
    # The images are float32.
    assert_allclose(
        read_transform(*paths)(points), _resampled_positions(transform, tmp_path), atol=1e-4
    )


@pytest.mark.parametrize("suffix", [".txt", ".mat", ".h5"])
def test_a_written_affine_means_the_same_to_simpleitk(suffix, rng, tmp_path):
    matrix = np.eye(4) + np.vstack([rng.normal(size=(3, 4)) * [0.1, 0.1, 0.1, 3], np.zeros(4)])
    path = write_affine(tmp_path / f"affine{suffix}", matrix)
    expected = nib.affines.apply_affine(matrix @ GRID, np.indices(SHAPE).transpose(1, 2, 3, 0))
    assert_allclose(_resampled_positions(sitk.ReadTransform(path), tmp_path), expected, atol=1e-4)
    assert_allclose(read_affine(path), matrix, atol=1e-13)


@pytest.mark.parametrize("name", ["AffineTransform_float", "MatrixOffsetTransformBase_double"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_as_other_programs_write_it(name, newline, tmp_path):
    lines = ["#Insight Transform File V1.0", "#Transform 0", f"Transform: {name}_3_3"]
    lines += ["Parameters: 1 0 0 0 1 0 0 0 1 1 2 3", "FixedParameters: 0 0 0", ""]
    (tmp_path / "xfm.txt").write_text(newline.join(lines))
    assert_allclose(read_affine(tmp_path / "xfm.txt")[:3, 3], [-1, -2, 3])


def test_files_of_other_conventions_are_refused(rng, tmp_path):
    np.savetxt(tmp_path / "flirt.mat", np.eye(4))
    write_image(tmp_path / "fnirt.nii.gz", Volume(np.zeros((4, 4, 4, 3)), GRID))
    sitk.WriteTransform(sitk.Euler2DTransform(), tmp_path / "flat.txt")
    sitk.WriteTransform(sitk.DisplacementFieldTransform(_field(rng)), tmp_path / "warp.h5")
    (tmp_path / "cut.h5").write_bytes((tmp_path / "warp.h5").read_bytes()[:3000])
    (tmp_path / "notes.txt").write_text("some notes\n")
    for name, message in {
        "flirt.mat": "bare matrix",
        "fnirt.nii.gz": "ends in 1 x 3",
        "flat.txt": "2D",
        "warp.h5": "deformation",
        "cut.h5": "cannot be read",
        "notes.txt": "cannot be read",
        "none.mat": "does not exist",
    }.items():
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            read_affine(tmp_path / name)


def test_hdf5_files_are_read_from_many_threads_at_once(tmp_path):
    shifts = np.arange(40.0)
    paths = [tmp_path / f"{shift}.h5" for shift in shifts]
    for shift, path in zip(shifts, paths, strict=True):
        sitk.WriteTransform(sitk.TranslationTransform(3, (0, 0, shift)), path)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(read_affine, paths * 10))
    assert_allclose([matrix[2, 3] for matrix in found], np.tile(shifts, 10))
