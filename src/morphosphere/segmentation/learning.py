"""Train the classifier's networks with scikit-learn, on voxels drawn afresh for every round."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.threads import threaded_map
from morphosphere.segmentation.augmentation import distorted
from morphosphere.segmentation.classifier import Network, Stages, mean_probabilities
from morphosphere.segmentation.features import Features, Rows
from morphosphere.segmentation.rasters import Raster
from morphosphere.segmentation.template import MeanImage
from morphosphere.segmentation.views import View

_FIRST_LAYERS = (128, 64)
_LAST_LAYERS = (192, 96)
_FIRST_SHARE = 0.4
_LARGEST_WITH_CONTEXT = 300_000
_CONTEXT_VOXELS = 7_000_000
_BATCH = 512
_LEARNING_RATE = 2e-3
_ROUND = 100_000
_LEAST_ROUNDS = 5
_SAMPLES_PER_VOXEL = 10
_SAMPLES = (100_000, 4_000_000)
_VARIANT_VOXELS = 45_000_000
_MOST_VARIANTS = 12
_RARE_SHARE = 0.05
_INTENSITY_NOISE = 0.1
_POSITION_NOISE = 0.12
_NEVER = -30.0


class _Lesson(NamedTuple):
    """A scan or a variant of it. ``rows`` lists the voxels region by region."""

    features: Features
    rows: Integers
    counts: Integers


def train_classifier(
    views: Sequence[View],
    regions: Sequence[Integers],
    subsets: Sequence[Sequence[int]],
    template: MeanImage,
    band: Raster,
    count: int,
    *,
    samples: int | None,
    seed: int,
) -> Stages:
    """In each stage, one network for each subset of the scans. The last sees ``samples`` voxels."""
    copies = min(_MOST_VARIANTS, _VARIANT_VOXELS // sum(view.image.size for view in views))

    def lessons_of(scan: int) -> list[_Lesson]:
        rng, original = np.random.default_rng([seed, 0, scan]), (views[scan], regions[scan])
        pairs = (distorted(*original, rng) if index else original for index in range(copies + 1))
        return [_lesson(*pair, template, band, count) for pair in pairs]

    def chain(index: int) -> tuple[Network, ...]:
        own = [lessons[scan] for scan in subsets[index]]
        rng = np.random.default_rng([seed, 1, index])
        voxels = sum(len(variants[0].rows) for variants in own)
        total = samples or int(np.clip(_SAMPLES_PER_VOXEL * voxels, *_SAMPLES))
        if size <= _LARGEST_WITH_CONTEXT:
            return _two_stages(own, total, rng)
        every = [one for variants in own for one in variants]
        return (_trained(every, _LAST_LAYERS, total, rng),)

    lessons = threaded_map(lessons_of, range(len(views)))
    size = np.median([len(variants[0].rows) for variants in lessons])
    with warnings.catch_warnings():
        # One pass over each draw is intended; and scikit-learn would swallow Ctrl-C.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("error", "Training interrupted")
        try:
            return tuple(zip(*threaded_map(chain, range(len(subsets))), strict=True))
        except UserWarning as error:
            raise error.__context__ or error from None


def _two_stages(
    lessons: list[list[_Lesson]], samples: int, rng: np.random.Generator
) -> tuple[Network, Network]:
    """Where it can, the second stage learns from variants that are new to the first."""
    seen = [one for variants in lessons for one in variants[::2]]
    first = _trained(seen, _FIRST_LAYERS, int(_FIRST_SHARE * samples), rng)
    rest = [one for variants in lessons for one in (variants[0], *variants[1::2])]
    rest = [rest[index] for index in rng.permutation(len(rest))]
    affordable = np.cumsum([len(one.rows) for one in rest]) <= _CONTEXT_VOXELS
    informed = [
        one._replace(features=one.features.with_context(mean_probabilities([first], one.features)))
        for one in rest[: affordable.sum()]
    ]
    return first, _trained(informed, _LAST_LAYERS, samples, rng)


def _lesson(
    view: View, regions: Integers, template: MeanImage, band: Raster, count: int
) -> _Lesson:
    mask = view.within(band)
    rows = np.argsort(regions[mask], kind="stable").astype(np.int32)
    return _Lesson(
        Features(view, mask, template), rows, np.bincount(regions[mask], minlength=count)
    )


def _trained(
    lessons: list[_Lesson], layers: tuple[int, ...], samples: int, rng: np.random.Generator
) -> Network:
    counts = np.array([lesson.counts for lesson in lessons])
    shares = counts.sum(axis=0) / counts.sum()
    known = shares > 0
    # Rare regions are shown more often than they occur; the last biases take that back.
    shown = np.maximum(shares, np.sqrt(shares * _RARE_SHARE))
    rounds = max(_LEAST_ROUNDS, samples // _ROUND)
    draws = np.ceil(shown / shown.sum() * samples / rounds).astype(int)
    learner = MLPClassifier(
        layers,
        batch_size=min(_BATCH, max(1, int(draws.sum()) // 100)),
        max_iter=1,
        shuffle=False,
        warm_start=True,
        random_state=int(rng.integers(2**31)),
    )
    for done in range(rounds):
        learner.set_params(learning_rate_init=_LEARNING_RATE * (1 - done / rounds))
        learner.fit(*_drawn(lessons, counts, draws, rng))
    return _network(learner, known, np.log(shares[known] / draws[known]))


def _drawn(
    lessons: list[_Lesson], counts: Integers, draws: Integers, rng: np.random.Generator
) -> tuple[Floats, Integers]:
    """Features and regions of ``draws[r]`` voxels of each region r, shuffled and jittered."""
    wanted = np.zeros_like(counts)
    for region in np.flatnonzero(draws):
        wanted[:, region] = rng.multinomial(
            draws[region], counts[:, region] / counts[:, region].sum()
        )
    rows, labels = [], []
    for lesson, numbers in zip(lessons, wanted, strict=True):
        if numbers.any():
            regions = np.repeat(np.arange(len(numbers)), numbers)
            first = np.cumsum(lesson.counts) - lesson.counts
            voxels = lesson.rows[first[regions] + rng.integers(lesson.counts[regions])]
            rows.append(_jittered(lesson.features.of(voxels), rng))
            labels.append(regions)
    order = rng.permutation(int(draws.sum()))
    return np.concatenate(rows)[order], np.concatenate(labels)[order]


def _jittered(rows: Rows, rng: np.random.Generator) -> Floats:
    intensities, positions, _ = rows
    gain, offset = _INTENSITY_NOISE * rng.standard_normal((2, len(intensities), 1), np.float32)
    intensities *= 1 + gain
    intensities += offset
    positions += _POSITION_NOISE * rng.standard_normal(positions[:, :1].shape, np.float32)
    return rows.joined()


def _network(learner: Any, known: Booleans, corrections: Floats) -> Network:
    """With an output for every region. For two classes scikit-learn has only the second's."""
    last, bias = learner.coefs_[-1], learner.intercepts_[-1]
    weights = np.zeros((len(last), len(known)), np.float32)
    biases = np.where(known, 0, _NEVER).astype(np.float32)
    outputs = np.flatnonzero(known)[-len(bias) :]
    weights[:, outputs], biases[outputs] = last, bias
    biases[known] += corrections - corrections.mean()
    return Network((*learner.coefs_[:-1], weights), (*learner.intercepts_[:-1], biases))
