"""ODFs, their maps and tensors, against formulas and DIPY."""

import json

import numpy as np
import pytest
from dipy.core.sphere import Sphere
from dipy.reconst.shm import sh_to_sf

import odf_references as reference
from morphosphere.core import InputError
from morphosphere.diffusion import (
    csa_model,
    evaluate_odf,
    fit_odf,
    fit_tensor,
    generalised_fa,
    odf_entropy,
    odf_peaks,
    turn_odf,
)
from morphosphere.diffusion.measures import entropy_and_peaks
from morphosphere.diffusion.simulation import fibre_odf, fibre_signal, spread_directions
from morphosphere.diffusion.tensor import tensor_matrices
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.interfaces.nodes.odf_convert import odf_convert
from morphosphere.io.dipy_bases import BASES
from scans import angles, crossings, values_of, write_scan

POINTS = reference.spiral(400)


def series(values, degree):
    return np.linalg.lstsq(reference.basis(POINTS, degree)[0], values.T)[0].T


def rotations(rng, count):
    return np.linalg.qr(rng.normal(size=(count, 3, 3)))[0]


def test_one_fibres_odf_is_the_gaussians(rng):
    fibres = rng.normal(size=(5, 1, 3))
    fit = fit_odf(fibre_signal(fibres, 1000, POINTS), csa_model(POINTS, 12, 0.0))
    # Degree 12 leaves out about under 2% of a peak of 0.45.
    values = evaluate_odf(fit.coefficients, POINTS)
    np.testing.assert_allclose(values, fibre_odf(fibres, POINTS), atol=0.009)


def test_gfa_and_entropy_of_a_power_of_the_cosine(rng):
    """For f = 5 z^4 / (4 pi), the mean square is 25/9 of the squared mean."""
    coefficients = series(5 * (rotations(rng, 4)[:, 0] @ POINTS.T) ** 4 / (4 * np.pi), 4)
    np.testing.assert_allclose(generalised_fa(coefficients), np.sqrt(1 - 9 / 25))
    np.testing.assert_allclose(odf_entropy(coefficients), np.log(4 * np.pi / 5) + 4 / 5, atol=2e-4)


@pytest.mark.parametrize("grid", [(), (0,), (2, 15, 15)])
def test_entropy_keeps_the_shape_of_a_volume(grid):
    uniform = np.broadcast_to(np.eye(15)[0] / np.sqrt(4 * np.pi), (*grid, 15))
    expected = np.full(grid, np.log(4 * np.pi), np.float32)
    np.testing.assert_allclose(odf_entropy(uniform), expected, atol=1e-5, strict=True)


def test_a_size_scales_the_peak_and_leaves_the_entropy(rng):
    """The same function, whose peak of 5 / (4 pi) is over the threshold only at full size."""
    coefficients = series(5 * (rotations(rng, 3)[:, 0] @ POINTS.T) ** 4 / (4 * np.pi), 4)
    entropy, peaks = entropy_and_peaks(coefficients, np.array([2, 0.125, 0]), 0.1)
    np.testing.assert_allclose(entropy, np.log(4 * np.pi / 5) + 4 / 5, atol=2e-4)
    np.testing.assert_allclose(np.linalg.norm(peaks, axis=2).sum(axis=1), [10 / (4 * np.pi), 0, 0])


def test_peaks_of_three_perpendicular_lobes(rng):
    axes, heights = rotations(rng, 200), np.array([0.5, 0.3, 0.1])
    peaks = odf_peaks(series(heights @ (axes @ POINTS.T) ** 8, 8), count=4)
    assert angles(peaks[:, :3], axes).max() < 1e-4
    np.testing.assert_allclose(
        np.linalg.norm(peaks, axis=2), np.tile([*heights, 0], (200, 1)), atol=1e-8
    )
    assert not odf_peaks(np.eye(15)[:1]).any()


def test_a_turned_odf_has_its_values_in_the_turned_directions(rng):
    coefficients, turn = rng.normal(size=(3, 45)), rotations(rng, 1)[0]
    turned = evaluate_odf(turn_odf(coefficients, turn), POINTS @ turn.T)
    np.testing.assert_allclose(turned, coefficients @ reference.basis(POINTS, 8)[0].T, atol=1e-10)


def test_a_gaussians_tensor_is_recovered(rng):
    axes, values = rotations(rng, 20), np.array([1.5e-3, 0.6e-3, 0.3e-3])
    tensors, g = axes * values @ axes.transpose(0, 2, 1), spread_directions(12)
    b = np.tile([700.0, 1200.0], 6)
    fit = fit_tensor(np.exp(-b * np.einsum("ni,vij,nj->vn", g, tensors, g)), b, g)
    np.testing.assert_allclose(tensor_matrices(fit.components), tensors, atol=1e-12)
    assert angles(fit.direction, axes[:, :, 0]).max() < 1e-5
    np.testing.assert_allclose(fit.md, 0.8e-3)
    np.testing.assert_allclose(fit.fa, np.sqrt(0.5 * (0.9**2 + 0.3**2 + 1.2**2) / 2.7))


def test_tensors_of_noise_are_positive_definite(rng):
    fit = fit_tensor(rng.uniform(-0.5, 2, (3000, 6)), np.full(6, 1000.0), spread_directions(6))
    assert fit.raised.mean() > 0.5
    assert np.linalg.eigvalsh(tensor_matrices(fit.components.astype(np.float32))).min() > 0
    assert fit.fa.max() < 1


def test_deconvolution_resolves_a_crossing_with_its_own_response(rng, tmp_path):
    _, b, vectors, _ = crossings(rng)
    axes = rotations(rng, 200).reshape(10, 5, 4, 3, 3)
    fibres = np.stack([axes[..., 0], 0.5 * axes[..., 0] + 0.75**0.5 * axes[..., 1]], -2)
    fibres[:4, ..., 1, :] = fibres[:4, ..., 0, :]
    scan = write_scan(tmp_path / "scan", 500 * fibre_signal(fibres, b, vectors), b, vectors)
    fit = execute(odf, out_dir=tmp_path, model="csd", **scan)
    single = series(500 * fibre_signal(np.eye(3)[2:], 2000, POINTS), 8)[[0, 3, 10, 21, 36]]
    np.testing.assert_allclose(np.loadtxt(fit.response), single, atol=0.5)
    peaks = values_of(fit.peaks).reshape(10, 5, 4, 3, 3)[4:, ..., :2, :]
    # Non-negativity blurs a lobe of degree 8, and draws two at 60 degrees towards each other.
    assert angles(peaks[..., None, :], fibres[4:, ..., None, :, :]).min(axis=-2).max() < 4
    np.testing.assert_allclose(values_of(fit.density), 1, atol=0.06)
    assert json.loads(fit.sidecar.read_text())["ODFType"] == "fibre ODF"


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("axes", ["world", "image"])
def test_dipy_reads_the_same_function(basis, axes, rng, tmp_path):
    turn, affine = rotations(rng, 1)[0], np.eye(4)
    affine[:3, :3] = turn * [2, 2, 3]
    fit = execute(odf, out_dir=tmp_path, **write_scan(tmp_path / "s", *crossings(rng)[:3], affine))
    converted = execute(odf_convert, odf=fit.odf, basis=basis, axes=axes, out_dir=tmp_path)
    name, _, legacy = basis.partition("-")
    sphere = Sphere(xyz=POINTS @ turn if axes == "image" else POINTS)
    theirs = sh_to_sf(
        values_of(converted.odf), sphere, sh_order_max=8, basis_type=name, legacy=bool(legacy)
    )
    np.testing.assert_allclose(
        theirs, values_of(fit.odf) @ reference.basis(POINTS, 8)[0].T, atol=1e-6
    )
    if (basis, axes) != ("tournier07", "world"):
        with pytest.raises(InputError, match="by its sidecar"):
            execute(odf_convert, odf=converted.odf, out_dir=tmp_path / "twice")


def test_a_crossings_tensor_hardly_depends_on_how_it_lay(rng):
    """Among these uneven directions, a plain weighted fit varies by 5e-6 mm^2/s."""
    turns, directions = rotations(rng, 40), spread_directions(64)
    signal = fibre_signal(np.array([[1, 0, 0], [0.3, 1, 0]]) @ turns.mT, 2000, directions)
    fitted = tensor_matrices(fit_tensor(signal, np.full(64, 2000.0), directions).components)
    assert np.linalg.norm((turns.mT @ fitted @ turns).std(axis=0)) < 2e-6


def test_tensors_of_every_shape_get_the_eigenvalues_and_axes_that_made_them(rng):
    """Gaps from none to wide, on both sides of where the formula gives way to LAPACK."""
    gaps = 10 ** rng.uniform(-7, 0, (2000, 2)) * (rng.random((2000, 2)) > 0.1)
    values = 4e-4 * (1 + np.column_stack([gaps.sum(axis=1), gaps[:, 1], np.zeros(2000)]))
    frames = np.linalg.qr(rng.normal(size=(2000, 3, 3))).Q
    frames[:100] = np.eye(3)[[1, 2, 0]]
    g = spread_directions(12)
    fit = fit_tensor(
        np.exp(-1000 * ((g @ frames) ** 2 @ values[..., None])[..., 0]), np.full(12, 1e3), g
    )
    np.testing.assert_allclose(fit.eigenvalues, values, rtol=1e-10)
    is_clear = gaps[:, 0] > 1e-5
    assert np.abs(np.cross(fit.direction, frames[..., 0]))[is_clear].max() < 1e-7
