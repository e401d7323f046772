"""Null distributions: each shuffle is a refit, and the error rate holds."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from morphosphere.stats import Domain, permutation_test
from morphosphere.stats.hypothesis import Hypothesis, Sandwich
from morphosphere.stats.shuffles import Shuffles
from morphosphere.stats.wald import ShuffledModel

_SPEC = importlib.util.spec_from_file_location(
    "study", Path(__file__).parents[2] / "benchmarks/null_study.py"
)
_SPEC.loader.exec_module(study := importlib.util.module_from_spec(_SPEC))


@pytest.mark.parametrize("components", [1, 3])
@pytest.mark.parametrize("columns", [[1], [1, 2]])
@pytest.mark.parametrize("kind", ["reordered", "flipped", "rescaled", "robust"])
def test_a_shuffle_gives_the_statistic_of_the_shuffled_residuals(kind, columns, components, rng):
    design = np.column_stack([np.ones(60), rng.normal(size=(60, 3))])
    others = np.delete(design, columns, axis=1)
    noise = rng.normal(size=(60, components))
    residuals = np.linalg.qr(noise - others @ np.linalg.pinv(others) @ noise)[0]
    places, factors = rng.permutation(60), rng.uniform(0.5, 2, 60)
    factors = {"reordered": np.ones(60), "flipped": np.sign(factors - 1)}.get(kind, factors)
    hypothesis = Hypothesis(design, np.eye(4)[columns])
    sandwich = Sandwich.of(hypothesis, np.arange(61)) if kind == "robust" else None
    model = ShuffledModel(hypothesis, sandwich, Shuffles(places[None], factors[None]), np.float32)
    moved = (residuals * factors[:, None])[np.argsort(places)]
    variance = "unequal" if sandwich else "equal"
    refitted = permutation_test(moved[:, None], design, columns, permutations=1, variance=variance)
    found = model.roots(np.ascontiguousarray(residuals[..., None], np.float32))
    assert found.item() ** 2 == pytest.approx(refitted.wald[0], rel=1e-4)


@pytest.mark.parametrize(
    "name", ["correlated_nuisance", "unequal_by_default", "averaged_noise", "interaction", "mixed"]
)
def test_each_correction_holds_its_error_rate_on_real_maps(name, data):
    """A quick form of the benchmark's study, on a sixth of the vertices."""
    maps, mesh = study.caudates()
    part = np.arange(mesh.n_vertices) < 1100
    rates = study.false_alarms(
        getattr(study, name), maps[:, part], Domain.of_mesh(mesh).part(part), 300
    )
    # 99% for the 20 rates together.
    low, high = np.array(stats.binom.interval(1 - 0.01 / 20, 300, 0.05)) / 300
    assert ((low <= rates) & (rates <= high)).all(), rates


@pytest.mark.parametrize("kind", ["spread grows with age", "noisy site", "one region"])
def test_unequal_spreads_are_rescaled_by_default(kind, rng):
    """Rescaling is approximate, so the limit is half as much again as 5%. Without it: 10-15%."""
    few, alarms = np.arange(60) < 12, 0
    for seed in range(400):
        age, group = rng.normal(size=60), np.arange(60) % np.where(few, 2, 12) == 0
        columns, spreads, elements = {
            "spread grows with age": ([age], np.exp(0.3 * age), 100),
            "noisy site": ([group, few], 1 + few, 100),
            "one region": ([few], 1 + few, 1),
        }[kind]
        values = spreads[:, None] * rng.normal(size=(60, elements))
        test = permutation_test(values, study.columns(*columns), 1, permutations=19, seed=seed)
        alarms += test.p_fwe.min() <= 0.05
    assert alarms <= stats.binom.ppf(0.95, 400, 0.075)


def test_the_equal_residuals_of_a_pair_are_no_evidence_of_unequal_spreads(rng):
    group = np.arange(6) // 2
    design = study.columns(group == 1, group == 2)
    assert not permutation_test(rng.normal(size=(6, 50)), design, 1, permutations=9).rescaled
