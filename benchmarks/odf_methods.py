"""The poster's comparison, on synthetic voxels of one to three fibres at several noise levels.

The fibres are perpendicular. Fits are at degree 4 without regularisation, for 81 directions at b =
3000.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.diffusion import csa_model, evaluate_odf, fit_odf, odf_peaks
from morphosphere.diffusion.even_harmonics import hemisphere
from morphosphere.diffusion.on_grid import nearest_on_grid
from morphosphere.diffusion.simulation import (
    fibre_odf,
    fibre_signal,
    spread_directions,
    with_rician_noise,
)
from odf_references import dense_minimum
from scans import angles
from timing import heading, row

METHODS, VOXELS, DEGREE = ("least-squares", "grid", "eigenvalue", "exact"), 100, 4
DIRECTIONS, GRID = spread_directions(81), hemisphere(4)
generator, model = np.random.default_rng(0), csa_model(DIRECTIONS, DEGREE, 0.0)

heading(
    f"Degree {DEGREE}, unregularised, b = 3000: {', '.join(METHODS)}",
    *("Fibres", "SNR", "Least value", "L2 distance to the truth", "Peak error, degrees"),
)
for count in (1, 2, 3):
    for snr in (5, 10, 30):
        fibres = Rotation.random(VOXELS, rng=generator).as_matrix()[:, :count]
        signal = with_rician_noise(fibre_signal(fibres, 3000, DIRECTIONS), snr, generator)
        truth, scores = fibre_odf(fibres, GRID.directions), []
        for method in METHODS:
            fitted = fit_odf(signal, model, method).coefficients
            distance = np.sqrt((evaluate_odf(fitted, GRID.directions) - truth) ** 2 @ GRID.weights)
            peaks = odf_peaks(fitted, count)[:, None]
            errors = np.where(peaks.any(axis=-1), angles(peaks, fibres[:, :, None]), 90).min(axis=2)
            least = dense_minimum(fitted).min()
            scores.append((f"{least:.1g}", f"{distance.mean():.3f}", f"{errors.mean():.1f}"))
        row(count, snr, *(" / ".join(column) for column in zip(*scores, strict=True)))

heading(
    "Misfit above a bound that no non-negative ODF beats (a grid of 20,481), SNR 5",
    *("Degree", "Median", "Largest"),
)
signal = with_rician_noise(fibre_signal(fibres[:40, :2], 3000, DIRECTIONS), 5, generator)
for degree in (4, 6, 8):
    model = csa_model(DIRECTIONS, degree, 0.0)
    free = model.free_odf(target := model.target(signal))
    relaxed = nearest_on_grid(free, model.covariance, hemisphere(6).directions)
    excess = (fit_odf(signal, model).misfit / model.misfit(target, relaxed - free)) ** 2 - 1
    row(degree, f"{np.median(excess):.3%}", f"{excess.max():.3%}")
