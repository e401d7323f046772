"""Each statistic against statsmodels, SciPy, SurfStat or its formula."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import io, linalg, stats
from statsmodels.multivariate.manova import MANOVA

from morphosphere.core import InputError
from morphosphere.stats import multivariate_test, permutation_test

WEIGHTS = np.array([[0, 1.0, -1, 0], [0, 0, 2, 0.5]])


@pytest.fixture
def design(rng):
    group = np.arange(30) % 3
    return np.column_stack([np.ones(30), group == 1, group == 2, rng.normal(50, 10, 30)])


@pytest.fixture
def visits(rng):
    """Person, design and data for one to four visits, in no order."""
    person = rng.permutation(np.repeat(np.arange(24), 1 + np.arange(24) % 4))
    time = rng.uniform(0, 3, len(person))
    design = np.column_stack(
        [np.ones(len(person)), person % 3 == 0, time, time * (person % 3 == 0)]
    )
    return person, design, rng.normal(size=(24, 40))[person] + rng.normal(size=(len(person), 40))


def test_the_classical_t_and_f_of_any_contrast_equal_statsmodels(design, rng):
    data = rng.normal(2.5, 0.2, (30, 5))
    fits = [sm.OLS(values, design).fit() for values in data.T]
    one, both = (
        permutation_test(data, design, rows, permutations=1, variance="equal")
        for rows in (WEIGHTS[:1], WEIGHTS)
    )
    np.testing.assert_allclose(one.t, [f.t_test(WEIGHTS[0]).tvalue.item() for f in fits], rtol=1e-9)
    np.testing.assert_allclose(both.wald / 2, [f.f_test(WEIGHTS).fvalue for f in fits], rtol=1e-9)
    np.testing.assert_allclose(both.effect, [WEIGHTS @ f.params for f in fits], rtol=1e-9)
    np.testing.assert_allclose(both.standard_error, [f.t_test(WEIGHTS).sd for f in fits], rtol=1e-9)
    np.testing.assert_allclose(both.p_parametric, [f.f_test(WEIGHTS).pvalue for f in fits])
    limits = [f.t_test(WEIGHTS[0]).conf_int()[0] for f in fits]
    np.testing.assert_allclose(np.transpose(one.interval()[1:]), limits, rtol=1e-9)


def test_the_default_takes_the_larger_of_statsmodels_pooled_and_robust_variance(design, rng):
    data = rng.normal(2.5, 0.2, (30, 12))
    one, both = (permutation_test(data, design, w, permutations=1) for w in (WEIGHTS[:1], WEIGHTS))
    for index, values in enumerate(data.T):
        fits = [sm.OLS(values, design).fit(cov_type=kind) for kind in ("nonrobust", "HC2")]
        errors = np.max([fit.t_test(WEIGHTS).sd for fit in fits], axis=0)
        effect = WEIGHTS @ fits[0].params
        np.testing.assert_allclose(
            [both.effect[index], both.standard_error[index]], [effect, errors]
        )
        assert one.t[index] == pytest.approx(effect[0] / errors[0])
        # F is the squared t of the contrast along which the classical t is largest.
        along = np.linalg.solve(fits[0].cov_params(WEIGHTS), effect) @ WEIGHTS
        least = min(fit.t_test(along).tvalue.item() for fit in fits)
        assert both.wald[index] == pytest.approx(least**2)


def test_the_t_of_two_groups_is_the_smaller_of_students_and_welchs(rng):
    data, group = rng.normal(size=(20, 12)), np.arange(20) < 6
    found = permutation_test(data, np.column_stack([np.ones(20), group]), 1, permutations=1)
    both = [
        stats.ttest_ind(data[group], data[~group], equal_var=v).statistic for v in (True, False)
    ]
    np.testing.assert_allclose(found.t, np.sign(both[0]) * np.abs(both).min(axis=0), rtol=1e-9)
    # The limits take Welch's degrees of freedom, were the variances equal.
    margin = stats.t.ppf(0.975, (1 / 6 + 1 / 14) ** 2 / (1 / 180 + 1 / 2548))
    np.testing.assert_allclose(found.interval().high, found.effect + margin * found.standard_error)


@pytest.mark.parametrize("rows", [1, 2])
def test_hotellings_trace_equals_statsmodels(rows, design, rng):
    vectors = (rng.normal(size=(30, 3)) @ rng.normal(size=(3, 3)) + 0.3 * design[:, 1:2]) * [
        1,
        1e4,
        1e-4,
    ]
    table = (
        MANOVA(vectors / vectors.std(axis=0), design)
        .mv_test([("h", WEIGHTS[:rows])])
        .results["h"]["stat"]
    )
    trace, numerator, denominator, f, p = table.loc["Hotelling-Lawley trace"]
    found = multivariate_test(vectors, design, WEIGHTS[:rows], permutations=4000, variance="equal")
    np.testing.assert_allclose(
        [found.t_squared / 26, *found.degrees_of_freedom, found.f, found.p_parametric],
        [trace, numerator, denominator, f, p],
        rtol=1e-6,
    )
    assert found.p == pytest.approx(p, abs=0.04)


def test_pairs_as_rows_equal_the_test_of_their_differences(rng):
    first = rng.normal(size=(15, 6, 3))
    second = first + rng.normal(0.2, 0.5, first.shape)
    design = np.column_stack([np.ones(30), np.arange(30) >= 15])
    data, pairs = np.vstack([first, second]), {"people": np.arange(30) % 15, "permutations": 1}
    scalar = permutation_test(data[..., 0], design, 1, **pairs)
    np.testing.assert_allclose(scalar.t, stats.ttest_rel(second, first).statistic[:, 0], rtol=1e-9)
    assert scalar.degrees_of_freedom == pytest.approx(14)
    change = (second - first)[:, 0]
    expected = 15 * change.mean(axis=0) @ np.linalg.solve(np.cov(change.T), change.mean(axis=0))
    assert multivariate_test(data[:, 0], design, 1, **pairs).t_squared == pytest.approx(expected)
    assert multivariate_test(change, permutations=1).t_squared == pytest.approx(expected)


@pytest.mark.parametrize("column", [1, 2, 3])
def test_unbalanced_visits_give_gls_with_the_bias_reduced_sandwich(column, visits):
    person, design, data = visits
    found = permutation_test(data, design, column, people=person, permutations=1)
    assert found.correlation == pytest.approx(0.5, abs=0.1)
    same = person[:, None] == person
    correlation = found.correlation * same + (1 - found.correlation) * np.eye(len(same))
    fit = sm.GLS(data[:, 0], design, sigma=correlation).fit()
    white = linalg.fractional_matrix_power(correlation, -0.5).real
    x, residuals = white @ design, white @ fit.resid
    free = np.eye(len(x)) - x @ np.linalg.pinv(x)
    adjusted = linalg.fractional_matrix_power(free * same, -0.5).real @ residuals
    error = np.linalg.norm(np.bincount(person, np.linalg.pinv(x)[column] * adjusted))
    # The pooled variance may be the larger, but is that of the same working model.
    assert error * (1 - 1e-6) <= found.standard_error[0] <= max(error, 1.4 * fit.bse[column]) + 1e-9
    expected = fit.params[column] / [1, found.standard_error[0]]
    np.testing.assert_allclose([found.effect[0], found.t[0]], expected, 1e-6)


def test_repeating_everyones_row_adds_no_evidence(design, rng):
    data = rng.normal(size=(30, 8))
    once = permutation_test(data, design, 1, permutations=99)
    thrice = permutation_test(
        np.tile(data, (3, 1)),
        np.tile(design, (3, 1)),
        1,
        permutations=99,
        people=np.arange(90) % 30,
    )
    np.testing.assert_allclose([thrice.t, thrice.p_fwe], [once.t, once.p_fwe])


def test_redundant_components_add_nothing_and_long_vectors_are_reduced(design, rng):
    vectors = rng.normal(size=(30, 3))
    padded = np.column_stack([vectors, vectors.sum(axis=1), np.full(30, 0.28)]).astype(np.float32)
    plain, found = (multivariate_test(v, design, 1, permutations=1) for v in (vectors, padded))
    assert (found.components, found.f) == (3, pytest.approx(plain.f, rel=1e-5))
    long = rng.normal(size=(30, 45)) + design[:, 1:2]
    others = design[:, [0, 2, 3]]
    leading = np.linalg.svd(long - others @ np.linalg.pinv(others) @ long)[0][:, :13]
    found, expected = (
        multivariate_test(v, design, 1, permutations=99, variance="equal") for v in (long, leading)
    )
    assert (found.components, found.f, found.p) == (13, pytest.approx(expected.f), 0.01)


def test_effect_sizes_invert_the_noncentral_distributions(design, rng):
    data = rng.normal(size=(30, 600)) + np.outer(design[:, 1], np.linspace(-3, 3, 600))
    test = permutation_test(data, design[:, :2], 1, permutations=1, variance="equal")
    size, spread = test.effect_size(), np.sqrt(1 / 10 + 1 / 20)
    t = stats.ttest_ind(data[1::3], np.delete(data, np.s_[1::3], axis=0)).statistic
    np.testing.assert_allclose(size.estimate, t * spread)
    np.testing.assert_allclose(stats.nct.cdf(t, 28, size.low / spread), 0.975, atol=1e-5)
    np.testing.assert_allclose(stats.nct.cdf(t, 28, size.high / spread), 0.025, atol=1e-5)
    test = permutation_test(data[:, :20], design, [1, 2], permutations=1, variance="equal")
    size, full, null = (
        test.effect_size(),
        *(sm.OLS(data[:, 0], x).fit() for x in (design, design[:, ::3])),
    )
    assert size.estimate[0] == pytest.approx(1 - full.mse_resid / null.mse_resid)
    shift = 29 * size.low / (1 - size.low)
    np.testing.assert_allclose(stats.ncf.cdf(test.f, 2, 26, shift), 0.975, atol=3e-4)


def test_fdr_is_benjamini_and_hochbergs(design, rng):
    data = rng.normal(size=(30, 50)) + np.outer(design[:, 1], np.linspace(0, 2, 50))
    test = permutation_test(data, design, 1, permutations=4000, variance="equal")
    np.testing.assert_allclose(test.p_uncorrected, test.p_parametric, atol=0.04)
    expected = stats.false_discovery_control(test.p_parametric)
    np.testing.assert_allclose(test.p_fdr, expected, rtol=0.05, atol=0.003)


def test_fdr_finds_a_small_effect_among_more_elements_than_permutations(design, rng):
    data = rng.normal(size=(30, 5000))
    data[:, :3] += 5 * design[:, 1:2]
    assert permutation_test(data, design, 1, permutations=199).p_fdr[:3].max() < 0.05


def test_the_stored_result_of_surfstat(data):
    given = io.loadmat(data / "surfstat/thickness.mat", simplify_cells=True)
    stored = io.loadmat(data / "surfstat/thickness_slm.mat", simplify_cells=True)["slm"]
    found = permutation_test(given["T"], stored["X"], 1, permutations=1, variance="equal")
    cortex = found.tested
    assert cortex.sum() > 18000
    assert found.degrees_of_freedom == stored["df"]
    np.testing.assert_allclose(found.effect, stored["coef"][1], rtol=1e-6, atol=1e-9)
    error = np.sqrt(stored["SSE"][cortex] / 8 / (10 * given["AGE"].var()))
    np.testing.assert_allclose(found.t[cortex], stored["coef"][1][cortex] / error, 1e-6, 1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": 7}, "whole numbers below 4"),
        ({"column": np.zeros((1, 4))}, "contrast is zero"),
        ({"people": [1, 2]}, "one label for each of the 30 rows"),
        ({"blocks": np.arange(30) % 3}, "constant within every block"),
        ({"blocks": np.arange(30) % 2, "people": np.arange(30) // 2}, "more than one block"),
        ({"people": np.arange(30) // 2, "variance": "equal"}, "cannot assume equal"),
        ({"column": 0, "shuffle": "permute"}, "cannot test a mean"),
        ({"variance": "unequal", "shuffle": "flip"}, "only a test of equal variances shuffles"),
        ({"corrections": ["tfce"]}, "needs a mesh or mask"),
        ({"components": 40}, "components must be 1 to 26"),
    ],
)
def test_a_test_that_would_mislead_is_refused(options, message, design, rng):
    with pytest.raises(InputError, match=message):
        permutation_test(rng.normal(size=(30, 4)), design, **{"column": 1} | options)


def test_a_slope_has_the_partial_correlation_whatever_its_unit(design, rng):
    data = rng.normal(size=(30, 4)) - 0.1 * design[:, 3:]
    age, *others = (sm.OLS(v, design[:, :3]).fit().resid for v in (design[:, 3], *data.T))
    for unit in (1, 365):
        test = permutation_test(data, design * [1, 1, 1, unit], 3, permutations=1)
        size = test.effect_size()
        assert test.effect_size_name == "partial r"
        np.testing.assert_allclose(size.estimate, [stats.pearsonr(age, v)[0] for v in others])
        assert (np.diff([-np.ones(4), size.low, size.estimate, size.high], axis=0) > 0).all()


def test_eta_squared_lies_within_its_limits_and_is_near_zero_with_no_effect(rng):
    design = np.column_stack([np.ones(200), np.arange(200) % 2])
    size = permutation_test(rng.normal(size=(200, 50, 20)), design, 1, permutations=1).effect_size()
    assert ((size.low <= size.estimate) & (size.estimate <= size.high)).all()
    # Unadjusted, 20 components would explain 20 / 199 by chance.
    assert size.estimate.mean() < 0.025


@pytest.mark.parametrize("variance", ["auto", "equal"])
def test_effect_sizes_describe_people_and_not_their_families_means(variance, rng):
    family = np.repeat(np.arange(300), 2 + np.arange(300) % 4)
    group, age = family // 4 % 2, rng.permutation(stats.zscore(np.arange(300)))[family]
    # Relatives correlate at 0.2, and a person's deviation is 1.
    noise = 0.2**0.5 * rng.normal(size=(300, 200))[family]
    noise += 0.8**0.5 * rng.normal(size=noise.shape)
    noise[0, :100] = np.nan

    def size(*columns):
        design = np.column_stack([np.ones(len(family)), *columns])
        options = {"people": family, "permutations": 1, "variance": variance}
        values, tested = noise + 0.5 * columns[0][:, None], np.arange(len(columns)) + 1
        test = permutation_test(values, design, tested, **options)
        return test.effect_size().estimate.mean()

    # The families' means would give 0.74, 0.59 and 0.35.
    assert size(group) == pytest.approx(0.5, abs=0.02)
    assert size(age) == pytest.approx(0.5 / 1.25**0.5, abs=0.02)
    assert size(age, group) == pytest.approx(0.25 / 1.25, abs=0.02)
