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
from morphosphere.parcellation.augmentation import Example, moved, sampled
from morphosphere.parcellation.model import Predictor, TrainedNetwork
from morphosphere.parcellation.priors import untrained
from morphosphere.parcellation.settings import Settings

_WEIGHT_DECAY = 0.05
_WARM_UP = 0.03
# The weights that are scored and kept are a running mean over about this share of all steps.
_AVERAGED = 0.05


class Epoch(NamedTuple):
    """The mean training loss, and the validation score: mean Dice or mean absolute error."""

    loss: float
    score: float


class Training:
    """A run in progress. ``classes`` is their number, or None for regression."""

    def __init__(
        self,
        examples: Sequence[Example],
        validation: Sequence[Example],
        classes: int | None,
        settings: Settings,
    ) -> None:
        _check(examples, validation, classes)
        self._examples, self._validation, self._settings = examples, validation, settings
        self._best = untrained(examples, classes, settings)
        self._current = Predictor(self._best, settings.device, settings.seed)
        self._average = copy.deepcopy(self._current).requires_grad_(False)
        self._optimiser = torch.optim.AdamW(
            self._current.parameters(), weight_decay=_WEIGHT_DECAY, fused=True
        )
        self.epochs = settings.epochs_for(len(examples))
        self.history: list[Epoch] = []

    @property
    def best_epoch(self) -> int:
        """Counted from 1."""
        scores = np.array([epoch.score for epoch in self.history])
        return 1 + int(scores.argmax() if self._best.classifies else scores.argmin())

    @property
    def finished(self) -> bool:
        done = len(self.history)
        return done > 0 and done >= min(self.epochs, self.best_epoch + self._settings.patience)

    @property
    def result(self) -> TrainedNetwork:
        """The network as it was after the best epoch."""
        return self._best

    def run_epoch(self) -> None:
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
        for index, moments in self._optimiser.state_dict()["state"].items():
            arrays |= {f"{index}.{name}": one.cpu().numpy().copy() for name, one in moments.items()}
        return arrays

    def restore(self, arrays: Mapping[str, Any]) -> None:
        self.history = [Epoch(*row) for row in arrays["history"].tolist()]
        self._best = replace(self._best, weights=model.under("best.", arrays))
        for prefix, predictor in (("current.", self._current), ("average.", self._average)):
            model.load_weights(predictor, model.under(prefix, arrays))
        moments = {
            index: {n: torch.tensor(one) for n, one in model.under(f"{index}.", arrays).items()}
            for index, _ in enumerate(self._current.parameters())
        }
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})

    def _step(self, batches: list[list[int]], step: int, steps: int) -> float:
        """One batch for each member."""
        work = [(member, index) for member, batch in enumerate(batches) for index in batch]
        losses, gradients = zip(
            *threaded_map(lambda item: self._gradient(*item, step), work), strict=True
        )
        size = len(batches[0])
        for number, member in enumerate(self._current.members):
            own = zip(*gradients[number * size : (number + 1) * size], strict=True)
            for weight, (first, *others) in zip(member.parameters(), own, strict=True):
                weight.grad = (sum(others, first) / size).contiguous()
        done = (step + 0.5) / steps
        rate = min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)
        self._optimiser.param_groups[0]["lr"] = rate * self._settings.learning_rate
        self._optimiser.step()
        share = 1 / (1 + min(step / 4, _AVERAGED * steps))
        for mean, weight in zip(
            self._average.parameters(), self._current.parameters(), strict=True
        ):
            mean.lerp_(weight.detach(), share)
        return float(np.mean(losses))

    def _gradient(self, number: int, index: int, step: int) -> tuple[float, tuple[Tensor, ...]]:
        settings, member = self._settings, self._current.members[number]
        rng = np.random.default_rng([settings.seed, step, number, index, 1])
        points = moved(rings.points(self._best.level), rng, settings.rotation, settings.warp)
        features, target = sampled(self._examples[index], points)
        loss = objectives.loss(self._best, self._current(features, [member]), target)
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
) -> Training:
    """Train to the end, from the start or from an earlier ``Training.state()``."""
    training = Training(examples, validation, classes, settings or Settings())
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
    for features, target in (*examples, *validation):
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
