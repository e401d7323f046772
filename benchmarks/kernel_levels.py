"""What the image's portable kernels cost the ODF solver, which leans most on vector registers."""

import multiprocessing
import os
import tempfile
import time

import nibabel as nib
import numpy as np
from llvmlite import binding

from morphosphere.core.compiled.cache import runnable_targets
from morphosphere.diffusion import csa_model, fit_odf
from timing import DATA, heading, row


def fit():
    """The least CPU time of five fits, and the coefficients."""
    dwi = DATA / "dwi"
    b, vectors = np.loadtxt(dwi / "hardi.bval"), np.loadtxt(dwi / "hardi.bvec").T
    mask = nib.load(dwi / "hardi_mask.nii.gz").get_fdata() > 0
    signal = nib.load(dwi / "hardi.nii.gz").get_fdata()[mask]
    signal = signal[:, b == 2000] / signal[:, b == 0].mean(1)[:, None]
    model, times = csa_model(vectors[b == 2000], 8), []
    for _ in range(5):
        start = time.process_time()
        coefficients = fit_odf(signal, model).coefficients
        times.append(time.process_time() - start)
    return min(times), coefficients


if __name__ == "__main__":
    host = ("", binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten())
    heading("ODFs of degree 8 for 8,865 voxels", "Compiled for", "CPU s", "Largest difference")
    results = []
    for _, name, features in reversed(runnable_targets(host)):
        with tempfile.TemporaryDirectory() as cache:
            os.environ.update(
                NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features, NUMBA_CACHE_DIR=cache
            )
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                results.append(pool.apply(fit))
        row(name, results[-1][0], f"{np.abs(results[-1][1] - results[0][1]).max():.0e}")
