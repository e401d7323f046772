import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk  # noqa: N813
from nibabel.affines import apply_affine
from numpy.testing import assert_allclose
from scipy import ndimage

from morphosphere.core import ConvergenceError, InputError, Volume
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.bronze_standard import bronze_standard
from morphosphere.interfaces.nodes.image_register import image_register
from morphosphere.interfaces.nodes.register_pairs import register_pairs
from morphosphere.io import read_image, write_image
from morphosphere.io.itk import read_affine, write_affine
from morphosphere.manifolds import RigidMotions

POSES = RigidMotions(3).unchart(np.eye(4), np.outer([0, 1, -1], [0.2, 0.1, -0.3, 9, -4, 6]))


@pytest.fixture
def images(tmp_path, rng):
    """Crops of one object, with their own noise, whose headers have been moved by POSES."""
    thing, paths = ndimage.gaussian_filter(rng.normal(size=(36, 36, 36)), 2), []
    for index, pose in enumerate(POSES):
        crop = np.diag([2.0, 2, 2, 1])
        crop[0, 3] = 2 * index
        values = thing[index : index + 32] + rng.normal(0, 0.1 * thing.std(), (32, 36, 36))
        paths.append(write_image(tmp_path / f"{index}.nii.gz", Volume(values, pose @ crop)))
    return paths


def test_simpleitk_resamples_with_our_transform_as_we_do(images, tmp_path):
    found = execute(image_register, out_dir=tmp_path / "out", fixed=images[0], moving=images[1])
    fixed, moving = map(sitk.ReadImage, images[:2])
    theirs = sitk.GetArrayFromImage(
        sitk.Resample(moving, fixed, sitk.ReadTransform(found.transform))
    )
    inner = np.s_[2:-2, 2:-2, 2:-2]
    assert_allclose(read_image(found.registered).values[inner], theirs.T[inner], atol=1e-5)
    assert np.abs(apply_affine(np.loadtxt(found.matrix) - POSES[1], [30, 30, 30])).max() < 0.1


def test_a_pair_that_cannot_be_registered_is_named(images, tmp_path, rng):
    speck = write_image(tmp_path / "speck.nii.gz", Volume(rng.random((4, 4, 4)), np.eye(4)))
    with pytest.raises(ConvergenceError, match=r"speck.nii.gz cannot be registered to 0.nii.gz"):
        execute(register_pairs, out_dir=tmp_path / "pairs", images=[images[0], speck])


def test_from_images_to_their_bronze_standard(images, tmp_path):
    pairs = execute(register_pairs, out_dir=tmp_path / "pairs", images=images, metrics=["mi", "cr"])
    write_affine(tmp_path / "pairs/2_3_cr_xfm.txt", np.eye(4))
    found = execute(bronze_standard, out_dir=tmp_path / "bronze", table=pairs.table)
    errors = pd.read_csv(found.registrations, sep="\t").query("verdict == 'failed'")
    assert errors[["fixed", "moving", "method"]].to_numpy().tolist() == [
        ["1.nii.gz", "2.nii.gz", "cr"]
    ]
    for name, pose in zip(pd.read_csv(found.transforms, sep="\t").path, POSES, strict=True):
        matrix = read_affine(tmp_path / "bronze" / name)
        assert np.abs(apply_affine(matrix - pose, [30, 30, 30])).max() < 0.1
    write_affine(tmp_path / "pairs/2_3_cr_xfm.txt", np.diag([1.1, 1, 1, 1]))
    with pytest.raises(InputError, match=r"2_3_cr_xfm\.txt is not rigid"):
        execute(bronze_standard, out_dir=tmp_path / "bronze", table=pairs.table)
