"""ODF fits against cvxpy and MRtrix, and whole scans from file to file."""

import os
import tempfile
import warnings
from pathlib import Path

import nibabel as nib
import numpy as np

from morphosphere.diffusion import csa_model, fit_odf
from odf_references import SumOfSquares, dense_minimum
from timing import COMMAND, DATA, heading, row, timed, timed_command

DWI, THREADS = DATA / "dwi", os.environ.get("OMP_NUM_THREADS", "2")
IMAGE, MASK = nib.load(DWI / "hardi.nii.gz"), nib.load(DWI / "hardi_mask.nii.gz")
TABLE = ("--bval", DWI / "hardi.bval", "--bvec", DWI / "hardi.bvec")


def against_cvxpy():
    b, vectors = np.loadtxt(DWI / "hardi.bval"), np.loadtxt(DWI / "hardi.bvec").T
    signal = IMAGE.get_fdata()[MASK.get_fdata() > 0]
    signal, vectors = signal[:, b == 2000] / signal[:, b == 0].mean(1)[:, None], vectors[b == 2000]
    columns = ("Degree", "Voxels", "cvxpy, ms", "Ours, ms", "Ratio")
    heading("Per constrained voxel, one thread", *columns, "Most excess misfit", "Least value")
    os.environ["OMP_NUM_THREADS"] = "1"
    for degree in (4, 6, 8):
        model, peer = csa_model(vectors, degree), SumOfSquares(vectors, degree, 0.006)
        hard = signal[fit_odf(signal, model).constrained]
        peer.solve(hard[0])
        theirs, solved = timed(lambda hard=hard, peer=peer: list(map(peer.solve, hard)), 1)
        ours, fit = timed(lambda hard=hard, model=model: fit_odf(hard, model))
        both = zip(hard, fit.coefficients.astype(float), solved, strict=True)
        excess = max((peer.misfit(v, a) / peer.misfit(v, c)).max() for v, a, c in both) - 1
        times = (1e3 * seconds / len(hard) for seconds in (theirs, ours))
        least = dense_minimum(fit.coefficients).min()
        row(degree, len(hard), *times, f"{theirs / ours:.0f}x", f"{excess:.4%}", f"{least:.1e}")
    os.environ["OMP_NUM_THREADS"] = THREADS


def tiled(folder, copies):
    """The slices, repeated, and the arguments that name them."""
    paths = folder / f"dwi{copies}.nii.gz", folder / f"mask{copies}.nii.gz"
    for image, path in zip((IMAGE, MASK), paths, strict=True):
        values = np.concatenate([np.asarray(image.dataobj)] * copies, axis=2)
        nib.save(nib.Nifti1Image(values, image.affine), path)
    return paths


def against_mrtrix(folder):
    columns = ("Voxels", "msmt_csd, s", "Ours, s", "Ratio", "Its least value", "Ours")
    heading(f"Deconvolution from file to file, {THREADS} threads", *columns)
    ours_first = ("odf", IMAGE.get_filename(), *TABLE, "--mask", MASK.get_filename())
    timed_command(COMMAND, *ours_first, "--model", "csd", "--out-dir", folder / "first")
    response = folder / "first/response.txt"
    for copies in (1, 6):
        dwi, mask = tiled(folder, copies)
        table = ("-fslgrad", TABLE[3], TABLE[1], "-shells", 2000, "-mask", mask)
        peer = ("dwi2fod", "msmt_csd", dwi, response, folder / "fod.nii.gz", *table, "-lmax", 8)
        theirs, _ = timed_command(*peer, "-nthreads", THREADS, "-quiet", "-force")
        options = ("--mask", mask, "--model", "csd", "--response", response)
        ours, _ = timed_command(COMMAND, "odf", dwi, *TABLE, *options, "--out-dir", folder / "csd")
        least = []
        for path in ("fod.nii.gz", "csd/odf.nii.gz"):
            values = nib.load(folder / path).get_fdata()
            values = values[values[..., 0] > 0][:: 10 * copies]
            least.append(f"{dense_minimum(values / values[:, :1] / (4 * np.pi) ** 0.5).min():.1e}")
        row(copies * 8865, theirs, ours, f"{theirs / ours:.1f}x", *least)


def whole_scans(folder):
    heading(f"The odf command, {THREADS} threads", "Voxels", "Options", "Seconds", "Peak MB")
    for copies in (1, 57):
        dwi, mask = tiled(folder, copies)
        cases = {
            "default": ("--mask", mask),
            "no mask": (),
            "csd": ("--mask", mask, "--model", "csd"),
        }
        for name, options in cases.items():
            words = (COMMAND, "odf", dwi, *TABLE, *options, "--out-dir", folder / "whole")
            row(copies * 8865, name, *timed_command(*words))
    scan = folder / "bids/sub-01/dwi"
    scan.mkdir(parents=True)
    names = {
        "dwi.nii.gz": dwi,
        "desc-brain_mask.nii.gz": mask,
        "dwi.bval": TABLE[1],
        "dwi.bvec": TABLE[3],
    }
    for name, path in names.items():
        (scan / f"sub-01_{name}").symlink_to(path)
    row(
        copies * 8865,
        "the app",
        *timed_command(COMMAND, folder / "bids", folder / "out", "participant"),
    )


warnings.filterwarnings("ignore", "Solution may be inaccurate")
against_cvxpy()
with tempfile.TemporaryDirectory() as scratch:
    against_mrtrix(Path(scratch))
    whole_scans(Path(scratch))
