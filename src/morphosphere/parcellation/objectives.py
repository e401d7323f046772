"""What training lowers, and what validation measures."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from morphosphere.core.labels import dice
from morphosphere.parcellation.augmentation import Lesson
from morphosphere.parcellation.model import TrainedNetwork
from morphosphere.parcellation.scores import errors

# In standard deviations of the target. Beyond it the loss is the absolute error.
_QUADRATIC_WITHIN = 0.1


def loss(trained: TrainedNetwork, output: Tensor, lesson: Lesson) -> Tensor:
    """Cross-entropy less twice the soft Dice, or the smoothed absolute error, by area."""
    areas = torch.as_tensor(lesson.areas).to(output)
    weights = areas[:, None] / lesson.targets.shape[1]
    if not trained.classifies:
        scaled = (lesson.targets - trained.target_mean) / trained.target_deviation
        truth = torch.as_tensor(scaled).to(output)
        gaps = functional.smooth_l1_loss(
            output.expand_as(truth), truth.nan_to_num(), reduction="none", beta=_QUADRATIC_WITHIN
        )
        weights = weights * truth.isfinite()
        return torch.div((weights * gaps).sum(), weights.sum().clamp(min=1))
    truth = torch.as_tensor(lesson.targets).to(output.device, torch.int64)
    right = output.gather(1, truth)
    shared, sizes = (
        output.new_zeros(output.shape[1]).index_add(0, truth.ravel(), values.ravel())
        for values in (weights * right, weights.expand_as(right))
    )
    soft_dice = (2 * shared + 1) / (areas @ output + sizes + 1)
    log_likelihood = (weights * (right + 1e-12).log()).sum() / len(output)
    return torch.sub(2 * (1 - soft_dice.mean()), log_likelihood)


def score(trained: TrainedNetwork, output: Tensor, target: NDArray[Any]) -> float:
    """Mean Dice over the classes, or the mean absolute error."""
    values = output.cpu().numpy()
    if trained.classifies:
        return float(np.nanmean(dice(values.argmax(axis=1), target, values.shape[1])))
    return errors(trained.target_mean + trained.target_deviation * values[:, 0], target)[0]
