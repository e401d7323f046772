import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from morphosphere.stats import permutation_test


def _design(rng, people):
    age = rng.normal(50, 10, people)
    return np.column_stack([np.ones(people), age + rng.normal(0, 10, people) > 50, age])


@pytest.mark.parametrize("column", range(3))
def test_t_and_effect_equal_statsmodels(column, rng):
    design, data = _design(rng, 25), rng.normal(2.5, 0.2, (25, 12))
    found = permutation_test(data, design, column, permutations=10, variance="equal")
    fits = [sm.OLS(values, design).fit() for values in data.T]
    np.testing.assert_allclose(found.t, [fit.tvalues[column] for fit in fits], rtol=1e-9)
    np.testing.assert_allclose(found.effect, [fit.params[column] for fit in fits], rtol=1e-9)


def test_two_groups_match_full_enumeration(rng):
    data = rng.normal(size=(8, 6))
    data[4:, 0] += 4
    maxima = [
        np.abs(stats.ttest_ind(data[list(one)], np.delete(data, one, axis=0)).statistic).max()
        for one in itertools.combinations(range(8), 4)
    ]
    found = permutation_test(
        data,
        np.column_stack([np.ones(8), np.arange(8) >= 4]),
        1,
        permutations=20_000,
        variance="equal",
    )
    exact = (np.array(maxima)[:, None] >= np.abs(found.t) - 1e-9).mean(axis=0)
    # Four standard errors of 20,000 draws.
    np.testing.assert_allclose(found.p_fwe, exact, atol=0.015)


def test_a_mean_is_tested_by_flipping_signs(rng):
    data = rng.normal(0.8, 1, (8, 4))
    flips = np.array(list(itertools.product([-1, 1], repeat=8)))
    maxima = np.abs(stats.ttest_1samp(flips[:, :, None] * data, 0, axis=1).statistic).max(axis=1)
    found = permutation_test(data, np.ones((8, 1)), 0, permutations=20_000, variance="equal")
    np.testing.assert_allclose(
        found.p_fwe, (maxima[:, None] >= np.abs(found.t) - 1e-9).mean(axis=0), atol=0.015
    )


@pytest.mark.parametrize("variance", ["equal", "auto"])
def test_family_wise_error_is_5_percent_with_a_correlated_nuisance(variance, rng):
    errors = 0
    for seed in range(600):
        design = _design(rng, 24)
        data = 0.2 * design[:, 2:] + rng.normal(size=(24, 30)).cumsum(axis=1)
        test = permutation_test(data, design, 1, permutations=99, seed=seed, variance=variance)
        errors += test.p_fwe.min() <= 0.05
    low, high = stats.binom.interval(0.99, 600, 0.05)
    # The bootstrap errs on the safe side in a sample this small.
    assert (low if variance == "equal" else low / 2) <= errors <= high


def test_mostly_missing_and_constant_vertices_are_not_tested(rng):
    design, data = _design(rng, 20), rng.normal(size=(20, 5))
    spoiled = np.column_stack(
        [data, np.zeros(20), np.full(20, 2.5), np.r_[[np.nan] * 5, data[5:, 0]]]
    )
    found, clean = (
        permutation_test(values, design, 1, permutations=200) for values in (spoiled, data)
    )
    np.testing.assert_array_equal(found.tested, np.arange(8) < 5)
    np.testing.assert_array_equal(found.p_fwe, np.r_[clean.p_fwe, 1, 1, 1])


@pytest.mark.parametrize("variance", ["equal", "auto"])
def test_a_seed_gives_the_same_result_on_any_number_of_threads(variance, rng, monkeypatch):
    design, data, results = _design(rng, 20), rng.normal(size=(20, 5000)), []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        test = permutation_test(data, design, 1, permutations=300, seed=4, variance=variance)
        results.append(np.r_[test.null_maxima, test.p_fwe, test.p_uncorrected, test.p_fdr])
    np.testing.assert_array_equal(*results)
