"""Atlases, forests and per-vertex models, to compare the U-Net with.

They learn from the people of both training and validation.
"""

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from morphosphere.parcellation import rings
from morphosphere.surface.registration.grid import blurred, coarsened

LEVEL = 5
COUNT = rings.vertex_count(LEVEL)
FOREST = {"n_estimators": 60, "min_samples_leaf": 3, "max_samples": 120_000, "random_state": 0}
# Columns of ``with_context``: the network's 23, then six of context.
FOREST_FEATURES = {
    "Forest on folding and place on the sphere": np.r_[:3, 23:29],
    "Forest that also has position, shift and normal": np.r_[:12, 23:29],
    "Forest on all of the network's features": np.r_[:29],
}


def with_context(example):
    """The features on the grid, with depth and curvature of three neighbourhoods' sizes."""
    own = coarsened(example.features, LEVEL)
    return np.column_stack([own, *(blurred(own[:, :2], n) for n in (2, 10, 40))]).astype("f4")


def with_place(features):
    return np.column_stack([features, rings.points(LEVEL)])


def votes(targets, classes):
    counts = np.zeros((len(targets[0]), classes), np.float32)
    for target in targets:
        counts[np.arange(len(target)), target] += 1
    return counts


def forest_chances(train, test, columns, classes):
    """Class probabilities for each test example, smoothed once."""

    def chosen(example):
        return with_place(with_context(example)[:, columns])

    forest = RandomForestClassifier(**FOREST).fit(
        np.vstack([chosen(one) for one in train]),
        np.concatenate([one.target[:COUNT] for one in train]),
    )
    seen = np.eye(classes)[forest.classes_]
    return [blurred(forest.predict_proba(chosen(one)) @ seen, 1) for one in test]


def thickness_models(train, test):
    """For each model, its candidates' maps (candidates, test examples, vertices)."""
    seen, unseen = (np.stack([with_context(one) for one in part], 1) for part in (train, test))
    targets = np.stack([_coarse_target(one) for one in train], 1)
    known = np.isfinite(targets)
    mean = np.where(known.any(1), np.nansum(targets, 1) / known.sum(1).clip(1), np.nanmean(targets))
    rest = np.where(known, targets - mean[:, None], 0)
    yield "Per-vertex mean", np.tile(mean, (1, len(test), 1))
    for name, degree in (("Per-vertex linear", 1), ("Per-vertex quadratic", 2)):
        yield name, mean + _ridge(seen, rest, unseen, degree)
    yield "Per-vertex forest", mean + _vertex_forests(seen, rest, unseen)[None]
    everywhere = np.stack([np.c_[with_place(one), mean] for one in seen.swapaxes(0, 1)], 1)
    forest = RandomForestRegressor(**FOREST, max_features=0.33).fit(everywhere[known], rest[known])
    maps = [forest.predict(np.c_[with_place(one), mean]) for one in unseen.swapaxes(0, 1)]
    yield "One forest for all vertices", mean + np.array([maps])


def _coarse_target(example):
    known = np.isfinite(example.target)
    total, share = coarsened(np.c_[np.nan_to_num(example.target), known], LEVEL).T
    return np.where(share > 0.5, total / share.clip(0.5), np.nan)


def _ridge(seen, rest, unseen, degree):
    """In kernel form, which holds all products of features up to the degree; five penalties."""
    centre, spread = seen.mean(1, keepdims=True), seen.std(1, keepdims=True) + 1e-6
    seen, unseen = (seen - centre) / spread, (unseen - centre) / spread
    own, across = ((1 + one @ seen.mT / seen.shape[2]) ** degree for one in (seen, unseen))
    identity = np.eye(seen.shape[1])
    fits = [np.linalg.solve(own + a * identity, rest[..., None]) for a in (0.3, 1, 3, 10, 30)]
    return np.array([(across @ fit)[..., 0].T for fit in fits])


def _vertex_forests(seen, rest, unseen, trees=20):
    """Bagged by hand: a forest's own set-up would take ten times as long as these small fits."""
    rng, found = np.random.RandomState(0), np.zeros((unseen.shape[1], COUNT))
    tree = DecisionTreeRegressor(min_samples_leaf=3, max_features=0.33, random_state=rng)
    for vertex in range(COUNT):
        for bag in rng.randint(seen.shape[1], size=(trees, seen.shape[1])):
            tree.fit(seen[vertex, bag], rest[vertex, bag], check_input=False)
            found[:, vertex] += tree.predict(unseen[vertex], check_input=False) / trees
    return found
