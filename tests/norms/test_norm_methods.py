"""Norms, distances and ICCs on arrays, against formulas, peers and known distributions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from morphosphere.core.errors import InputError
from morphosphere.stats.norms.basis import NormBasis, rounded_range
from morphosphere.stats.norms.distances import corrected_p, mahalanobis_test
from morphosphere.stats.norms.norm import fit_norm
from morphosphere.stats.norms.sites import SiteEffects
from morphosphere.stats.norms.skew import Skew
from morphosphere.stats.norms.validation import assign_folds, corrected_threshold
from morphosphere.stats.reliability import intraclass_correlation

PLAIN = {"is_smooth": False, "spread_varies": False}


def rows_of(formula="age", settings=None, **variables):
    basis = NormBasis.of(formula, variables, "age", **settings or {})
    return basis.rows(variables, len(variables["age"]))


def lifespan(rng, people, places, sites):
    """A steep childhood, a spread that doubles, skew, and sites; and each value's true z."""
    age, site, z = (
        rng.uniform(5, 85, people),
        np.arange(people) % sites,
        rng.normal(size=(people, places)),
    )
    spread = 2 ** (age[:, None] / 80) * np.exp(rng.normal(0, 0.2, (sites, places)))[site]
    mean = 8 * np.exp(-age[:, None] / 15) + rng.normal(size=(sites, places))[site]
    return mean + spread * np.sinh(0.4 * z + 0.8) / 0.55, rows_of(age=age), site, age, z


def test_new_people_get_their_true_scores_at_all_ages_and_in_both_tails(rng):
    values, rows, site, age, truth = lifespan(rng, 2400, 40, 6)
    old, new = np.arange(1200), np.arange(1200, 2400)
    norm = fit_norm(values[old], rows.take(old), site[old])
    z = norm.scores(values[new], rows.take(new), site[new])
    # 200 people a site leave errors of 0.07 in its offset, and 6% in its scale.
    assert np.sqrt(np.mean((z - truth[new]) ** 2)) < 0.16
    for own in (z[age[new] < 21], z[age[new] > 69]):
        assert np.mean(own > 1.96) == pytest.approx(0.025, abs=0.008)
        assert np.mean(own < -1.96) == pytest.approx(0.025, abs=0.008)
    back = norm.values_at(z, rows.take(new), site[new], slice(None))
    np.testing.assert_allclose(back, values[new], atol=1e-8)


def test_a_new_site_is_calibrated_from_25_people(rng):
    values, rows, site, _, _ = lifespan(rng, 2400, 100, 4)
    known, (few, rest) = site < 3, np.split(np.flatnonzero(site == 3), [25])
    norm, first = fit_norm(values[known], rows.take(known), site[known]), site * 0
    assert np.mean(np.abs(norm.scores(values[rest], rows.take(rest), first[rest])) > 1.96) > 0.12
    norm = replace(norm, sites=norm.effects_of(values[few], rows.take(few), first[few]))
    assert (
        0.04
        < np.mean(np.abs(norm.scores(values[rest], rows.take(rest), first[rest])) > 1.96)
        < 0.065
    )


def test_children_at_a_new_site_have_no_more_findings_than_adults(rng):
    """Few of the norm's people are children, whose mean and spread change fastest."""
    places, site, found = 100, np.r_[np.arange(400) % 4, np.zeros(325, int)], []
    old, few, children = np.split(np.arange(725), [400, 425])
    for _ in range(25):
        ranges = ((5, 18, 12), (18, 85, 388), (6, 45, 25), (6, 9, 300))
        age = np.concatenate([np.linspace(*own) for own in ranges])
        young, rows = np.exp((5 - age[:, None]) / 6), rows_of(age=age)
        noise = 0.9 * rng.normal(size=(725, places)) + 0.4 * rng.normal(size=(725, 1))
        values = young * rng.normal(1, 0.6, places) + np.exp(0.5 * young) * noise
        norm = fit_norm(values[old], rows.take(old), site[old])
        norm = replace(norm, sites=norm.effects_of(values[few], rows.take(few), site[few]))
        z = np.abs(norm.scores(values[children], rows.take(children), site[children]))
        # By Sidak's inequality, at most 5% of people have a true score beyond this.
        bound = stats.norm.isf((1 - 0.95 ** (1 / places)) / 2)
        found.append([np.mean(z > 1.96), np.mean(z.max(axis=1) > bound)])
    beyond, with_finding = np.mean(found, axis=0)
    # Each bound lies three standard errors of 25 norms from 5%.
    assert beyond == pytest.approx(0.05, abs=0.01)
    assert with_finding < 0.07


def test_a_line_with_constant_spread_gives_the_textbook_prediction(rng):
    age, values, site = rng.uniform(20, 70, 26), rng.normal(size=(26, 4)), np.zeros(26, int)
    values[:3, 0] = np.nan
    rows, old, new = rows_of(settings=PLAIN, age=age), np.arange(25), np.array([25])
    norm = fit_norm(values[old], rows.take(old), site[old], skewed=False)
    z = norm.scores(values[new], rows.take(new), site[new])[0]
    for place, own in enumerate(values.T):
        x = np.c_[np.ones(26), age][known := np.isfinite(own)]
        slopes, (squares,) = np.linalg.lstsq(x[:-1], own[known][:-1])[:2]
        freedom, leverage = len(x) - 3, x[-1] @ np.linalg.solve(x[:-1].T @ x[:-1], x[-1])
        t = (own[-1] - x[-1] @ slopes) / np.sqrt(squares / freedom * (1 + leverage))
        # With gaps, the slope's share of the leverage is that of all people.
        tolerance = 1e-3 if known.all() else 1e-2
        assert z[place] == pytest.approx(stats.norm.ppf(stats.t.cdf(t, freedom)), rel=tolerance)


def test_harmonised_values_are_those_of_neurocombat():
    k, places = np.arange(36), np.arange(1, 7)
    site, age, sex = k % 3, 20 + k * 7 % 36 * 1.5, (k // 3 % 2).astype(str)
    values = np.sin(k[:, None] ** 2 * places) * (1 + site[:, None] / 2) + age[:, None] / 20
    values += np.cos(site[:, None] * places)
    rows = rows_of("age + sex", PLAIN, age=age, sex=sex)
    by_version_0_2_12 = [
        [1.22005, 0.95786, 1.22781, 0.9852, 1.11858, 1.34703],
        [3.54277, 3.01134, 1.45127, 0.34933, 0.67391, 2.35754],
        [0.968, 3.40282, 2.07377, 1.74718, 3.30301, 1.67353],
    ]
    found = fit_norm(values, rows, site).harmonised(values, rows, site)
    # It stops iterating at a change of 1e-4.
    np.testing.assert_allclose(found[:3], by_version_0_2_12, atol=1e-4)


def test_each_site_is_pooled_over_the_places_that_it_has(rng):
    counts = np.array([[9.0] * 6, [9, 9, 9, 9, 1, 0], [9, 9, 0, 0, 0, 0], [0] * 6])
    means, squares = rng.normal(size=(4, 6)), rng.chisquare(8, (4, 6))
    found = SiteEffects.pool(counts, means, squares, np.zeros((4, 1)), 0.3)
    assert (np.isnan(found.offsets) == (counts < 2)).all()
    assert (np.isnan(found.variances) == (counts < 2)).all()
    alone = SiteEffects.pool(*(a[1:2, :4] for a in (counts, means, squares)), np.zeros((1, 1)), 0.3)
    np.testing.assert_allclose(found.variances[1, :4], alone.variances[0], rtol=1e-5)
    assert found.freedom[1] == pytest.approx(alone.freedom[0])
    # Two places are too few to pool.
    np.testing.assert_array_equal(found.offsets[2, :2], means[2, :2])


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_scores_ignore_units_and_follow_the_sign(dtype, rng):
    values, rows, site, _, _ = lifespan(rng, 90, 6, 3)
    values[rng.random(values.shape) < 0.03] = np.nan
    z = fit_norm(values, rows, site).scores(values, rows, site)
    assert (np.isnan(z) == np.isnan(values)).all()
    for factor, shift in ((-1e-9, 0), (1e3, 1e6)):
        other = (factor * values + shift).astype(dtype)
        found = fit_norm(other, rows, site).scores(other, rows, site)
        np.testing.assert_allclose(found, np.sign(factor) * z, atol=2e-3)


def test_few_people_bend_no_curve_of_thousands_to_themselves(rng):
    """The true spread is constant, and the lone person of 60 is far off."""
    age, site = np.r_[np.linspace(20, 40, 20), 60, 80], np.zeros(22, int)
    values, rows = rng.normal(size=(22, 3000)), rows_of(age=age)
    values[20, 0] = 30
    norm = fit_norm(values, rows, site, skewed=False)
    low, median, high = norm.values_at(np.arange(-1.0, 2)[:, None, None], rows, site, slice(None))
    assert median[20, 0] < 20
    widths = (high - low)[:, 1:]
    assert (widths.min(axis=0) > widths[10] / 2).all()


def test_johnsons_family_is_found_again(rng):
    z = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    e = stats.zscore(stats.johnsonsu(1.5, 2).ppf(stats.norm.cdf(z)))[:, None]
    skew = Skew.fit((e * abs(e)).mean(axis=0), abs(e).mean(axis=0), np.array([1e9]), 1)
    # The table of members is that fine.
    np.testing.assert_allclose(skew.to_normal(e)[200:-200, 0], z[200:-200], atol=0.04)


def test_vectors_get_hotellings_test(rng):
    values = rng.normal(size=(22, 5, 3)) @ np.triu(np.ones((3, 3)))
    rows, site = NormBasis.of("1", {}, None).rows({}, 22), np.zeros(22, int)
    old, new = np.arange(20), np.arange(20, 22)
    norm = fit_norm(values[old], rows.take(old), site[old], skewed=False)
    z = norm.scores(values[new], rows.take(new), site[new])
    for place in range(5):
        expected = [hotelling(values[old, place], one) for one in values[new, place]]
        np.testing.assert_allclose(stats.norm.sf(z[:, place]), expected, rtol=5e-3)


def hotelling(others, one):
    (n, d), gap = others.shape, one - others.mean(axis=0)
    squared = gap @ np.linalg.solve(np.cov(others.T), gap)
    return stats.f.sf(squared * n * (n - d) / (d * (n - 1) * (n + 1)), d, n - d)


def test_nobody_is_tested_against_themselves(rng):
    vectors, reference = rng.normal(size=(16, 4)) * [1, 1e6, 1e-3, 1], np.arange(16) < 12
    found = mahalanobis_test(vectors, np.ones((16, 1)), reference)
    others = (vectors[reference & (np.arange(16) != row)] for row in range(16))
    np.testing.assert_allclose(found.p, list(map(hotelling, others, vectors)), rtol=1e-7)


def test_shapes_with_more_dimensions_than_people_keep_their_level(rng):
    reference, found = np.arange(61) < 39, []
    for _ in range(60):
        design = np.c_[np.ones(61), rng.normal(size=61)]
        parts = rng.normal(size=(3, 61, 200)) / np.arange(1, 201) + design[:, 1:]
        parts[0, -1, 150] += 2  # Small beside the leading modes, in a direction that never varies.
        found.append(
            corrected_p([mahalanobis_test(p, design, reference) for p in parts], reference)
        )
    unusual = (np.array(found) <= 0.05).any(axis=1)
    assert 0.02 < unusual[:, 39:-1].mean() < 0.065
    assert unusual[:, -1].mean() > 0.9


def test_the_threshold_holds_for_any_distribution(rng):
    largest = 3 + 5 * rng.exponential(size=(4000, 40))
    exceeded = [row[0] > corrected_threshold(row[1:], 0.05) for row in largest]
    assert 0.038 < np.mean(exceeded) < 0.06
    assert corrected_threshold(largest[0, :18], 0.05) == np.inf


def test_folds_keep_families_together_and_span_the_sites():
    family, site = np.arange(120) // 2, np.arange(120) // 40
    folds = assign_folds(family, site, np.arange(120.0))
    assert (folds[::2] == folds[1::2]).all()
    assert (np.bincount(3 * folds + site) == 4).all()


def test_a_range_ends_at_nobodys_value(rng):
    for values in (
        np.arange(20.0, 86),
        *(rng.normal(9, 3, (50, 30)) * 10.0 ** rng.integers(-4, 7, (50, 1))),
    ):
        (low, high), span = rounded_range(values), np.ptp(values)
        assert 0 < values.min() - low <= span / 19.9
        assert 0 < high - values.max() <= span / 19.9


def test_a_formulas_functions_do_not_depend_on_who_is_scored():
    ages = {"age": np.linspace(10, 80, 30)}
    basis = NormBasis.of("bs(age, df=5) + scale(log(age))", ages, "age")
    one = basis.rows({"age": ages["age"][[7]]}, 1)
    np.testing.assert_allclose(one.mean, basis.rows(ages, 30).mean[[7]], atol=1e-12)
    with pytest.raises(InputError, match="age is 90, but the norm covers 8 to 82"):
        basis.rows({"age": [90]}, 1)


@pytest.mark.parametrize(
    ("form", "by_pingouin_0_7"),
    [
        ("one-way", [0.43701631, -0.01670755, 0.84718646]),
        ("agreement", [0.464709, 0.05052187, 0.85130046]),
        ("consistency", [0.54515633, 0.07196832, 0.8874782]),
    ],
)
def test_iccs_and_limits_are_those_of_pingouin(form, by_pingouin_0_7):
    scans = np.sin(np.arange(21) ** 2).reshape(7, 3) + np.arange(7)[:, None] / 2 + [0, 0.3, 0.5]
    scans = np.r_[scans, [[9, np.nan, 9]]]
    found = intraclass_correlation(scans[..., None], form)
    np.testing.assert_allclose(np.ravel(found[:3]), by_pingouin_0_7, atol=1e-8)
    assert found.people == 7


def test_error_alone_exceeds_the_smallest_detectable_change_one_time_in_twenty(rng):
    scans = 2 * rng.normal(size=(300, 1, 200)) + rng.normal(size=(300, 2, 200))
    found = intraclass_correlation(scans)
    assert np.mean(np.abs(scans[:, 1] - scans[:, 0]) > found.sdc) == pytest.approx(0.05, abs=0.004)
    assert 0.9 < np.mean((found.icc_low < 0.8) & (found.icc_high > 0.8)) < 0.99


def test_perfect_constant_and_missing_places():
    scans = np.repeat(np.array([[1, 0.1, np.nan], [2, 0.1, 1], [4, 0.1, 2]])[:, None], 2, axis=1)
    for form in ("agreement", "consistency", "one-way"):
        found = intraclass_correlation(scans, form)
        np.testing.assert_allclose(found[:3], [[1, np.nan, np.nan]] * 3)
        np.testing.assert_array_equal(found.sdc, [0, 0, np.nan])
