"""The error rate holds: a quick, seeded form of benchmarks/null_study.py."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from morphosphere.stats import permutation_test


@pytest.fixture
def versions(data, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("nulls.versions")


@pytest.mark.parametrize(
    ("name", "statistic"),
    [
        *((name, "t") for name in ("patch_variance", "skewed_patch", "three_cases", "gaps")),
        *((name, "t") for name in ("skewed_change", "interaction", "sites_as_blocks")),
        *((name, "t") for name in ("twins", "site_omitted", "curved_age")),
        ("skewed_unequal", "F"),
        ("patch_variance", "Hotelling"),
    ],
)
def test_each_correction_holds_its_error_rate_on_real_maps(name, statistic, versions):
    """Freedman and Lane's shuffles give 12 to 65% in most of these designs."""
    rates = versions.false_alarms(name, statistic, 150, 19)
    assert (rates <= stats.binom.ppf(0.995, 150, 0.05) / 150).all(), rates


def test_the_default_finds_about_as_much_as_the_classical_test(versions):
    default, classical = (versions.power("unbalanced", v, 100, 99) for v in ("auto", "equal"))
    assert classical > 0.6
    assert default >= classical - 0.12


@pytest.mark.parametrize("kind", ["spread grows with age", "noisy site", "one region"])
def test_unequal_spreads_of_normal_values_keep_the_error_rate(kind, rng):
    """With equal variances assumed, it is 10 to 15%."""
    few, alarms = np.arange(60) < 12, 0
    for seed in range(400):
        age, group = rng.normal(size=60), np.arange(60) % np.where(few, 2, 12) == 0
        columns, spreads, elements = {
            "spread grows with age": ([age], np.exp(0.3 * age), 100),
            "noisy site": ([group, few], 1 + few, 100),
            "one region": ([few], 1 + few, 1),
        }[kind]
        values = spreads[:, None] * rng.normal(size=(60, elements))
        design = np.column_stack([np.ones(60), *columns])
        alarms += (
            permutation_test(values, design, 1, permutations=19, seed=seed).p_fwe.min() <= 0.05
        )
    assert alarms <= stats.binom.ppf(0.995, 400, 0.05)
