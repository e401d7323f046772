"""Train a spherical network, in a way that can stop after any epoch and go on to the same bits."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.core.threads import threaded_map
from morphosphere.parcellation import model, objectives, rings
from morphosphere.parcellation.augmentation import Example, lesson
from morphosphere.parcellation.model import Predictor, TrainedNetwork
from morphosphere.parcellation.optimiser import Optimiser
from morphosphere.parcellation.priors import untrained
from morphosphere.parcellation.settings import Settings

_WARM_UP = 0.03
# The weights that are scored and kept are a running mean over about this share of all steps.
_AVERAGED = 0.05


class Epoch(NamedTuple):
    """The mean training loss, and the validation score: mean Dice or mean absolute error."""

    loss: float
    score: float


class Training:
    """A run in progress. ``classes`` is their number, or None for regression.

    ``coordinates`` are the first columns of the features' positions in space, and of other triples
    that move with them when a hemisphere is bent.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        validation: Sequence[Example],
        classes: int | None,
        settings: Settings,
        coordinates: Sequence[int] = (),
    ) -> None:
        _check(examples, validation, classes)
        self._examples, self._validation, self._settings = examples, validation, settings
        self._coordinates = coordinates
        self._best = untrained(examples, classes, settings)
        self._current = Predictor(self._best, settings.device, settings.seed)
        self._average = copy.deepcopy(self._current).requires_grad_(False)
        self._optimisers = [Optimiser(member) for member in self._current.members]
        self.epochs = settings.epochs_for(len(examples))
        self.history: list[Epoch] = []

    @property
    def best_epoch(self) -> int:
        """Counted from 1."""
        scores = np.array([epoch.score for epoch in self.history])
        return 1 + int(scores.argmax() if self._best.classifies else scores.argmin())

    @property
    def finished(self) -> bool:
        """Whether the epochs, or the patience since the best one, have run out."""
        done, patience = len(self.history), self._settings.patience or math.ceil(self.epochs / 2)
        return done > 0 and done >= min(self.epochs, self.best_epoch + patience)

    @property
    def result(self) -> TrainedNetwork:
        """The network as it was after the best epoch."""
        return self._best

    def run_epoch(self) -> None:
        """Learn from every example once, then score, and keep the weights if they are the best."""
        epoch, size = len(self.history), self._settings.batch
        rng, count = np.random.default_rng([self._settings.seed, epoch]), len(self._examples)
        orders = np.array([rng.permutation(count) for _ in self._current.members])
        batches = [orders[:, start : start + size].tolist() for start in range(0, count, size)]
        first, steps = epoch * len(batches), self.epochs * len(batches)
        with model.one_torch_thread():
            losses = [self._step(batch, step, steps) for step, batch in enumerate(batches, first)]
            if not np.isfinite(losses).all():
                raise ConvergenceError(
                    f"the loss is NaN in epoch {epoch + 1}. Lower learning_rate."
                )
            scores = threaded_map(self._score, self._validation)
        self.history.append(Epoch(float(np.mean(losses)), float(np.mean(scores))))
        if self.best_epoch == len(self.history):
            self._best = replace(self._best, weights=model.weights_of(self._average))

    def state(self) -> dict[str, Any]:
        """Arrays from which ``restore`` goes on."""
        arrays = {"history": np.array(self.history)} | model.prefixed("best.", self._best.weights)
        for prefix, predictor in (("current.", self._current), ("average.", self._average)):
            arrays |= model.prefixed(prefix, model.weights_of(predictor))
        for number, optimiser in enumerate(self._optimisers):
            arrays |= model.prefixed(f"{number}.", optimiser.state())
        return arrays

    def restore(self, arrays: Mapping[str, Any]) -> None:
        """Go on from the ``state`` of a run with the same examples and settings."""
        self.history = [Epoch(*row) for row in arrays["history"].tolist()]
        self._best = replace(self._best, weights=model.under("best.", arrays))
        for prefix, predictor in (("current.", self._current), ("average.", self._average)):
            model.load_weights(predictor, model.under(prefix, arrays))
        for number, optimiser in enumerate(self._optimisers):
            optimiser.restore(model.under(f"{number}.", arrays))

    def _step(self, batches: list[list[int]], step: int, steps: int) -> float:
        """One batch for each member."""
        work = [(member, index) for member, batch in enumerate(batches) for index in batch]
        losses, gradients = zip(
            *threaded_map(lambda item: self._gradient(*item, step), work), strict=True
        )
        size, done = len(batches[0]), (step + 0.5) / steps
        rate = min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        share = 1 / (1 + min(step / 4, _AVERAGED * steps))

        def update(number: int) -> None:
            own = zip(*gradients[number * size : (number + 1) * size], strict=True)
            means = [sum(others, first) / size for first, *others in own]
            self._optimisers[number].step(means, rate * self._settings.learning_rate)
            pair = (one.members[number].parameters() for one in (self._average, self._current))
            for average, weight in zip(*pair, strict=True):
                average.lerp_(weight.detach(), share)

        threaded_map(update, range(len(batches)))
        return float(np.mean(losses))

    def _gradient(self, number: int, index: int, step: int) -> tuple[float, tuple[Tensor, ...]]:
        settings, member = self._settings, self._current.members[number]
        rng = np.random.default_rng([settings.seed, step, number, index, 1])
        made = lesson(self._examples, index, self._coordinates, settings, rng)
        loss = objectives.loss(self._best, self._current(made.features, [member]), made)
        return loss.item(), torch.autograd.grad(loss, list(member.parameters()))

    def _score(self, example: Example) -> float:
        count = rings.vertex_count(self._best.level)
        output = self._average(example.features[:count])
        return objectives.score(self._best, output, example.target[:count])


def train_network(
    examples: Sequence[Example],
    validation: Sequence[Example],
    classes: int | None,
    settings: Settings | None = None,
    after_epoch: Callable[[Training], None] = lambda _: None,
    resume: Mapping[str, Any] | None = None,
    coordinates: Sequence[int] = (),
) -> Training:
    """Train to the end, from the start or from an earlier ``Training.state()``."""
    training = Training(examples, validation, classes, settings or Settings(), coordinates)
    if resume:
        training.restore(resume)
    while not training.finished:
        training.run_epoch()
        after_epoch(training)
    return training


def _check(examples: Sequence[Example], validation: Sequence[Example], classes: int | None) -> None:
    if not (examples and validation):
        raise InputError("training needs at least one example to learn from and one to validate.")
    shape = examples[0].features.shape
    for features, target, areas in (*examples, *validation):
        if areas is not None and (areas.shape != shape[:1] or not (areas >= 0).all()):
            raise InputError(f"an example's areas must be {shape[0]:,} numbers, 0 or more.")
        if features.shape != shape or target.shape != shape[:1]:
            raise InputError(
                f"an example has features {features.shape} and a target {target.shape}, where "
                f"the first has features {shape}."
            )
        if classes and not (
            target.dtype.kind in "iu" and 0 <= target.min() <= target.max() < classes
        ):
            raise InputError(f"targets must be whole numbers from 0 to {classes - 1}.")
        if not (np.isfinite(features).all() and np.isfinite(target).any()):
            raise InputError("an example has NaN among its features, or nothing else as target.")
