import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError, Spharm, harmonic_basis
from morphosphere.core.icosphere import icosphere
from morphosphere.io import read_sphere, read_surface
from morphosphere.surface import effective_fwhm, evaluate_spharm, fit_spharm, select_degree
from shapes import cube, ellipsoid, random_directions


def _degrees(top):
    return np.repeat(np.arange(top + 1), 2 * np.arange(top + 1) + 1)


@pytest.mark.parametrize(("degree", "channels"), [(0, 1), (1, 2), (6, 3), (17, 4), (50, 3)])
def test_coefficients_equal_dense_least_squares(degree, channels, rng):
    points = random_directions(5 * (degree + 2) ** 2, degree)
    values = 100 + 30 * rng.normal(size=(len(points), channels))
    basis = harmonic_basis(points, degree)
    fit = fit_spharm(values, points, degree=degree)
    assert fit.converged
    dense = np.linalg.solve(basis.T @ basis, basis.T @ values)
    np.testing.assert_allclose(fit.series.coefficients, dense, rtol=0, atol=1e-6)


def test_a_real_hemisphere_equals_dense_least_squares(data):
    surf = data / "freesurfer/sub-ecog/surf"
    white, sphere = read_surface(surf / "rh.white"), read_sphere(surf / "rh.sphere.reg")
    values, points = white.vertices[::9], sphere.vertices[::9]
    dense = np.linalg.lstsq(harmonic_basis(points, 24), values)[0]
    ours = fit_spharm(values, points, degree=24).series.coefficients
    np.testing.assert_allclose(ours, dense, rtol=0, atol=1e-6)


def test_degree_128_is_recovered_from_scattered_points(rng):
    """Zonal harmonics about any axis have known coefficients, by the addition theorem."""
    points, axis = random_directions(100_000), random_directions(1, 5)
    terms = rng.normal(size=129)
    values = np.polynomial.legendre.legval(points @ axis[0], terms)
    expected = (terms * 4 * np.pi / (2 * np.arange(129) + 1))[_degrees(128)]
    fit = fit_spharm(values, points, degree=128, bandwidth=0)
    np.testing.assert_allclose(
        fit.series.coefficients, expected * harmonic_basis(axis, 128)[0], atol=1e-7
    )
    assert fit.rmse < 1e-7


def test_polynomial_cools_as_the_heat_equation_says():
    """On the unit sphere 1, x and yz are eigenfunctions, with eigenvalues 0, -2 and -6."""
    x, y, z = random_directions(500).T
    fit = fit_spharm(1 + x + y * z, np.column_stack([x, y, z]), degree=4, bandwidth=0.01)
    elsewhere = np.vstack([random_directions(50, 1), [0, 0, 1], [0, 0, -1]])
    x, y, z = elsewhere.T
    exact = 1 + np.exp(-0.02) * x + np.exp(-0.06) * y * z
    np.testing.assert_allclose(evaluate_spharm(fit.series, 100 * elsewhere), exact, atol=1e-8)


def test_rmse_is_the_distance_that_smoothing_moves_a_ball():
    points = icosphere(3).vertices
    fit = fit_spharm(10 * points, points, degree=3, bandwidth=0.05)
    assert fit.rmse == pytest.approx(10 * (1 - np.exp(-0.1)))


def test_smoothing_commutes_with_rotating_the_sphere(rng):
    points, values = random_directions(2000), rng.normal(size=2000)
    turned = Rotation.random(rng=rng).apply(points)
    first, second = (fit_spharm(values, p, degree=15, bandwidth=0.003) for p in (points, turned))
    np.testing.assert_allclose(first.smoothed, second.smoothed, atol=1e-8)


@pytest.mark.parametrize("bandwidth", [0, 0.002])
def test_forward_test_matches_the_lectures_statistic(bandwidth, rng):
    points = random_directions(1500)
    basis = harmonic_basis(points, 12)
    values = basis[:, :64] @ (rng.normal(size=64) / (1 + _degrees(7))) + 0.3 * rng.normal(size=1500)

    def sse(k):
        columns = basis[:, : (k + 1) ** 2]
        weights = np.exp(-bandwidth * _degrees(k) * (_degrees(k) + 1))
        return ((values - columns @ (weights * np.linalg.lstsq(columns, values)[0])) ** 2).sum()

    k = np.arange(1, 13)
    errors, left = np.array([sse(degree) for degree in range(13)]), 1500 - (k + 1) ** 2
    p = stats.f.sf(-np.diff(errors) / (2 * k + 1) / (errors[:-1] / left), 2 * k + 1, left)
    choice = select_degree(values, points, bandwidth)
    assert choice.degree == k[p > 0.05][0] - 1 >= 7
    # The scan solves each degree only well enough to decide.
    np.testing.assert_allclose(choice.p_values[:12], p, atol=0.02)


def test_selection_stops_at_an_exact_fit_and_steps_over_missing_degrees():
    points = icosphere(4).vertices
    assert select_degree(ellipsoid(4).vertices, points, 0)[:2] == (1, "exact fit")
    # A cube's coordinates have no even degree, where the plain rule would stop at once.
    assert select_degree(cube(4).vertices, points, 1e-3).degree > 10


def test_selection_stops_where_the_points_leave_a_gap(rng):
    points = random_directions(6000)
    points = points[points[:, 2] < 0.5]
    fit = fit_spharm(np.sin(25 * points[:, 0]) + np.abs(points[:, 1]), points, bandwidth=0)
    assert fit.choice.stopped_by == "gaps in the sampling"
    assert fit.converged


def test_residual_fitting_is_the_textbook_sweep_and_tends_to_least_squares(rng):
    points, values = random_directions(900), rng.normal(size=900)
    basis, residual, swept = harmonic_basis(points, 8), values, []
    for degree in range(9):
        block = basis[:, degree**2 : (degree + 1) ** 2]
        swept.append(np.linalg.lstsq(block, residual)[0])
        residual = residual - block @ swept[-1]
    once = fit_spharm(values, points, degree=8, method="irf", passes=1)
    np.testing.assert_allclose(once.series.coefficients, np.concatenate(swept), atol=1e-7)
    assert not once.converged
    many = fit_spharm(values, points, degree=8, method="irf", passes=100)
    assert many.converged
    np.testing.assert_allclose(
        many.series.coefficients, np.linalg.lstsq(basis, values)[0], atol=1e-7
    )


def test_gibbs_ringing_on_a_cube_falls_as_the_bandwidth_grows():
    """The heat kernel is positive, so without truncation nothing could leave the cube."""
    coefficients = fit_spharm(
        cube(6).vertices, icosphere(6).vertices, degree=42
    ).series.coefficients
    overshoots = [
        np.abs(evaluate_spharm(Spharm(coefficients, bandwidth), icosphere(6).vertices)).max() - 1
        for bandwidth in (0, 1e-4, 1e-3, 1e-2)
    ]
    assert overshoots[0] > 0.005
    assert (np.diff(overshoots) < 0).all()
    assert overshoots[-1] < 1e-4


def test_effective_width():
    assert effective_fwhm(78, 1e-4) == pytest.approx(0.060, abs=5e-4)
    # With no truncation to speak of, the kernel is close to a Gaussian of variance 2 sigma.
    assert effective_fwhm(200, 1e-3) == pytest.approx(4 * np.sqrt(1e-3 * np.log(2)), rel=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"degree": 40},
            "1681 coefficients, but the sphere has only 642 points. Lower degree to 24",
        ),
        ({"degree": -1}, "degree must be 0 to 256"),
        ({"bandwidth": -1.0}, "bandwidth must be"),
        ({"bandwidth": np.nan}, "bandwidth must be"),
    ],
)
def test_bad_parameters_are_refused_with_the_numbers(arguments, message):
    with pytest.raises(InputError, match=message):
        fit_spharm(np.ones(642), icosphere(3).vertices, **arguments)


def test_a_constant_stays_constant():
    fit = fit_spharm(np.full(642, 2.5), icosphere(3).vertices)
    np.testing.assert_allclose(fit.smoothed, 2.5)
