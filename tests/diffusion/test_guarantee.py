"""No written ODF is negative anywhere, and none could fit better."""

import nibabel as nib
import numpy as np
import pytest
from dipy.core.gradients import gradient_table
from dipy.core.sphere import Sphere
from dipy.data import get_fnames
from dipy.reconst.shm import CsaOdfModel

import odf_references as reference
from morphosphere.core import InputError
from morphosphere.diffusion import certified_minimum, csa_model, csd_model, fit_odf
from morphosphere.diffusion.simulation import fibre_signal, spread_directions, with_rician_noise
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.io.gradients import read_bids_gradients
from scans import crossings, values_of, write_scan

RESPONSE = [1.0, -0.45, 0.15, -0.04, 0.008, -0.0015, 0.0003]
DIRECTIONS = spread_directions(100)


def noisy(rng, count, snr=5):
    return with_rician_noise(
        fibre_signal(rng.normal(size=(count, 2, 3)), 2000, DIRECTIONS), snr, rng
    )


def check_written(fit, every=1):
    inside = values_of(fit.mask) > 0
    coefficients, certified = (values_of(path)[inside][::every] for path in (fit.odf, fit.minimum))
    found = reference.dense_minimum(coefficients)
    assert fit.converged
    assert certified.min() >= 0
    # The map is stored in float32.
    assert (found >= certified - 1e-8).all()
    assert np.median(found - certified) < 2e-5
    np.testing.assert_allclose(coefficients[:, 0] * np.sqrt(4 * np.pi), 1, rtol=1e-7)
    assert not values_of(fit.odf)[~inside].any()


@pytest.mark.parametrize(("model", "every"), [("csa", 1), ("harmonics", 5)])
def test_real_slices_are_nowhere_negative(model, every, hardi_fits):
    check_written(hardi_fits[model], every)


@pytest.mark.parametrize("model", ["csa", "csd"])
def test_a_noisy_crop_is_nowhere_negative(model, tmp_path):
    scan = dict(zip(("dwi", "bval", "bvec"), get_fnames(name="small_64D"), strict=True))
    fit = execute(odf, out_dir=tmp_path, model=model, deconvolution="harmonics", **scan)
    assert fit.voxels == 1000
    assert fit.constrained_voxels > 700
    check_written(fit)


@pytest.mark.parametrize("degree", [4, 6, 8, 10, 12])
@pytest.mark.parametrize("regularisation", [0.0, 0.006])
def test_noise_at_snr_5_is_nowhere_negative(degree, regularisation, rng, tmp_path):
    scan = write_scan(tmp_path / "scan", *crossings(rng, count=100, snr=5)[:3])
    fit = execute(odf, out_dir=tmp_path, degree=degree, regularisation=regularisation, **scan)
    assert fit.constrained_voxels > 5
    check_written(fit)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("degree", [4, 6, 8, 10])
@pytest.mark.parametrize("response", [None, RESPONSE])
def test_the_fit_is_as_good_as_cvxpys(degree, response, rng):
    signal, weight = noisy(rng, 12), 0.0 if response else 0.006
    model = csd_model(DIRECTIONS, response, degree) if response else csa_model(DIRECTIONS, degree)
    fit, peer = fit_odf(signal, model), reference.SumOfSquares(DIRECTIONS, degree, weight, response)
    assert fit.constrained.any()
    for one, ours, misfit in zip(
        signal, fit.coefficients * fit.mass[:, None], fit.misfit, strict=True
    ):
        reached = peer.misfit(one, ours)
        # The aim is 0.1%; the floor that survives float32 costs a few parts in 100,000.
        assert (reached <= peer.misfit(one, peer.solve(one)) * (1 + 2e-4)).all()
        assert misfit == pytest.approx(np.sqrt(reached[0] / len(one)), rel=1e-5)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_voxels_that_were_non_negative_equal_dipys(hardi, hardi_fits):
    gradients = read_bids_gradients(hardi["bval"], hardi["bvec"], nib.load(hardi["dwi"]).affine)
    used, inside, points = gradients.b != 1000, values_of(hardi["mask"]) > 0, reference.spiral(200)
    table = gradient_table(gradients.b[used], bvecs=gradients.vectors[used])
    peer = CsaOdfModel(table, 8, smooth=0.006).fit(values_of(hardi["dwi"])[inside][::4, used])
    theirs = np.linalg.lstsq(reference.basis(points, 8)[0], peer.odf(Sphere(xyz=points)).T)[0].T
    least, ours = reference.dense_minimum(theirs), values_of(hardi_fits["csa"].odf)[inside][::4]
    changed = np.abs(ours - theirs).max(axis=1) > 2e-6
    assert not changed[least > 0].any()
    assert changed[least < -1e-4].all()
    assert 0.04 < changed.mean() < 0.08


def test_a_non_negative_odf_that_is_no_sum_of_squares_is_kept():
    """Motzkin's form, lifted a little, lies outside the cone of sums of squares."""
    x, y, z = DIRECTIONS.T
    values = x**4 * y**2 + x**2 * y**4 + z**6 - 3 * (x * y * z) ** 2 + 1e-3
    peer = reference.SumOfSquares(DIRECTIONS, 6, 0.0, RESPONSE)
    truth = np.linalg.lstsq(peer.basis, values)[0]
    signal = peer.basis @ (truth / peer.gain)
    assert np.abs(peer.solve(signal) - truth).max() > 1e-3
    fit = fit_odf(signal[None], csd_model(DIRECTIONS, RESPONSE, 6))
    np.testing.assert_allclose(fit.coefficients[0] * fit.mass[0], truth, atol=1e-7)


@pytest.mark.parametrize("degree", [2, 4, 8, 12])
@pytest.mark.parametrize("offset", [-3e-7, 3e-7, 0.2])
def test_the_bound_on_a_flat_valley(degree, offset, rng):
    """(a.u)^2 + offset is least along a whole circle, where a search from a grid goes astray."""
    points, axis = reference.spiral(300), rng.normal(size=3)
    values = (points @ axis) ** 2 / (axis @ axis) + offset
    bound = certified_minimum(np.linalg.lstsq(reference.basis(points, degree)[0], values)[0][None])
    assert offset - 1e-5 <= bound[0] <= offset
    assert (bound[0] < 0) == (offset < 0)


def test_a_voxel_does_not_depend_on_its_company_or_on_threads(rng, monkeypatch):
    signal, model = noisy(rng, 600), csa_model(DIRECTIONS)
    fits = []
    for threads in ("1", "2"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        fits.append(fit_odf(signal, model).coefficients)
    np.testing.assert_array_equal(*fits)
    np.testing.assert_allclose(fit_odf(signal[::-7], model).coefficients, fits[0][::-7], atol=1e-7)


@pytest.mark.parametrize("response", [None, RESPONSE])
def test_extreme_signals_give_valid_odfs(response, rng):
    model = csd_model(DIRECTIONS, response) if response else csa_model(DIRECTIONS, 8, 0.0)
    clean = fibre_signal(np.eye(3)[:, None], 10_000, DIRECTIONS)
    signal = np.vstack(
        [np.zeros(100), np.full(100, 9), np.eye(100)[:9], rng.integers(-1, 3, (40, 100)), clean]
    )
    fit = fit_odf(signal, model)
    assert fit.converged
    assert reference.dense_minimum(fit.coefficients).min() >= 0
    np.testing.assert_allclose(fit.coefficients[:2, 1:], 0, atol=1e-7)
    with pytest.raises(InputError, match="finite"):
        fit_odf(signal * np.nan, model)
