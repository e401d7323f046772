import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from morphosphere import manifolds as m
from morphosphere.core import InputError
from morphosphere.core.arrays import unit
from spaces import cloud, every_space, random_points, random_steps


def on_circle(angles):
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


@every_space
@pytest.mark.parametrize("power", [1, 1.5, 2, 4])
def test_no_nearby_point_beats_the_centre(space, power, rng):
    points, weights = cloud(space, rng, 0.25, 15, 2), rng.random((15, 2))
    centre = m.frechet_mean(space, points, weights, power=power)
    assert centre.converged.all()
    rivals = space.unchart(centre.point, random_steps(space, rng, 1e-4, 30, 1, 2))
    costs = (weights * space.distance(rivals, points) ** power).sum(axis=1) / weights.sum(axis=0)
    assert (costs > centre.deviation**power).all()
    assert_allclose(costs.min(axis=0), centre.deviation**power, rtol=1e-3)


@every_space
def test_the_mean_of_two_points_divides_their_geodesic(space, rng):
    first, second = cloud(space, rng, 0.3, 2)
    centre = m.frechet_mean(space, [first, second], [3, 1])
    assert space.distance(centre.point, space.exp(first, space.log(first, second) / 4)) < 1e-8
    assert centre.radius == pytest.approx(0.75 * space.distance(first, second))


def test_widely_spread_tensors_converge_where_unit_steps_would_not(rng):
    points = cloud(m.SPD(3), rng, 7, 10, 50)
    centre = m.frechet_mean(m.SPD(3), points, tolerance=1e-7)
    assert centre.converged.all()
    # The affine-invariant mean has the geometric mean of the determinants.
    assert_allclose(
        np.linalg.slogdet(centre.point)[1], np.linalg.slogdet(points)[1].mean(0), atol=1e-5
    )


def test_the_median_leaves_a_point_that_it_starts_on_and_stops_on_the_right_one():
    centre = m.frechet_median(m.Euclidean(1), np.array([[-3.0], [0], [1], [1], [1]]))
    assert centre.converged
    assert centre.point == pytest.approx([1], abs=1e-7)


def test_spread_points_get_the_lowest_minimum_and_no_promise_of_uniqueness(rng):
    space, points = m.Sphere(2), on_circle(rng.uniform(0, 2 * np.pi, (7, 100)))
    centre = m.frechet_mean(space, points)
    grid = on_circle(np.linspace(0, 2 * np.pi, 1000))[:, None, None]
    assert (centre.deviation**2 <= (space.distance(grid, points) ** 2).mean(1).min(0) + 1e-12).all()
    assert_array_equal(centre.unique, centre.radius < np.pi / 2)
    opposite = m.frechet_mean(space, [[1, 0], [-1, 0]])
    assert not opposite.unique
    assert_allclose(np.abs(opposite.point), [0, 1], atol=1e-9)


def test_far_shifts_do_not_count_against_uniqueness(rng):
    poses = cloud(m.RigidMotions(3), rng, 0.3, 10)
    poses[:, :3, 3] *= 1000
    assert m.frechet_mean(m.RigidMotions(3), poses).unique


def test_a_search_that_is_cut_short_says_so(rng):
    centre = m.frechet_mean(m.SPD(3), cloud(m.SPD(3), rng, 2, 10), max_iterations=1)
    assert (centre.converged, centre.iterations) == (False, 1)
    assert centre.residual > 1e-4


@pytest.mark.parametrize("space", [m.Sphere(45), m.SPD(3)])
def test_voxels_are_independent_and_absent_points_may_hold_nan(space, rng, monkeypatch):
    points, present = (
        cloud(space, rng, 0.5, 20, 40, 50).astype("f4"),
        rng.random((20, 40, 50)) > 0.2,
    )
    points[~present] = np.nan
    means = []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        means.append(m.frechet_mean(space, points, present).point)
    assert_array_equal(*means)
    alone = m.frechet_mean(space, points[present[:, 31, 7], 31, 7]).point
    assert_allclose(means[0][31, 7], alone, atol=1e-8)
    logs = m.normal_coordinates(space, means[0], points, present)
    assert logs.dtype == np.float32
    assert np.abs(logs.sum(axis=0)).max() < 1e-5


def test_memory_does_not_follow_the_input(rng, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    points = np.broadcast_to(cloud(m.Sphere(45), rng, 0.3, 80, 1), (80, 5000, 45))
    tracemalloc.start()
    m.frechet_mean(m.Sphere(45), points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < points.size * 8 / 8


@pytest.mark.parametrize("weights", [[1, 1], [1, -1, 1], [0, 0, 0], [1, np.nan, 1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="weight"):
        m.frechet_mean(m.Sphere(3), np.eye(3), weights)


@every_space
def test_sampled_gaussians_have_chi_squared_mahalanobis_distances(space, rng):
    factor = random_steps(space, rng, 0.1, space.dimension) + 0.1 * np.eye(space.dimension)
    mean, spread = random_points(space, rng), factor @ factor.T / space.dimension
    points = m.Gaussian(space, mean, spread).sample(3000, rng)
    test = m.mahalanobis(space, mean, spread, points)
    assert stats.kstest(test.squared, stats.chi2(space.dimension).cdf).pvalue > 1e-3
    assert stats.kstest(test.p, "uniform").pvalue > 1e-3
    fitted = m.Gaussian.fit(space, points)
    assert np.trace(fitted.covariance) == pytest.approx(np.trace(spread), rel=0.1)


def test_the_curvature_correction_gives_the_covariance_asked_for():
    """Integrated over the sphere; without the correction the variance is 3% short."""
    angles = np.linspace(0, np.pi, 20_001)
    meridian = np.stack([np.sin(angles), 0 * angles, np.cos(angles)], axis=1)
    gaussian = m.Gaussian(m.Sphere(3), meridian[0], 0.1 * np.eye(2))
    mass = np.exp(gaussian.log_density(meridian)) * 2 * np.pi * np.sin(angles)
    assert np.trapezoid(mass, angles) == pytest.approx(1, abs=1e-4)
    assert np.trapezoid(mass * angles**2, angles) == pytest.approx(0.2, rel=2e-3)


def test_a_wide_gaussian_on_the_circle_is_a_truncated_one(rng):
    gaussian = m.Gaussian(m.Sphere(2), np.array([1.0, 0]), np.array([[4.0]]))
    x, y = gaussian.sample(5000, rng).T
    truncated = stats.truncnorm(-np.pi / 2, np.pi / 2, scale=2)
    assert stats.kstest(np.arctan2(y, x), truncated.cdf).pvalue > 1e-3
    assert gaussian.log_density(on_circle(1.0)) == pytest.approx(truncated.logpdf(1), abs=0.01)


def test_a_singular_covariance_is_refused(rng):
    with pytest.raises(InputError, match="more than 6 points"):
        m.Gaussian.fit(m.SPD(3), cloud(m.SPD(3), rng, 0.3, 5))


def test_composing_uncertain_rotations_propagates_by_the_adjoint(rng):
    rotations = m.Rotations(3)
    pair, (first, second) = m.Product([rotations] * 2), random_points(rotations, rng, 2)
    variances = rng.random(6)
    mean, spread = m.propagate(
        lambda both: np.matmul(*pair.split(both)),
        pair,
        rotations,
        pair.join([first, second]),
        np.diag(variances),
    )
    assert_allclose(mean, first @ second, atol=1e-14)
    assert_allclose(spread, second.T * variances[:3] @ second + np.diag(variances[3:]), atol=1e-8)


@pytest.mark.parametrize("estimator", [m.TangentPCA, m.PrincipalGeodesics])
def test_in_flat_space_components_are_scikit_learns(estimator, rng):
    points = rng.normal(size=(40, 5)) * [5, 4, 3, 2, 1] + 10
    ours, theirs = estimator(m.Euclidean(5), 3).fit(points), PCA(3).fit(points)
    for name in ("components_", "explained_variance_", "explained_variance_ratio_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)
    assert_allclose(ours.transform(points), theirs.transform(points), atol=1e-6)


@every_space
def test_points_on_a_geodesic_have_one_mode(space, rng):
    times = rng.uniform(-0.3, 0.3, (12, 1))
    points = space.unchart(random_points(space, rng), times * unit(random_steps(space, rng, 1)))
    for model in (m.TangentPCA(space, 1), m.PrincipalGeodesics(space, min(2, space.dimension))):
        scores = model.fit_transform(points)
        assert model.explained_variance_ratio_[0] == pytest.approx(1)
        assert space.distance(model.inverse_transform(scores), points).max() < 1e-6


def test_the_principal_geodesic_of_a_sphere_is_the_closest_great_circle(rng):
    space, pole = m.Sphere(3), np.array([0, 0, 1.0])
    points = space.unchart(
        pole, rng.exponential(1, (60, 2)).clip(0, 2.2) @ [[0.6, 0.2], [-0.3, 0.4]]
    )
    exact, tangent = m.PrincipalGeodesics(space, 1).fit(points), m.TangentPCA(space, 1).fit(points)

    def cost(axis):
        normal = np.cross(exact.mean_, space.tangent(exact.mean_, axis))
        return (np.arcsin(points @ normal) ** 2).sum()

    least = min(cost(on_circle(angle)) for angle in np.linspace(0, np.pi, 5000))
    assert exact.converged_
    assert cost(exact.components_[0]) <= least + 1e-9 < cost(tangent.components_[0]) - 1e-5
    closest = exact.inverse_transform(exact.transform(points))
    assert (space.distance(closest, points) ** 2).sum() == pytest.approx(least, rel=1e-5)


def test_estimators_work_in_a_scikit_learn_pipeline(rng):
    space, labels = m.SPD(3), np.arange(40) % 2
    points = space.unchart(np.eye(3), random_steps(space, rng, 0.3, 40) + labels[:, None])
    model = make_pipeline(clone(m.TangentPCA(space, 2)), LogisticRegression())
    assert cross_val_score(model, points, labels, cv=4).mean() == 1


@every_space
def test_regression_recovers_a_planted_model(space, rng):
    base, slopes = random_points(space, rng), random_steps(space, rng, 0.1, 2) / [[10], [1]]
    covariates = rng.normal(size=(15, 2)) * [10, 1] + [40, 0]
    points = space.unchart(base, (covariates - covariates.mean(axis=0)) @ slopes)
    fit = m.geodesic_regression(space, points, covariates)
    assert fit.converged
    assert fit.r_squared == pytest.approx(1)
    assert space.distance(fit.base, base) < 1e-6
    assert space.distance(fit.predict(covariates), points).max() < 1e-6


def test_regression_on_the_sphere_matches_a_general_optimiser(rng):
    space, times = m.Sphere(3), np.linspace(-1, 1, 25)
    points = unit(
        np.column_stack([on_circle(1.2 * times), 0 * times]) + rng.normal(0, 0.2, (25, 3))
    )

    def angles(variables):
        base = unit(variables[:3])
        velocity = variables[3:] - base * (base @ variables[3:])
        path = on_circle(np.linalg.norm(velocity) * times) @ [base, unit(velocity)]
        return np.arccos((path * points).sum(axis=1))

    best = optimize.minimize(lambda v: (angles(v) ** 2).sum(), [1, 0, 0, 0, 1.2, 0], tol=1e-10).x
    assert_allclose(m.geodesic_regression(space, points, times).distances, angles(best), atol=1e-5)


def test_a_change_of_scale_reaches_the_template_as_the_same_change_of_scale(rng):
    before, template = random_points(m.SPD(3), rng, 2)
    change = m.carry_change(m.SPD(3), before, 2 * before, template)
    assert_allclose(m.SPD(3).exp(template, change), 2 * template, atol=1e-10)


@pytest.mark.parametrize("length", [0, 1e-300, 1e300, np.nan])
def test_a_length_that_would_overflow_is_refused(length):
    with pytest.raises(InputError, match="from 1e-6 to 1e6"):
        m.RigidMotions(3, length)
