"""Run a trained network, and read its answer at any places on the sphere."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.threads import in_blocks, threaded_map
from morphosphere.parcellation import rings
from morphosphere.parcellation.model import Predictor, TrainedNetwork, one_torch_thread

Result = TypeVar("Result")
# Answers for slightly turned copies are averaged, which also hides the grid's own steps.
_TURNS = Rotation.from_rotvec(1.5 * np.vstack([np.eye(3), -np.eye(3)]), degrees=True).as_matrix()
# The likeliest class alone shrinks small regions, so close calls go to them by this power of size.
_FAVOUR, _SMALLEST_SHARE = 0.25, 0.001


def classify(
    trained: TrainedNetwork,
    features: Floats,
    directions: Floats,
    allowed: Booleans | None = None,
    device: str = "cpu",
) -> tuple[Integers, Floats]:
    """The class in each direction (n, 3), among those ``allowed``, and its probability.

    ``features`` are as in an ``Example``.
    """

    favour = (trained.prior.mean(axis=0) + _SMALLEST_SHARE) ** -_FAVOUR

    def likeliest(chances: Floats) -> tuple[Integers, Floats]:
        chances = chances if allowed is None else (chances + 1e-30) * allowed
        chosen = (favour * chances).argmax(axis=1)
        return chosen, chances[np.arange(len(chosen)), chosen] / chances.sum(axis=1)

    blocks = _answers(trained, features, directions, device, likeliest, classifies=True)
    classes, confidence = map(np.concatenate, zip(*blocks, strict=True))
    return classes, confidence


def regress(
    trained: TrainedNetwork, features: Floats, directions: Floats, device: str = "cpu"
) -> Floats:
    """The predicted value in each direction (n, 3)."""
    blocks = _answers(trained, features, directions, device, np.ravel, classifies=False)
    return np.asarray(trained.target_mean + trained.target_deviation * np.concatenate(blocks))


def _answers(
    trained: TrainedNetwork,
    features: Floats,
    directions: Floats,
    device: str,
    summary: Callable[[Floats], Result],
    *,
    classifies: bool,
) -> list[Result]:
    level = trained.level
    if trained.classifies != classifies:
        raise InputError(f"this network is for {'classify' if trained.classifies else 'regress'}.")
    if features.shape != (expected := (rings.vertex_count(level + 1), len(trained.means))):
        raise InputError(f"the network takes features of shape {expected}, not {features.shape}.")
    predictor, finer = Predictor(trained, device), rings.locator(level + 1)

    @torch.no_grad()
    def view(turn: Floats) -> Floats:
        output = predictor(finer.interpolation(rings.points(level) @ turn) @ features)
        return np.asarray(output.cpu().numpy())

    def block(start: int, stop: int) -> Result:
        total = sum(
            grid.interpolation(directions[start:stop] @ turn.T).astype(np.float32) @ values
            for turn, values in zip(_TURNS, views, strict=True)
        )
        return summary(np.asarray(total) / len(views))

    with one_torch_thread():
        views, grid = threaded_map(view, _TURNS), rings.locator(level)
    return in_blocks(block, len(directions))
