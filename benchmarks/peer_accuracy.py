"""How accurate our results and the peers' are, on the cases that run.py times.

python benchmarks/peer_accuracy.py [--only NAME ...] [--work-dir DIR]

SimpleITK registers by Mattes mutual information on three levels with 20,000 samples, which is its
faster setting. mrregister uses squared differences, and so needs equal contrasts.
"""

import argparse
import contextlib
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from cases import CASES, images
from harness.processes import WORK, written_inputs
from harness.stopwatch import Clock
from morphosphere import io, manifolds, segmentation
from morphosphere.core.harmonics import degrees_and_orders
from morphosphere.core.icosphere import icosphere
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.io.itk import read_affine
from morphosphere.segmentation.rasters import Raster
from odf_references import SumOfSquares, dense_minimum
from segmentation_accuracy import cases as labelled_crops
from timing import heading, row

BY_NAME = {case.name: case for case in CASES}


def inputs(name, size="usual"):
    return written_inputs(options.work_dir, BY_NAME[name], size, 1)


def ours(name, arguments):
    return BY_NAME[name].function(Clock(), **arguments)


def theirs(name, arguments, index=0):
    """What a peer's function returns. A program leaves its files in the current folder."""
    peer = BY_NAME[name].peers[index]
    if callable(peer.run):
        return peer.run(Clock(), **peer.arguments(arguments, 1))
    return subprocess.run(shlex.split(peer.command(arguments, 1)), check=True)


def spharm():
    def in_real_basis(series):
        degrees, orders = degrees_and_orders(degree := given["degree"])
        m = np.abs(orders)
        picked = np.vstack(series)[:, m * (2 * degree + 1 - m) // 2 + degrees]
        return (np.where(orders < 0, -picked.imag, picked.real) * np.where(m, np.sqrt(2), 1)).T

    title = "Largest error of a coefficient, in mm, from ducc0's at tolerance 1e-11"
    heading(title, "Points", "ducc0 at 1e-8", "Ours at 1e-8", "Ours by default")
    for name in ("spharm-78-brain", "spharm-78-random", "spharm-78-icosphere"):
        given = inputs(name, "small")
        exact = in_real_basis(theirs(name, given | {"tolerance": 1e-11}))
        own = [ours(name, given | {"tolerance": t}).coefficients for t in (1e-8, 1e-10)]
        row(name, *(np.abs(c - exact).max() for c in (in_real_basis(theirs(name, given)), *own)))


def curvature():
    axes = np.array([30.0, 20.0, 15.0])
    points = icosphere(6).vertices * axes
    support = 1 / np.linalg.norm(points / axes**2, axis=1)
    exact = support**3 * ((axes**2).sum() - (points**2).sum(axis=1)) / (2 * axes.prod() ** 2)
    given = {"surface": io.write_surface(Path("in.surf.gii"), icosphere(6).with_vertices(points))}
    found = [ours("curvature", given), *(theirs("curvature", given, index) for index in (0, 1))]
    heading("Largest error of mean curvature on a 41k ellipsoid", "Ours", "libigl", "With 2 rings")
    row(*(f"{np.abs(np.abs(mean) / exact - 1).max():.2%}" for mean in found))


def smoothing():
    ball = icosphere(6)
    harmonic = np.polynomial.legendre.Legendre.basis(20)(ball.vertices[:, 0])
    exact = harmonic * np.exp(-20 * 21 / 70**2 * 10**2 / (16 * np.log(2)))
    given = {
        "surface": io.write_surface(Path("in.surf.gii"), ball.with_vertices(70 * ball.vertices)),
        "values": io.write_map(Path("in.shape.gii"), harmonic),
        "fwhm": 10,
    }
    theirs("smooth", given)
    found = ours("smooth", given), io.read_map("out.shape.gii")
    heading("Error on a harmonic of degree 20, smoothed by 10 mm", "Ours", "Workbench")
    row(*(f"{(values - exact).std() / exact.std():.1%}" for values in found))


def odfs():
    heading("100 constrained voxels", "Degree", "Our misfit above cvxpy's", "Our least value")
    for degree in (4, 6, 8):
        given = inputs(name := f"odf-constrained-{degree}")
        (signal, vectors), own = np.load(given["voxels"]).values(), np.float64(ours(name, given))
        misfit = SumOfSquares(vectors, degree, 0.006).misfit
        voxels = zip(signal, own, theirs(name, given), strict=False)
        excess = max((misfit(v, a) / misfit(v, b)).max() for v, a, b in voxels) - 1
        row(degree, f"{excess:.4%}", f"{dense_minimum(own).min():.1e}")

    def least(path):
        values = io.read_image(path, channels=True).values
        values = np.float64(values[values[..., 0] > 0][::10])
        return f"{dense_minimum(values / values[:, :1] / (4 * np.pi) ** 0.5).min():.1e}"

    theirs("odf-csd", given := inputs("odf-csd", "small"))
    peer, files = least("odf.nii.gz"), {k: Path(v) for k, v in given.items() if k != "model"}
    heading("Least value of fibre ODFs, scaled to integral 1", "Ours", "MRtrix")
    row(least(odf(**files, model="csd", out_dir=Path()).odf), peer)


def means():
    heading("Largest distance from pyriemann's result", "Case", "Distance")
    for name, size in (
        ("frechet-mean", "small"),
        ("mean-log-euclidean", "small"),
        ("mean-connectomes", "usual"),
    ):
        own = ours(name, given := inputs(name, size))
        row(name, manifolds.SPD(own.shape[-1]).distance(own, theirs(name, given)).max())


def registration():
    title = "RMS error of image registration in the brain, in mm"
    heading(title, "Voxels, model", "Ours, `mi`", "Ours, `cr`", "SimpleITK", "MRtrix")
    for name in ("image-register", "image-register-affine"):
        for size in ("small", "usual"):
            given = inputs(name, size)
            theirs(name, given)
            found = [ours(name, given | {"metric": metric}) for metric in ("mi", "cr")]
            found.append(read_affine("xfm.txt"))
            if size == "small":
                theirs(name, given, 1)
                found.append(np.loadtxt("matrix.txt"))
            points = io.read_image(given["fixed"]).support().places()[::20]
            gaps = (apply_affine(matrix - given["truth"], points) for matrix in found)
            errors = [np.sqrt((gap**2).sum(axis=1).mean()) for gap in gaps]
            row(f"{BY_NAME[name].size(size)} mm, {given['model']}", *[*errors, ""][:4])


def segmenting():
    given = inputs("segment-pose")
    prior = images.load_model(given["model"]).terms.prior
    shape = np.zeros(prior.mask.shape, np.uint8)
    shape[prior.mask] = segmentation.ilr_inverse(prior.mean).argmax(axis=1)
    scans = images.template_and_scans(given["model"], given["images"])[1]
    truths = [io.read_image(labels).values.astype(int) for _, labels, _ in labelled_crops()[-20:]]

    def overlap(pose, scan, true):
        posed = Raster(shape, pose @ prior.affine).on(scan.grid, 0, "NearestNeighbor")
        return segmentation.dice(posed, true, 3)

    heading("Dice of the posed mean shape, over 20 crops", "Ours", "SimpleITK")
    row(
        *(np.mean([*map(overlap, s("segment-pose", given), scans, truths)]) for s in (ours, theirs))
    )
    own, exact = (side("segment-energy", inputs("segment-energy")) for side in (ours, theirs))
    heading("The energy's minimum over six slices", "Coordinates", "Largest gap from cvxpy's")
    row(len(own), f"{np.abs(own - exact).max():.0e}")


if __name__ == "__main__":
    studies = (spharm, curvature, smoothing, odfs, means, registration, segmenting)
    names = [study.__name__ for study in studies]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--work-dir", type=lambda text: Path(text).resolve(), default=WORK)
    options = parser.parse_args()
    for study in (study for study in studies if study.__name__ in options.only):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            study()
