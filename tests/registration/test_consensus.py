import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from morphosphere.core import InputError
from morphosphere.manifolds import RigidMotions
from morphosphere.registration import bronze_standard
from registrations import CENTRE, all_pairs, simulated


def misplacement(found, truth):
    size = truth.shape[-1] - 1
    return np.linalg.norm((found.transforms - truth) @ [*CENTRE[:size], 1], axis=1).max()


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_transforms_and_noise_are_recovered_with_a_fifth_grossly_wrong(size, seed):
    pairs = all_pairs(15)
    truth, matrices, centres, failed = simulated(np.random.default_rng(seed), pairs, size=size)
    found = bronze_standard(pairs, matrices, centres=centres)
    assert found.converged
    assert not found.inlier[failed].any()
    assert found.inlier[~failed].mean() > 0.98
    # Better than one good registration, at the worst image.
    assert misplacement(found, truth) < 0.5
    # 154 degrees of freedom for a 2D angle give a standard error of 6%.
    accuracy = found.accuracy["all"]
    assert_allclose([np.degrees(accuracy.rotation), accuracy.translation], [0.3, 0.5], rtol=0.17)


def test_noise_is_not_underestimated_from_few_images(rng):
    pairs, variances = all_pairs(3), []
    for _ in range(60):
        _, matrices, centres, _ = simulated(rng, pairs, wrong=0)
        variances.append(bronze_standard(pairs, matrices, centres=centres).accuracy["all"][1] ** 2)
    # Raw residuals would give two thirds of it.
    assert np.mean(variances) == pytest.approx(0.25, rel=0.15)


def test_each_method_gets_its_own_accuracy_and_success(rng):
    pairs, rough = np.tile(all_pairs(10), (2, 1)), np.arange(180) >= 90
    _, matrices, centres, failed = simulated(rng, pairs, *np.outer([0.1, 0.2], 1 + 4 * rough))
    found = bronze_standard(pairs, matrices, centres=centres, methods=np.where(rough, "b", "a"))
    assert_allclose([found.accuracy[name].translation for name in "ab"], [0.2, 1], rtol=0.15)
    assert found.accuracy["b"].success == pytest.approx(1 - failed[rough].mean(), abs=0.03)


def test_the_error_of_a_loop_adds_the_variances_of_its_registrations(rng):
    pairs = all_pairs(25)
    _, matrices, centres, _ = simulated(rng, pairs, wrong=0)
    members, errors = bronze_standard(pairs, matrices, centres=centres).loops
    per_registration = (errors**2).sum(axis=0) / (members >= 0).sum()
    assert_allclose(np.sqrt(per_registration), [np.radians(0.3), 0.5], rtol=0.06)


def test_a_failure_that_repeats_both_ways_is_still_a_failure(rng):
    pairs = all_pairs(5)
    truth, matrices, centres, _ = simulated(rng, pairs, wrong=0)
    matrices[0] @= RigidMotions(3).unchart(np.eye(4), np.array([np.pi, 0, 0, 0, 0, 0]))
    matrices[4] = np.linalg.inv(matrices[0])
    found = bronze_standard(pairs, matrices, centres=centres)
    assert_array_equal(np.flatnonzero(~found.inlier), [0, 4])
    assert misplacement(found, truth) < 1


def test_exact_registrations_are_kept_exactly(rng):
    pairs = all_pairs(6)
    truth, matrices, centres, failed = simulated(rng, pairs, degrees=0, mm=0)
    found = bronze_standard(pairs, matrices, centres=centres)
    assert_array_equal(found.inlier, ~failed)
    assert_allclose(found.transforms, truth, atol=1e-8)


def test_what_no_loop_checks_is_not_vouched_for(rng):
    pairs = np.vstack([all_pairs(4), [[3, 4]]])
    _, matrices, centres, _ = simulated(rng, pairs, wrong=0)
    assert_array_equal(bronze_standard(pairs, matrices, centres=centres).checked, pairs[:, 1] < 4)
    chain = bronze_standard([[0, 1], [1, 2]], matrices[:2])
    assert np.isnan(chain.accuracy["all"].rotation)
    assert_allclose(chain.transforms[2], matrices[1] @ matrices[0], atol=1e-9)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [([[0, 1], [2, 3]], "joins image 0 to 2, 3"), ([[0, 1], [1, 1]], "itself"), ([[0, 1]], "pair")],
)
def test_unusable_graphs_are_refused(pairs, message):
    with pytest.raises(InputError, match=message):
        bronze_standard(pairs, [np.eye(4)] * 2)
