"""Each resample is a refit; and what the bootstrap makes of skew, blocks and one case."""

import numpy as np
import pytest
from scipy import stats

from morphosphere.core import InputError
from morphosphere.stats import Family, joint_p, permutation_test
from morphosphere.stats.bootstrap import ResampledModel
from morphosphere.stats.hypothesis import Hypothesis, Sandwich
from morphosphere.stats.influence import Influence
from morphosphere.stats.shuffles import Shuffles
from morphosphere.stats.wald import ShuffledModel


def groups(small, large):
    return np.column_stack([np.ones(small + large), np.arange(small + large) < small])


@pytest.mark.parametrize("components", [1, 3])
@pytest.mark.parametrize("columns", [[1], [1, 2]])
@pytest.mark.parametrize("kind", ["reordered", "flipped"])
def test_a_shuffle_gives_the_statistic_of_the_shuffled_residuals(kind, columns, components, rng):
    design = np.column_stack([np.ones(60), rng.normal(size=(60, 3))])
    others = np.delete(design, columns, axis=1)
    noise = rng.normal(size=(60, components))
    residuals = np.linalg.qr(noise - others @ np.linalg.pinv(others) @ noise)[0]
    places, signs = rng.permutation(60), rng.choice([1, -1 if kind == "flipped" else 1], 60)
    hypothesis = Hypothesis(design, np.eye(4)[columns])
    model = ShuffledModel(hypothesis, Shuffles(places[None], signs[None]), np.float32)
    moved = (residuals * signs[:, None])[np.argsort(places)]
    refitted = permutation_test(moved[:, None], design, columns, permutations=1, variance="equal")
    found = model.roots(np.ascontiguousarray(residuals[..., None], np.float32))
    assert found.item() ** 2 == pytest.approx(refitted.wald[0], rel=1e-4)


def test_a_resample_of_a_mean_is_students_t_of_the_people_drawn(rng):
    values = stats.zscore(rng.lognormal(size=(40, 5)), ddof=1)
    hypothesis = Hypothesis(np.ones((40, 1)), np.ones((1, 1)))
    influence = Influence.of(hypothesis, Sandwich.of(hypothesis, np.arange(41)))
    counts = rng.multinomial(40, np.full(40, 1 / 40))
    found = ResampledModel(influence, counts[None]).roots(np.float32(values[:, None]))[0]
    drawn = stats.ttest_1samp(np.repeat(values, counts, axis=0), 0).statistic
    # It is scaled to the variance of the data's own mean, and widened by n / (n - 1).
    np.testing.assert_allclose(found, drawn / counts.std() * 40 / 39, rtol=0.03)


def test_a_vector_of_one_component_that_varies_is_resampled_as_a_scalar(rng):
    """The two take different kernels, and differ only in the allowance for whitening."""
    design = np.column_stack([groups(100, 300), rng.normal(size=400)])
    hypothesis = Hypothesis(design, np.eye(3)[[1]])
    influence = Influence.of(hypothesis, Sandwich.of(hypothesis, np.arange(401)))
    errors = rng.normal(size=(400, 1, 7)) * (0.8 + design[:, 1, None, None] / 2)
    model = ResampledModel(influence, rng.multinomial(400, np.full(400, 1 / 400), 20))
    scalar = model.roots(np.float32(errors))
    vector = model.roots(np.float32(np.concatenate([errors, 0 * errors], axis=1)))
    np.testing.assert_allclose(vector, np.abs(scalar), rtol=0.03)


def test_the_bootstrap_of_normal_values_is_near_normal_theory(rng):
    values = rng.normal(size=(200, 30)) + np.outer(np.arange(200) < 80, np.linspace(-0.5, 0.5, 30))
    test = permutation_test(values, groups(80, 120), 1, permutations=4000)
    np.testing.assert_allclose(test.p_uncorrected, test.p_parametric, atol=0.05)
    np.testing.assert_allclose(
        test.p_fdr, stats.false_discovery_control(test.p_parametric), atol=0.05
    )
    sidak = stats.t.isf((1 - 0.95 ** (1 / 30)) / 2, 198)
    np.testing.assert_allclose(test.critical(), [-sidak, sidak], rtol=0.05)


@pytest.mark.parametrize(("people", "covariates"), [(4, 0), (8, 0), (30, 0), (30, 20), (200, 3)])
def test_normal_values_get_students_threshold_or_a_higher_one(people, covariates, rng):
    design = np.c_[groups(people // 2, people // 2), rng.normal(size=(people, covariates))]
    maps = rng.normal(size=(4, people, 300))
    maxima = [permutation_test(one, design, 1, permutations=500).null_maxima for one in maps]
    exact = stats.t.isf((1 - 0.95 ** (1 / 300)) / 2, people - covariates - 2)
    # Sampling moves the quantile by 1%; with no refit, 20 covariates would halve it.
    assert 0.97 < np.quantile(maxima, 0.95) / exact < {4: np.inf, 8: 1.8}.get(people, 1.3)


@pytest.mark.parametrize(("small", "length"), [(15, 3), (15, 28), (30, 28)])
def test_long_vectors_of_a_noisier_group_keep_the_error_rate(small, length, rng):
    design = groups(small, 60 - small)
    values = rng.normal(size=(60, 600, length)) * (1 + design[:, 1, None, None])
    test = permutation_test(values, design, 1, permutations=39)
    assert (test.p_uncorrected <= 0.05).sum() <= stats.binom.ppf(0.995, 600, 0.05)


def test_each_sign_of_skewed_values_has_its_own_threshold(rng):
    values = rng.lognormal(size=(40, 100)) - np.exp(0.5) + np.linspace(-1.5, 1.5, 100)
    test, mirrored = (permutation_test(v, np.ones((40, 1)), 0) for v in (values, -values))
    below, above = test.critical()
    # A sample that misses the long tail has a low mean and a small spread at once.
    assert -below > 1.5 * above
    np.testing.assert_array_equal(test.p_fwe <= 0.05, (test.t < below) | (test.t > above))
    np.testing.assert_allclose(mirrored.p_fwe, test.p_fwe)


def test_a_single_case_is_compared_with_the_others_by_permutation(rng):
    values = rng.normal(size=(41, 1))
    values[0] = 9
    test = permutation_test(values, groups(1, 40), 1)
    assert (test.method, test.p_fwe[0]) == (
        "Freedman-Lane permutations",
        pytest.approx(1 / 41, 0.3),
    )
    with pytest.raises(InputError, match="rests on one person"):
        permutation_test(values, groups(1, 40), 1, variance="unequal")


def test_matched_pairs_as_blocks_give_the_paired_t(rng):
    values = rng.normal(size=(24, 6)) + np.tile(5 * rng.normal(size=(12, 6)), (2, 1))
    test = permutation_test(values, groups(12, 12), 1, blocks=np.arange(24) % 12, permutations=9)
    np.testing.assert_allclose(test.t, stats.ttest_rel(values[:12], values[12:]).statistic)
    assert (test.degrees_of_freedom, test.counts[0]) == (pytest.approx(11), 24)


def test_a_joint_correction_costs_nothing_for_a_copy_and_sidaks_for_another_measure(rng):
    design = groups(40, 40)
    tests = [
        permutation_test(rng.normal(size=(80, 20)) + 0.5 * design[:, 1:], design, 1) for _ in "ab"
    ]
    first, second = (Family(test.p_fwe, test.corrected["max"].null_p, "same") for test in tests)
    np.testing.assert_allclose(joint_p([first, first])[0], first.p, atol=1e-3)
    np.testing.assert_allclose(joint_p([first, second])[0], 1 - (1 - first.p) ** 2, atol=0.02)
    for other in (second._replace(draws="other"), Family(second.p)):
        np.testing.assert_allclose(joint_p([first, other])[0], (2 * first.p).clip(0, 1), atol=1e-3)


def test_a_column_that_is_zero_in_all_but_one_leaves_the_others_their_power(rng):
    values = rng.normal(size=(30, 40))
    lesion = np.c_[values, np.arange(30) == 1]
    plain, found = (
        permutation_test(v, groups(15, 15), 1, permutations=999) for v in (values, lesion)
    )
    np.testing.assert_allclose(found.critical(), plain.critical(), rtol=0.01)
    assert found.p_uncorrected[-1] == pytest.approx(2 * stats.t.sf(1, 28))


def test_nothing_is_significant_whose_limits_include_zero(rng):
    values = rng.normal(size=(40, 1, 50)) + np.linspace(3, 30, 50) * groups(2, 38)[:, 1:, None]
    tests = [permutation_test(one, groups(2, 38), 1, permutations=99) for one in values.T.mT]
    found = [test.interval().low[0] for test in tests if test.p_fwe[0] <= 0.05]
    assert min(found) > 0


def test_dropout_does_not_bias_a_part_of_the_map_whose_visits_agree_less(rng):
    """Patients who start low leave. With the map's correlation, those places would seem to fall."""
    person, time = np.repeat(np.arange(4000), 2), np.tile([0, 1], 4000)
    agreement = np.where(np.arange(20) < 2, 0.4, 0.9)
    values = agreement**0.5 * rng.normal(size=(4000, 20))[person]
    values += (1 - agreement) ** 0.5 * rng.normal(size=(8000, 20))
    patient = person < 2000
    kept = ~(patient & (time == 1) & (values[::2, :2].sum(axis=1)[person] < 0))
    design = np.column_stack([np.ones(8000), patient * time, patient, time])[kept]
    test = permutation_test(values[kept], design, 1, people=person[kept], permutations=1)
    # The map's 0.85 in place of 0.4 would give -0.25; the standard error is 0.04.
    assert np.abs(test.effect[:2]).max() < 0.1
