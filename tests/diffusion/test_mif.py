"""Images that MRtrix wrote give what their NIfTI originals give."""

import subprocess

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError, Volume
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.tensor import tensor
from morphosphere.io import read_image, write_image
from morphosphere.studies.diffusion.acquisitions import Acquisition
from scans import crossings, write_scan

OBLIQUE = np.eye(4)
OBLIQUE[:3] = np.c_[Rotation.from_rotvec([0.3, -0.4, 1.2]).as_matrix() * [2, 2.5, 3], [5, -7, 9]]


@pytest.fixture
def convert(mrtrix, tmp_path):
    def convert(source, name, *options):
        words = [mrtrix / "mrconvert", "-quiet", source, tmp_path / name, *options]
        subprocess.run(words, check=True)
        return tmp_path / name

    return convert


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mif", ""),
        ("a.mif", "-strides -3,4,-2,1 -datatype float64be"),
        ("a.mif.gz", "-strides 2,-1,4,-3 -datatype int16 -scaling -3,0.5"),
    ],
)
def test_a_scan_brings_its_gradients_in_any_layout(name, options, convert, rng, tmp_path):
    signal, b, vectors, _ = crossings(rng)
    scan = write_scan(tmp_path / "scan", signal.round(), b, vectors, OBLIQUE)
    inside = Volume(rng.random(signal.shape[:3]) < 0.7, OBLIQUE)
    mask = write_image(tmp_path / "mask.nii", inside)
    dwi = convert(scan["dwi"], name, "-fslgrad", scan["bvec"], scan["bval"], *options.split())
    bits = convert(mask, "mask.mif", "-datatype", "bit", "-strides", "-2,3,1")
    ours = execute(tensor, dwi=dwi, mask=bits, out_dir=tmp_path / "mif")
    plain = execute(tensor, **scan, mask=mask, out_dir=tmp_path / "nifti")
    found = read_image(ours.tensor, channels=True).stored_as(inside.grid, OBLIQUE)
    np.testing.assert_allclose(
        found.values, read_image(plain.tensor, channels=True).values, atol=1e-8
    )
    eigenvalues = np.linalg.eigvalsh(found.values[..., [[0, 3, 4], [3, 1, 5], [4, 5, 2]]])
    np.testing.assert_allclose(read_image(plain.ad).values, eigenvalues[..., 2], atol=1e-8)
    np.testing.assert_allclose(read_image(plain.rd).values, eigenvalues[..., :2].mean(3), atol=1e-8)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data, "give the gradients"),
        (lambda data: data[:-100], "truncated"),
        (lambda data: data.replace(b"END", b"DNE"), "no END"),
        (lambda data: data.replace(b"transform", b"something"), "left cannot be told from right"),
        (lambda data: data.replace(b"file: .", b"file: x"), "in another file"),
        (lambda data: data.replace(b"+3", b"+2"), "does not fit 4 axes"),
    ],
)
def test_a_faulty_file_is_named(damage, message, convert, rng, tmp_path):
    path = convert(write_scan(tmp_path / "scan", *crossings(rng)[:3])["dwi"], "a.mif")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        execute(tensor, dwi=path, out_dir=tmp_path / "out")


@pytest.mark.parametrize("strides", ["-1,-2,3,4", "3,-1,2,4", "-3,4,-2,1"])
def test_a_bvec_follows_the_axes_as_they_are_stored(strides, convert, rng, tmp_path):
    """MRtrix turns the axes of its header, but reads and writes a bvec by the strides."""
    scan = write_scan(tmp_path / "scan", *crossings(rng)[:3], OBLIQUE)
    given = ("-fslgrad", scan["bvec"], scan["bval"], "-strides", strides)
    dwi, bvec, bval = convert(scan["dwi"], "a.mif", *given), tmp_path / "vec", tmp_path / "val"
    convert(dwi, "b.mif", "-export_grad_fsl", bvec, bval)
    found, own = Acquisition.read(dwi, bval, bvec, None), Acquisition.read(dwi, None, None, None)
    np.testing.assert_allclose(
        found.scheme.gradients.vectors, own.scheme.gradients.vectors, atol=1e-5
    )
