"""Training on small spheres, where the answer is a known function of the features."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from morphosphere.core.errors import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.core.labels import Region, dice
from morphosphere.core.sphere import folded_faces
from morphosphere.parcellation import Example, Settings, classify, regress, train_network
from morphosphere.parcellation.augmentation import bend, lesson, moved
from morphosphere.parcellation.classes import shared_classes
from morphosphere.parcellation.optimiser import orthogonalised
from morphosphere.parcellation.scores import errors
from morphosphere.parcellation.splits import split_people
from morphosphere.parcellation.surroundings import WIDTHS, surroundings

SPHERE = icosphere(4)
POINTS = SPHERE.vertices
FAST = Settings(members=1, epochs=30, learning_rate=0.03)


def example(seed, classes=True):
    """Waves that lie differently on every sphere, so that no atlas can help."""
    waves = np.sin(POINTS @ np.random.default_rng(seed).normal(0, 2, (3, 2))).astype(np.float32)
    values = np.where(POINTS[:, 2] > 0.9, np.nan, 100 + 10 * waves[:, 0] - 5 * waves[:, 1])
    return Example(waves, (waves > 0).sum(axis=1) if classes else values)


def trained(settings, classes=3, **options):
    examples = [example(seed, classes) for seed in range(8)]
    return train_network(examples[:7], examples[7:], classes, settings, **options)


def test_classes_are_learned_from_features_and_read_anywhere():
    network, (features, truth, _) = trained(replace(FAST, members=2)).result, example(99)
    found, confidence = classify(network, features, POINTS)
    assert (found == truth).mean() > 0.88
    assert confidence[found == truth].mean() > confidence[found != truth].mean() + 0.1
    assert set(classify(network, features, POINTS, np.array([True, False, True]))[0]) == {0, 2}
    with pytest.raises(InputError, match=r"shape \(2562, 2\), not \(642, 2\)"):
        classify(network, features[:642], POINTS)


def test_values_are_learned_in_their_own_units_around_missing_ones():
    network, (features, truth, _) = trained(FAST, None).result, example(99, False)
    assert np.nanmean(np.abs(regress(network, features, POINTS) - truth)) < 0.3 * np.nanstd(truth)


def test_resuming_and_the_number_of_threads_change_no_bit(monkeypatch):
    states, settings = [], Settings(members=2, epochs=3)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    whole = trained(settings, after_epoch=lambda training: states.append(training.state()))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    resumed = trained(settings, resume=states[0])
    assert resumed.history == whole.history
    np.testing.assert_equal(resumed.result.weights, whole.result.weights)
    assert trained(replace(settings, seed=1)).history != whole.history


def test_training_stops_early_and_keeps_the_best_epoch():
    """The validation labels contradict the training ones, so learning only lowers their score."""
    examples, kept = [example(seed) for seed in range(4)], []
    contrary = [Example(one.features, (one.target + 1) % 3) for one in examples]
    settings = Settings(members=1, epochs=30, patience=3)
    training = train_network(examples, contrary, 3, settings, lambda t: kept.append(t.state()))
    assert len(training.history) == training.best_epoch + 3 < 30
    best = kept[training.best_epoch - 1]["average.members.0.network.head.weight"]
    np.testing.assert_array_equal(training.result.weights["members.0.network.head.weight"], best)


def test_augmentation_moves_by_the_angles_asked_for_and_folds_nothing(rng):
    def degrees(points):
        return np.degrees(np.sqrt(((points - POINTS) ** 2).sum(axis=-1).mean()))

    assert degrees(moved(POINTS, rng, 0, 2)) == pytest.approx(2, rel=0.01)
    # A turn by a moves the points of a sphere by a sqrt(2/3), in the root mean square.
    turns = np.array([moved(POINTS, rng, 3, 0) for _ in range(200)])
    assert degrees(turns) == pytest.approx(3 * np.sqrt(2 / 3), rel=0.1)
    assert not any(
        folded_faces(SPHERE.with_vertices(moved(POINTS, rng, 9, 4))).any() for _ in "abc"
    )


def test_features_targets_and_areas_move_together(rng):
    given = Example(POINTS, np.arange(len(POINTS)), 1 + POINTS[:, 0])
    features, targets, areas = lesson([given], 0, (), Settings(rotation=30), rng)
    assert np.linalg.norm(features - POINTS[:642], axis=1).mean() > 0.1
    assert np.linalg.norm(POINTS[targets].mean(axis=1) - features, axis=1).max() < 0.06
    np.testing.assert_allclose(areas, 1 + features[:, 0], atol=0.06)


def test_a_patchwork_takes_each_target_from_the_hemisphere_that_gave_most_of_the_features(rng):
    ones = np.ones(len(POINTS))
    pair = [Example(k * ones[:, None], k * ones, 1 + k * ones) for k in (0, 1)]
    made = [lesson(pair, 0, (), Settings(mixing=1), rng) for _ in range(60)]
    features, targets, areas = map(np.concatenate, zip(*made, strict=True))
    assert (np.abs(targets - features) < 0.501).all()
    np.testing.assert_array_equal(areas, 1 + targets[:, 0])
    # Half of the partners are the other hemisphere, which then gives half of the sphere.
    assert targets.mean() == pytest.approx(0.25, abs=0.1)


def test_a_bend_moves_position_and_shift_alike_and_nothing_else(rng):
    before = np.column_stack([POINTS[:, 0], 50 * POINTS, 0 * POINTS, POINTS[:, 1]])
    after = np.tile(before, (40, 1, 1))
    for features in after:
        bend(features, [1, 4], rng, 0.03)
    np.testing.assert_array_equal((after - before)[..., [0, 7]], 0)
    np.testing.assert_allclose((after - before)[..., 1:4], after[..., 4:7], atol=1e-9)
    assert after[..., 4:7].std() == pytest.approx(0.03 * 50, rel=0.1)


@pytest.mark.parametrize("shape", [(112, 16), (20, 64)])
def test_orthogonalising_keeps_singular_vectors_and_levels_their_values(shape, rng):
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    matrix = left * np.geomspace(1e-3, 1e-5, len(right)) @ right
    values = left.T @ orthogonalised(torch.tensor(matrix).float()).numpy() @ right.T
    np.testing.assert_allclose(values, np.diag(values.diagonal()), atol=0.01)
    np.testing.assert_allclose(values.diagonal(), 1, atol=0.35)


def test_the_surroundings_of_a_ball_are_those_of_the_formula():
    """A Gaussian at distance r from a ball's centre has a noncentral chi-squared mass in it."""
    radius, cell = 20, 2
    found = surroundings(SPHERE.with_vertices(radius * POINTS + [5, -70, 3]), cell)
    # Spreading onto the grid and reading from it each add a sixth of a cell's square.
    variances = cell**2 * (np.square(WIDTHS) + 1 / 3)

    def share(distance):
        return stats.ncx2.cdf(radius**2 / variances, 3, distance**2 / variances)

    assert np.abs(found[:, :4] - share(radius)).max() < 0.02
    slope = (share(radius + 0.01) - share(radius - 0.01))[2] / 0.02 * cell
    np.testing.assert_allclose(found[:, 4:], slope * POINTS, atol=0.003)


def test_sides_share_classes_by_name_or_else_by_place():
    def regions(**names):
        return {key: Region(name, (0, 0, 0, 1)) for name, key in names.items()}

    bands = np.digitize(POINTS[:, 2], [-0.5, 0.5, 0.97])
    keys = {"L": [np.array([0, 1, 2, 2])[bands]], "R": [np.array([0, 2, 1, 7])[bands]]}
    tables = {"L": regions(wall=0, La=1, Lb=2), "R": regions(wall=0, Rb=1, Ra=2, only=7)}
    assert shared_classes(tables, keys) == {"L": {0: 0, 1: 1, 2: 2}, "R": {0: 0, 2: 1, 1: 2, 7: 3}}


def test_people_are_split_as_given_or_drawn():
    people = dict.fromkeys(map(str, range(21))) | {"3": "test"}
    parts = split_people(people, 0.15, 0)
    assert sorted(parts.values()) == ["test"] + 17 * ["train"] + 3 * ["validation"]
    assert parts == split_people(dict(reversed(people.items())), 0.15, 0)
    with pytest.raises(InputError, match="at least 2 people"):
        split_people({"1": None, "2": "test"}, 0.15, 0)


def test_scores_of_small_cases():
    found = dice(np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]), 3)
    np.testing.assert_allclose(found, [2 / 3, 4 / 5, np.nan])
    assert errors(np.array([1.0, 1, 1, 1]), np.array([2, 4, 0, np.nan])) == (5 / 3, 0.625)
