"""MRtrix reads our files as we mean them, and finds the same fibres in the scans."""

import subprocess

import nibabel as nib
import numpy as np
import pytest

import odf_references as reference
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.interfaces.nodes.tensor import tensor
from morphosphere.io import read_image
from scans import angles, real_scan, values_of


@pytest.fixture
def run(mrtrix, tmp_path):
    """Runs a program whose last argument is its output, and reads that on the grid of an image."""

    def run(program, *arguments, like):
        made = tmp_path / f"{program}.nii"
        subprocess.run(
            [mrtrix / program, "-quiet", "-force", *map(str, arguments), made], check=True
        )
        grid = nib.load(like)
        return read_image(made, channels=True).stored_as(grid.shape[:3], grid.affine).values

    return run


def test_the_basis_is_mrtrixs(hardi_fits, run, tmp_path):
    path, points = hardi_fits["csa"].odf, reference.spiral(50)
    np.savetxt(tmp_path / "directions.txt", points)
    theirs = run("sh2amp", path, tmp_path / "directions.txt", like=path)
    np.testing.assert_allclose(theirs, values_of(path) @ reference.basis(points, 8)[0].T, atol=1e-5)


@pytest.mark.parametrize("model", ["csa", "csd"])
def test_sh2peaks_gives_our_peaks(model, hardi_fits, run):
    fit = hardi_fits[model]
    inside = values_of(fit.mask) > 0
    source = (fit.fod, "-threshold", 0.1) if fit.fod else (fit.odf,)
    theirs = np.nan_to_num(run("sh2peaks", *source, "-mask", fit.mask, like=fit.odf)[inside])
    theirs, ours = theirs.reshape(-1, 3, 3), values_of(fit.peaks)[inside].reshape(-1, 3, 3)
    same = np.minimum(*(np.abs(ours + sign * theirs).max(axis=2) for sign in (1, -1))) < 1e-3
    assert same[:, 0].mean() > 0.999
    # Either search can miss a shoulder that barely is a maximum.
    assert same.mean() > 0.99


@pytest.mark.parametrize("name", ["axial", "oblique"])
def test_tensors_agree_with_dwi2tensor(name, data, run, tmp_path):
    scan = real_scan(data, name)
    fit = execute(tensor, out_dir=tmp_path / "ours", **scan)
    table = ("-fslgrad", scan["bvec"], scan["bval"])
    theirs = run("dwi2tensor", scan["dwi"], *table, "-mask", fit.mask, like=fit.fa)
    axes = run("tensor2metric", tmp_path / "dwi2tensor.nii", "-vector", like=fit.fa)
    fibres = (values_of(fit.fa) > 0.4) & (values_of(fit.fa) < 0.9)
    errors = angles(axes[fibres], values_of(fit.direction)[fibres])
    assert fibres.sum() > 5000
    assert np.median(errors) < 0.1
    assert np.percentile(errors, 95) < 2
    assert np.median(np.abs(theirs - values_of(fit.tensor))[fibres]) < 1e-6
    mask, ours = (
        run("dwi2mask", scan["dwi"], *table, like=fit.fa)[..., 0] > 0,
        values_of(fit.mask) > 0,
    )
    assert 2 * (mask & ours).sum() / (mask.sum() + ours.sum()) > 0.95
    assert fit.warnings is None


def test_fibre_odfs_agree_with_dwi2fod(hardi, hardi_fits, run):
    fit = hardi_fits["csd"]
    fibres = values_of(fit.fa) > 0.5
    table = ("-fslgrad", hardi["bvec"], hardi["bval"], "-shells", "2000", "-mask", fit.mask)
    theirs = run("dwi2fod", "csd", hardi["dwi"], *table, fit.response, like=fit.odf)[fibres]
    points = reference.spiral(5000)
    first = points[(theirs @ reference.basis(points, 8)[0].T).argmax(axis=1)]
    assert np.median(angles(first, values_of(fit.peaks)[fibres][:, :3])) < 3
    density = values_of(fit.density)[fibres] / (theirs[:, 0] * np.sqrt(4 * np.pi))
    assert np.median(density) == pytest.approx(1, abs=0.06)
    heights = np.linalg.norm(values_of(fit.peaks)[fibres][:, :3], axis=1)
    highest = (theirs @ reference.basis(points, 8)[0].T).max(axis=1)
    assert np.median(heights / highest) == pytest.approx(1, abs=0.2)


def test_mrtrixs_response_for_three_shells_is_read(hardi, hardi_fits, mrtrix, tmp_path):
    fit, response = hardi_fits["csd"], tmp_path / "wm.txt"
    fibres = (values_of(fit.fa) > 0.7) & (values_of(fit.fa) < 0.9)
    nib.save(nib.Nifti1Image(fibres.astype("u1"), nib.load(fit.fa).affine), tmp_path / "one.nii")
    convert = ["mrconvert", hardi["dwi"], "-fslgrad", hardi["bvec"], hardi["bval"], "dwi.mif"]
    estimate = ["amp2response", "dwi.mif", "one.nii", fit.direction, response, "-lmax", "0,8,8"]
    for program, *arguments in (convert, estimate):
        subprocess.run([mrtrix / program, "-quiet", *arguments], check=True, cwd=tmp_path)
    given = execute(odf, model="csd", response=response, out_dir=tmp_path / "fit", **hardi)
    theirs, ours = np.loadtxt(response)[2], np.loadtxt(hardi_fits["harmonics"].response)
    np.testing.assert_array_equal(np.loadtxt(given.response), theirs)
    np.testing.assert_allclose(ours / ours[0], theirs / theirs[0], atol=0.05)
