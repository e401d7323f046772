"""Mixtures of fibres: the solver, its certificate, its crossings, and the slow methods."""

import numpy as np
import pytest
from scipy.optimize import nnls

import odf_references as reference
from fibre_references import crossing_scan, mrtrix_csd, noisy_response, scored
from morphosphere.core import InputError
from morphosphere.diffusion import (
    Responses,
    csa_model,
    csd_model,
    evaluate_odf,
    fibre_model,
    fit_fibres,
    fit_odf,
    odf_peaks,
)
from morphosphere.diffusion.fibres.active_set import nonnegative_weights
from morphosphere.diffusion.simulation import fibre_signal, spread_directions, with_rician_noise
from scans import angles

DIRECTIONS = spread_directions(60)


def model_of(directions, b, snr=1e6, **settings):
    responses = Responses.of_shell(b, noisy_response(b, snr))
    return fibre_model(np.full(len(directions), b), directions, responses, **settings)


@pytest.mark.parametrize("rows", [5, 30, 80])
def test_the_weights_are_scipys(rows, rng):
    matrix, targets = rng.normal(size=(rows, 40)), rng.normal(size=(30, rows))
    matrix, targets = np.vstack([matrix, 0.01 * np.eye(40)]), np.pad(targets, [(0, 0), (0, 40)])
    weights, slopes = nonnegative_weights(matrix.T @ matrix, targets @ matrix)
    # The search ends at slopes of 1e-10, and the least curvature is 1e-4.
    np.testing.assert_allclose(weights, [nnls(matrix, y)[0] for y in targets], atol=1e-6)
    np.testing.assert_allclose(slopes, (targets - weights @ matrix.T) @ matrix, atol=1e-9)


def test_the_gap_bounds_what_scipy_saves(rng):
    model = model_of(DIRECTIONS, 2000)
    signal = with_rician_noise(fibre_signal(rng.normal(size=(10, 2, 3)), 2000, DIRECTIONS), 15, rng)
    values, vectors = np.linalg.eigh(model.penalty)
    system = np.vstack([model.columns, (vectors * np.sqrt(values.clip(0))).T])
    for target, amounts, gap in zip(signal, *model.amounts(signal), strict=True):
        target = np.pad(target, (0, len(values)))
        ours, best = np.sum((system @ amounts - target) ** 2), nnls(system, target)[1] ** 2
        assert ours <= best * (1 + 1e-4)
        assert gap < 1e-3


@pytest.mark.parametrize(("degree", "count"), [(2, 6), (6, 60), (10, 20), (12, 12), (12, 60)])
def test_no_value_is_below_the_stated_minimum(degree, count, rng):
    directions = spread_directions(count)
    clean = fibre_signal(rng.normal(size=(10, 1, 3)), 3000, directions)
    odd = [np.zeros(count), np.ones(count), -np.ones(count), *np.eye(count)[:3] * 1e6]
    signal = np.vstack([clean, with_rician_noise(clean, 5, rng), odd])
    fit = fit_fibres(signal, model_of(directions, 3000, degree=degree))
    assert fit.converged
    assert fit.minimum.min() > 0
    assert (reference.dense_minimum(fit.coefficients) >= fit.minimum - 1e-9).all()
    assert reference.dense_minimum(fit.fod[:20]).min() >= 0
    np.testing.assert_allclose(fit.coefficients[:, 0] * np.sqrt(4 * np.pi), 1, rtol=1e-7)


def test_thirty_directions_resolve_45_degrees_with_91_coefficients(rng):
    directions, signal, fibres = crossing_scan(rng, 30, 3000, 1e6, 45, 20)
    fit = fit_fibres(signal, model_of(directions, 3000))
    assert fit.coefficients.shape == (20, 91)
    assert angles(odf_peaks(fit.fod, 2)[:, :, None], fibres[:, None]).min(axis=1).max() < 6
    np.testing.assert_allclose(fit.mass, 1, atol=0.03)


@pytest.mark.parametrize(("count", "b", "snr"), [(90, 3000, 30), (60, 2000, 20)])
def test_crossings_are_resolved_as_often_as_by_mrtrix(count, b, snr, mrtrix, rng, tmp_path):
    directions, signal, fibres = crossing_scan(rng, count, b, snr, np.repeat([45, 60], 200), 400)
    theirs = mrtrix_csd(tmp_path, directions, b, signal, noisy_response(b, snr), mrtrix)
    ours = fit_fibres(signal, model_of(directions, b, snr)).fod
    for part in np.s_[:200, 200:]:
        own, peer = (scored(fods[part], fibres[part]) for fods in (ours, theirs))
        # Near 100%, chance moves a share of 200 voxels by two of them.
        assert own[0] >= peer[0] - 0.01
        assert own[1] <= peer[1]


def test_fluid_has_no_peak_and_a_faint_clear_fibre_keeps_its_own(rng):
    fluid = with_rician_noise(np.full((200, 60), 2 * np.exp(-6)), 20, rng)
    faint = with_rician_noise(0.1 * fibre_signal(np.eye(3)[:, None], 2000, DIRECTIONS), 300, rng)
    fit = fit_fibres(np.vstack([fluid, faint]), model_of(DIRECTIONS, 2000))
    peaks = odf_peaks(fit.fod, threshold=0.1)
    assert peaks[:200].any(axis=(1, 2)).mean() < 0.05
    # A uniform ODF has 0.08, and one fibre over 2.
    assert np.median(evaluate_odf(fit.coefficients[:200], DIRECTIONS).max(axis=1)) < 0.2
    assert angles(peaks[200:, 0], np.eye(3)).max() < 3
    assert peaks[200:, 0].any(axis=1).all()


@pytest.mark.parametrize("shape", [(), (0,), (2, 3, 2)])
def test_a_fit_takes_any_leading_shape(shape, rng):
    signal = fibre_signal(rng.normal(size=(*shape, 2, 3)), 2000, DIRECTIONS)
    for fitter, model in (
        (fit_odf, csa_model(DIRECTIONS)),
        (fit_fibres, model_of(DIRECTIONS, 2e3)),
    ):
        shaped, flat = fitter(signal, model), fitter(signal.reshape(-1, 60), model)
        assert shaped.minimum.shape == shaped.mass.shape == shape
        assert odf_peaks(shaped.coefficients).shape == (*shape, 3, 3)
        np.testing.assert_array_equal(shaped.coefficients.ravel(), flat.coefficients.ravel())
        with pytest.raises(InputError, match=r"of shape \(\.\.\., 60\)"):
            fitter(signal[..., 1:], model)


def test_the_sources_methods_finish_on_fibre_odfs(rng):
    signal = with_rician_noise(fibre_signal(rng.normal(size=(3, 2, 3)), 2000, DIRECTIONS), 20, rng)
    model, told = csd_model(DIRECTIONS, noisy_response(2000, 20)), []
    grid, exact, margin = (
        fit_odf(signal, model, method, lambda *counts: told.append(counts))
        for method in ("grid", "exact", "eigenvalue")
    )
    assert told == [(3, 3), (3, 3), (1, 3), (1, 3), (1, 3)]
    assert reference.dense_minimum(margin.coefficients).min() > -1e-3
    assert (grid.misfit <= exact.misfit).all()
    assert (exact.misfit <= margin.misfit).all()
    assert (margin.misfit < 1.3 * exact.misfit).all()
