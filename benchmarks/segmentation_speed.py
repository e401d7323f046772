"""Time segmenting, and its two solvers against cvxpy and SimpleITK's registration. One thread.

python benchmarks/segmentation_speed.py [MODEL_DIR]

Without a model of the hippocampus, one of the same size is trained too briefly to be accurate.
"""

import sys
import tempfile
from pathlib import Path

import cvxpy as cp
import numpy as np
import SimpleITK
from scipy import sparse

from morphosphere.interfaces.segmentation_models import load_model
from morphosphere.io.images import read_image
from morphosphere.io.tables import write_table
from morphosphere.segmentation import Weights, dice, segment_image
from morphosphere.segmentation.rasters import Raster, affine_of, scan_of, translation
from morphosphere.segmentation.simplex import ilr_inverse
from morphosphere.segmentation.views import view_of
from segmentation_accuracy import COLUMNS, cases
from timing import COMMAND, SUBJECTS, heading, row, timed, timed_command


def whole_scans(folder, work):
    model = load_model(folder)
    heading("Segmenting one scan", "", "Function (s)", "Command (s)", "Command (MB)")
    for name, path in (
        ("Crop", cases()[-1][0]),
        ("256³ head", SUBJECTS / "sub-ecog/mri/brain.mgz"),
    ):
        image = read_image(path)
        seconds = timed(lambda image=image: segment_image(image, model), 3)[0]
        words = ("segment", path, "--model", folder, "--out-dir", work / "out")
        row(name, seconds, *timed_command(COMMAND, *words, repeats=3))


def against_cvxpy(model):
    terms, scan = model.terms, scan_of(read_image(cases()[-1][0]))
    view = view_of(scan, terms.template, terms.template.finder.find(scan).pose)
    band = terms.band(view)
    band[:, :20] = band[:, 26:] = False
    energy, weights = terms.energy(view, band), Weights(0.1, 16.0, 0.2)
    modes = np.column_stack([(energy.sampling @ mode).ravel() for mode in energy.modes])
    laplacian = sparse.kron(energy.laplacian, sparse.eye(2))

    def peer():
        eta, alpha = cp.Variable(len(modes)), cp.Variable(modes.shape[1])
        total = (
            cp.sum_squares(eta - energy.evidence.ravel())
            + weights.gradient * cp.quad_form(eta, cp.psd_wrap(laplacian))
            + weights.shape * cp.sum_squares(alpha)
            + weights.residual * cp.sum_squares(eta - energy.mean.ravel() - modes @ alpha)
        )
        cp.Problem(cp.Minimize(total)).solve()
        return eta.value

    (ours, found), (theirs, exact) = timed(lambda: energy.minimise(weights)), timed(peer, 1)
    heading(
        "The energy over six slices", "Unknowns", "Ours (ms)", "cvxpy (ms)", "Ratio", "Differ by"
    )
    gap = np.abs(found.coordinates.ravel() - exact).max()
    row(sum(modes.shape), 1000 * ours, 1000 * theirs, theirs / ours, f"{gap:.0e}")


def itk_image(raster):
    image = SimpleITK.GetImageFromArray(np.ascontiguousarray(raster.values.T))
    image.SetOrigin(raster.affine[:3, 3].tolist())
    image.SetSpacing(raster.grid.spacing.tolist())
    return image


def itk_pose(template, scan):
    method = SimpleITK.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(itk_image(Raster(np.uint8(template.neighbourhood), template.affine)))
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.02, 100, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([2])
    method.SetSmoothingSigmasPerLevel([0.7])
    start = translation(scan.grid.corners.mean(axis=0))
    transform = SimpleITK.AffineTransform(np.eye(3).ravel().tolist(), start[:3, 3].tolist())
    method.SetInitialTransform(transform, inPlace=True)
    method.Execute(itk_image(Raster(template.image, template.affine)), itk_image(scan))
    return affine_of(np.reshape(transform.GetMatrix(), (3, 3)), transform.GetTranslation())


def against_itk(model):
    template, prior = model.terms.template, model.terms.prior
    mean_shape = np.zeros(prior.mask.shape, np.uint8)
    mean_shape[prior.mask] = ilr_inverse(prior.mean).argmax(axis=1)
    pairs = [
        (scan_of(read_image(a)), read_image(b).values.astype(int)) for a, b, _ in cases()[-20:]
    ]
    heading("Affine pose of 20 crops", "", "ms each", "Dice of the posed mean shape")
    for name, method in {
        "Ours, with the search": lambda scan: template.finder.find(scan).pose,
        "SimpleITK's registration, from the centre": lambda scan: itk_pose(template, scan),
    }.items():
        seconds, poses = timed(lambda method=method: [method(scan) for scan, _ in pairs], 1)
        scores = [
            dice(
                Raster(mean_shape, pose @ prior.affine).on(scan.grid, 0, "NearestNeighbor"), true, 3
            )
            for pose, (scan, true) in zip(poses, pairs, strict=True)
        ]
        row(name, 1000 * seconds / len(pairs), float(np.mean(scores)))


if __name__ == "__main__":
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        folder = Path(sys.argv[1]) if sys.argv[1:] else work / "model"
        if not sys.argv[1:]:
            table = write_table(work / "scans.tsv", COLUMNS, cases()[:81])
            timed_command(
                COMMAND, "train-segmentation", table, "--samples=50000", "--out-dir", folder
            )
        whole_scans(folder, work)
        against_cvxpy(load_model(folder))
        against_itk(load_model(folder))
