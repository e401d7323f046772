"""Predict a class or number from features: cross-validated by person, tested by permutation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.stats.corrections import exceedance
from morphosphere.stats.permutation import check_draws
from morphosphere.stats.visits import numbered, varies_within

_MOST_COMPONENTS = 200
_LEAST_PEOPLE = 8
_PENALTIES = np.logspace(-3, 2, 11)
_BLOCK = 500


@dataclass(frozen=True, eq=False)
class Prediction:
    """One entry for each of the sorted ``people``, predicted by the folds that lack them.

    ``score`` is the balanced accuracy for classes, and R squared for numbers.
    """

    people: NDArray[Any]
    observed: NDArray[Any]
    predicted: NDArray[Any]
    folds: Integers
    score: float
    null_scores: Floats
    p: float


def predict(
    features: Floats | Callable[[Booleans], Floats],
    target: ArrayLike,
    people: ArrayLike | None = None,
    *,
    families: ArrayLike | None = None,
    confounds: Floats | None = None,
    folds: int = 5,
    permutations: int = 1000,
    seed: int = 0,
) -> Prediction:
    """Ridge regression on principal components. A target of floats is a number; else a class.

    A person's rows are averaged. The removal of ``confounds`` (rows, k) from the features, the
    components, the penalty and the weights are all fitted to the training people alone. If making
    the features (rows, p) needs a fit too, pass a function of the mask of training rows.
    The target is shuffled within folds, and all that depends on it is fitted again.
    Rows with one label in ``families`` share a fold, and are shuffled as a whole.
    """
    check_draws(permutations, seed)
    target = np.asarray(target)
    names, first, person = np.unique(
        np.arange(len(target)) if people is None else people, True, True
    )
    means = sparse.csr_array((1 / np.bincount(person)[person], (person, np.arange(len(person)))))
    classes = None if target.dtype.kind == "f" else np.unique(target)
    if classes is not None and varies_within(person, numbered(target)):
        raise InputError("the class differs between one person's scans. Choose one session.")
    observed = means @ target if classes is None else numbered(target)[first]
    family = np.arange(len(names)) if families is None else _family_numbers(families, person, first)
    fold = _folds(observed, classes, family, folds, seed)
    nuisance = None if confounds is None else means @ confounds
    reduced = []
    for held in range(folds):
        rows = features(fold[person] != held) if callable(features) else features
        reduced.append(
            _components(means @ np.reshape(rows, (len(person), -1)), nuisance, fold != held)
        )
    generator, scores = np.random.default_rng(seed), list[float]()
    targets = np.tile(observed, (1 + permutations, 1))
    for held in range(folds):
        targets[1:, fold == held] = _shuffled(
            targets[1:, fold == held], family[fold == held], generator
        )
    for block in np.split(targets.T, range(_BLOCK, len(targets), _BLOCK), axis=1):
        guesses = np.empty_like(block)
        for held, scored in enumerate(reduced):
            guesses[fold == held] = _guesses(scored, block[fold != held], fold != held, classes)
        if not scores:
            predicted = guesses[:, 0]
        scores += _scores(block, guesses, classes).tolist()
    if classes is not None:
        observed, predicted = classes[observed], classes[predicted]
    null = np.array(scores[1:])
    p = float(exceedance(np.array(scores[0] - 1e-12), null))
    return Prediction(names, observed, predicted, fold, scores[0], null, p)


def _family_numbers(families: ArrayLike, person: Integers, first: Integers) -> Integers:
    if np.shape(families) != person.shape or varies_within(person, numbered(families)):
        raise InputError("families need a label for each row, and the same for a person's rows.")
    return numbered(families)[first]


def _shuffled(
    targets: NDArray[Any], family: Integers, generator: np.random.Generator
) -> NDArray[Any]:
    """In each row, families of one size change places, and so do the members of each."""
    sizes, shuffled = np.bincount(family)[family], np.empty_like(targets)
    if sizes.max() == 1:
        return generator.permuted(targets, axis=1)
    order = np.argsort(family, kind="stable")
    for size in np.unique(sizes):
        members = order[sizes[order] == size].reshape(-1, size)
        places = generator.random((len(targets), len(members))).argsort(axis=1)
        sources = generator.permuted(members[places], axis=2).reshape(len(targets), -1)
        shuffled[:, members.ravel()] = np.take_along_axis(targets, sources, axis=1)
    return shuffled


def _folds(
    observed: NDArray[Any], classes: NDArray[Any] | None, family: Integers, folds: int, seed: int
) -> Integers:
    if len(observed) < _LEAST_PEOPLE or not np.ptp(observed) > 0:
        raise InputError(f"prediction needs {_LEAST_PEOPLE} people or more, whose targets differ.")
    related = family.max() + 1 < len(family)
    parts = [family] if classes is None else [family[observed == k] for k in range(len(classes))]
    most = min(len(set(part)) for part in parts)
    if not 2 <= folds <= most:
        unit = "families" if related else "people"
        unit = unit if classes is None else f"{unit} in the smallest class"
        raise InputError(f"folds must be 2 or more, and at most the {most} {unit}; not {folds}.")
    kinds = (GroupKFold, StratifiedGroupKFold) if related else (KFold, StratifiedKFold)
    splitter = kinds[classes is not None](folds, shuffle=True, random_state=seed % 2**32)
    fold = np.empty(len(observed), int)
    splits = splitter.split(observed, observed, family if related else None)
    for number, (training, held) in enumerate(splits):
        if not len(held) or (classes is not None and len(set(observed[training])) < len(classes)):
            raise InputError(f"the families cannot be spread over {folds} folds. Give fewer.")
        fold[held] = number
    return fold


def _components(features: Floats, confounds: Floats | None, training: Booleans) -> Floats:
    """Everyone's scores on the training people's components, whose squares sum to 1."""
    if confounds is not None:
        features = features - LinearRegression().fit(
            confounds[training], features[training]
        ).predict(confounds)
    count = min(_MOST_COMPONENTS, int(training.sum()) - 1, features.shape[1])
    scores = PCA(count, random_state=0).fit(features[training]).transform(features)
    return np.asarray(scores / np.linalg.norm(scores[training]))


def _guesses(
    scores: Floats, targets: NDArray[Any], training: Booleans, classes: NDArray[Any] | None
) -> NDArray[Any]:
    """For each column of training targets, what the held-out people are predicted to be."""
    coded = targets if classes is None else np.eye(len(classes))[targets]
    model = RidgeCV(_PENALTIES, alpha_per_target=True).fit(
        scores[training], coded.reshape(len(coded), -1)
    )
    fitted = model.predict(scores[~training]).reshape(-1, *coded.shape[1:])
    # Dividing by each class's share keeps a small class from being outvoted.
    return np.asarray(fitted if classes is None else (fitted / coded.mean(axis=0)).argmax(axis=-1))


def _scores(targets: NDArray[Any], guesses: NDArray[Any], classes: NDArray[Any] | None) -> Floats:
    if classes is None:
        return np.asarray(1 - ((targets - guesses) ** 2).mean(axis=0) / targets.var(axis=0))
    recalls = [(guesses == k).mean(axis=0, where=targets == k) for k in range(len(classes))]
    return np.asarray(np.mean(recalls, axis=0))
