"""A place that some people lack is tested among the others."""

import numpy as np
import pytest
import statsmodels.api as sm

from morphosphere.stats import permutation_test


@pytest.fixture
def design(rng):
    """A group of 6 among 40, an age, and a site of one person."""
    rows = np.arange(40)
    return np.column_stack([np.ones(40), rows < 6, rng.normal(50, 9, 40), rows == 39])


@pytest.mark.parametrize("variance", ["auto", "equal"])
@pytest.mark.parametrize(("columns", "shape"), [(1, ()), ([1, 2], ()), (1, (3,))])
def test_each_place_has_the_fit_of_those_who_have_it(variance, columns, shape, design, rng):
    values = rng.normal(size=(40, 4, *shape))
    lacking = [[], [0], [2, 10, 11, 30], [39]]
    for place, rows in enumerate(lacking):
        values[rows, place] = np.nan
    options = {"permutations": 9, "variance": variance}
    found = permutation_test(values, design, columns, **options)
    assert found.counts.tolist() == [40, 39, 36, 39]
    for place, rows in enumerate(lacking):
        own = np.delete(design, rows, axis=0)
        own, kept = own[:, own.any(axis=0)], np.delete(values[:, [place]], rows, axis=0)
        alone = permutation_test(kept, own, columns, **options)
        effect = sm.OLS(kept[:, 0], own).fit().params[columns]
        np.testing.assert_allclose(found.effect[place], effect, 1e-8)
        np.testing.assert_allclose(found.wald[place], alone.wald[0], 1e-8)
        np.testing.assert_allclose(found.p_parametric[place], alone.p_parametric[0], 1e-6)
        np.testing.assert_allclose(found.interval().low[place], alone.interval().low[0], 1e-8)


def test_a_place_needs_four_fifths_of_the_people_and_half_of_a_small_group(design, rng):
    values = rng.normal(size=(40, 5))
    values[10:18, 0], values[10:19, 1], values[:3, 2], values[:4, 3] = [np.nan] * 4
    values[:, 4] = np.r_[np.nan, np.full(39, 2.5)]
    found = permutation_test(values, design[:, :2], 1, permutations=9)
    assert found.tested.tolist() == [True, False, True, False, False]
    assert found.counts.tolist() == [32, 0, 37, 0, 0]


def test_an_effect_is_found_through_a_gap_and_a_missed_visit_drops_its_person(rng):
    person, visit = np.repeat(np.arange(20), 2), np.tile([0, 1], 20)
    values = rng.normal(size=(40, 50)) + np.outer(3 * visit, np.arange(50) < 2)
    values[5, 0] = np.nan
    design = np.column_stack([np.ones(40), visit])
    found = permutation_test(values, design, 1, people=person, permutations=199)
    assert np.flatnonzero(found.p_fwe <= 0.05).tolist() == [0, 1]
    assert found.effect[0] == pytest.approx(np.nanmean(values[1::2, 0] - values[::2, 0]))
    assert found.counts[:2].tolist() == [19, 20]
