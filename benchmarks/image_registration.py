"""Image registration against SimpleITK and MRtrix, on a known motion. Run with one thread."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from nibabel.affines import apply_affine
from scipy import ndimage

from morphosphere.core import Volume
from morphosphere.io import read_image, write_image
from morphosphere.io.itk import read_affine
from morphosphere.manifolds import RigidMotions
from morphosphere.registration import register_images
from timing import COMMAND, SUBJECTS, heading, row, timed, timed_command

TRUTH = RigidMotions(3).unchart(np.eye(4), np.array([0.12, -0.1, 0.15, 5, -4, 6]))
STRETCH = np.array([[1.06, 0.03, 0, 0], [0, 0.95, 0, 0], [0, -0.02, 1.03, 0], [0, 0, 0, 1]])


def image_pair(folder, step, truth):
    """A real T1w brain, and a moved copy, each with its own noise."""
    full, rng = read_image(SUBJECTS / "sub-ecog/mri/brain.mgz"), np.random.default_rng(0)
    to_source = np.linalg.inv(full.affine) @ np.linalg.inv(truth) @ full.affine
    moved, paths = ndimage.affine_transform(full.values, to_source, order=1), []
    for name, values in (("fixed", full.values), ("moving", moved)):
        coarse = ndimage.uniform_filter(values, step)[::step, ::step, ::step]
        noisy = (coarse + (coarse > 0) * rng.normal(0, 4, coarse.shape)).clip(0)
        affine = full.affine @ np.diag([step, step, step, 1])
        paths.append(write_image(folder / f"{name}.nii", Volume(noisy, affine)))
    return paths


def with_simpleitk(paths, model, samples):
    fixed, moving = map(sitk.ReadImage, paths)
    kind = sitk.Euler3DTransform() if model == "rigid" else sitk.AffineTransform(3)
    transform = sitk.CenteredTransformInitializer(fixed, moving, kind)
    method, shrink = sitk.ImageRegistrationMethod(), np.array([4, 2, 1])
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    shares = np.minimum(1, samples * shrink**3 / fixed.GetNumberOfPixels())
    method.SetMetricSamplingPercentagePerLevel(shares.tolist(), 1)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2, 0.01, 200, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel(shrink.tolist())
    method.SetSmoothingSigmasPerLevel([2, 1, 0])
    method.SmoothingSigmasAreSpecifiedInPhysicalUnitsOff()
    method.SetInitialTransform(transform)
    sitk.WriteTransform(method.Execute(fixed, moving), paths[0].with_name("itk.txt"))
    return read_affine(paths[0].with_name("itk.txt"))


def with_mrtrix(paths, model):
    found = paths[0].with_name("mrtrix.txt")
    options = ["-type", model, f"-{model}", found, "-nthreads", "0", "-quiet", "-force"]
    subprocess.run(["mrregister", *paths[::-1], *options], check=True)
    return np.loadtxt(found)


def compare(folder, step, model):
    truth = TRUTH if model == "rigid" else TRUTH @ STRETCH
    paths = image_pair(folder, step, truth)
    fixed = read_image(paths[0])
    points = apply_affine(fixed.affine, np.argwhere(fixed.values > 0)[::20])
    calls = {
        "ours": lambda: register_images(*map(read_image, paths), model=model).matrix,
        "ours, `cr`": lambda: (
            register_images(*map(read_image, paths), model=model, metric="cr").matrix
        ),
        "SimpleITK, 20,000 samples": lambda: with_simpleitk(paths, model, 20_000),
        "SimpleITK, 80,000 samples": lambda: with_simpleitk(paths, model, 80_000),
    }
    if step > 1:
        calls["`mrregister`"] = lambda: with_mrtrix(paths, model)
    ours = None
    for name, call in calls.items():
        seconds, matrix = timed(call, 3 if name == "ours" else 1)
        ours = ours or seconds
        error = np.sqrt((apply_affine(matrix - truth, points) ** 2).sum(axis=1).mean())
        row(f"{step} mm, {model}", name, seconds, seconds / ours, error)
    seconds, peak = timed_command(
        COMMAND, "image-register", *paths, "--model", model, "--out-dir", folder
    )
    row(f"{step} mm, {model}", f"`image-register`, {peak:.0f} MB", seconds, "", "")


if __name__ == "__main__":
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    heading("From files to a matrix", "Images", "Method", "s", "Ratio", "RMS error in mm")
    with tempfile.TemporaryDirectory() as scratch:
        for case in ((3, "rigid"), (3, "affine"), (1, "rigid"), (1, "affine")):
            compare(Path(scratch), *case)
