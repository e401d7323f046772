"""The poster's theorems and methods."""

import numpy as np
import pytest
from scipy.special import roots_legendre

import odf_references as reference
from morphosphere.diffusion import csa_model, fit_odf, least_eigenvalues, multiplication_matrix
from morphosphere.diffusion.eigenvalues import extrapolated_minimum
from morphosphere.diffusion.even_harmonics import hemisphere
from morphosphere.diffusion.simulation import fibre_signal, spread_directions, with_rician_noise

POINTS = reference.spiral(300)


def series(values, degree):
    return np.linalg.lstsq(reference.basis(POINTS, degree)[0], values)[0]


def test_the_matrix_of_z_squared():
    """Its entries are moments of the sphere; its largest eigenvalue is a Gauss node squared."""
    square = series(POINTS[:, 2] ** 2, 2)
    expected = np.diag([1 / 3, 1 / 5, 3 / 5, 1 / 5])
    np.testing.assert_allclose(multiplication_matrix(square, 1), expected, atol=1e-12)
    largest = -least_eigenvalues(-square, 6)
    nodes = [roots_legendre(level + 2)[0].max() ** 2 for level in range(7)]
    np.testing.assert_allclose(largest, nodes, atol=1e-12)


@pytest.mark.parametrize("degree", [4, 8])
def test_least_eigenvalues_fall_to_the_minimum_from_above(degree, rng):
    coefficients = rng.normal(size=(degree + 1) * (degree + 2) // 2)
    least = reference.dense_minimum(coefficients[None])[0]
    direct = [np.linalg.eigvalsh(multiplication_matrix(coefficients, n))[0] for n in range(13)]
    assert (np.diff(direct) <= 1e-12).all()
    eigenvalues = least_eigenvalues(coefficients, 40)
    np.testing.assert_allclose(eigenvalues[:13], direct, atol=1e-12)
    excess = eigenvalues - least
    assert excess.min() > 0
    # The excess goes as 1 / l^2, so doubling l leaves a little over a quarter.
    assert 0.22 < excess[40] / excess[20] < 0.35
    assert abs(extrapolated_minimum(eigenvalues[:21], degree) - least) < excess[20] / 2


def test_a_positive_matrix_does_not_make_an_odf_non_negative():
    dipping = series(0.98 - POINTS[:, 2] ** 2, 4)
    assert least_eigenvalues(dipping, 4)[-1] > 0


@pytest.mark.parametrize("degree", [4, 6])
def test_the_methods_rank_as_their_constraints_say(degree, rng):
    directions = spread_directions(60)
    signal = with_rician_noise(fibre_signal(rng.normal(size=(8, 1, 3)), 3000, directions), 10, rng)
    model, methods = (
        csa_model(directions, degree, 0.0),
        ("least-squares", "grid", "exact", "eigenvalue"),
    )
    free, grid, exact, margin = (fit_odf(signal, model, method) for method in methods)
    on_grid = grid.coefficients @ reference.basis(hemisphere(3).directions, degree)[0].T
    assert on_grid.min() > -1e-6
    assert free.minimum.min() < 10 * grid.minimum.min() < -1e-3
    assert reference.dense_minimum(margin.coefficients).min() > -1e-3
    for looser, tighter in ((free, grid), (grid, exact), (exact, margin)):
        assert (looser.misfit <= tighter.misfit * (1 + 1e-3)).all()
    assert (exact.misfit < 1.01 * grid.misfit).all()
    for fit in (free, grid, margin):
        np.testing.assert_allclose(
            fit.minimum, reference.dense_minimum(fit.coefficients), atol=1e-4
        )
