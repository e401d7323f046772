"""What training lowers, and what validation measures."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from morphosphere.parcellation.model import TrainedNetwork
from morphosphere.parcellation.scores import dice, errors

# In standard deviations of the target. Beyond it the loss is the absolute error.
_QUADRATIC_WITHIN = 0.1


def loss(trained: TrainedNetwork, output: Tensor, target: NDArray[Any]) -> Tensor:
    """Cross-entropy less the mean soft Dice, or the smoothed absolute error."""
    if not trained.classifies:
        truth = torch.as_tensor((target - trained.target_mean) / trained.target_deviation).to(
            output
        )
        gaps = torch.where(known := truth.isfinite(), output[:, 0] - truth.nan_to_num(), 0)
        total = functional.smooth_l1_loss(
            gaps, 0 * gaps.detach(), reduction="sum", beta=_QUADRATIC_WITHIN
        )
        return total / known.sum().clamp(min=1)
    truth = torch.as_tensor(target).to(output.device, torch.int64)
    right = output.gather(1, truth[:, None])[:, 0]
    sizes = torch.bincount(truth, minlength=output.shape[1])
    shared = output.new_zeros(output.shape[1]).index_add(0, truth, right)
    soft_dice = (2 * shared + 1) / (output.sum(0) + sizes + 1)
    return 1 - soft_dice.mean() - (right + 1e-12).log().mean()


def score(trained: TrainedNetwork, output: Tensor, target: NDArray[Any]) -> float:
    """Mean Dice over the classes, or the mean absolute error."""
    values = output.cpu().numpy()
    if trained.classifies:
        return float(np.nanmean(dice(values.argmax(axis=1), target, values.shape[1])))
    return errors(trained.target_mean + trained.target_deviation * values[:, 0], target)[0]
