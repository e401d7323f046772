"""How one network's weights follow its gradients."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from morphosphere.parcellation.model import prefixed, under

_WEIGHT_DECAY, _MOMENTUM = 0.05, 0.9
# The root mean square of a step, which is about that of Adam's.
_STEP = 0.2
# Each round of this polynomial takes singular values nearer to 1.
_POLYNOMIAL, _ROUNDS = (3.4445, -4.775, 2.0315), 5


class Optimiser:
    """Muon for the filters, which learn faster from steps of equal length in every direction.

    AdamW moves the rest: scales, shifts and the weights that start at zero. ``torch.optim.Muon``
    works in bfloat16, which makes a step 17 times as slow on a CPU that lacks that type.
    """

    def __init__(self, network: nn.Module) -> None:
        self._weights = dict(network.named_parameters())
        self._momenta = {
            name: torch.zeros_like(weight)
            for name, weight in self._weights.items()
            if weight.ndim == 3 and weight.any()
        }
        self._others = [w for name, w in self._weights.items() if name not in self._momenta]
        self._adam = torch.optim.AdamW(self._others, weight_decay=_WEIGHT_DECAY, fused=True)

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        """Move the weights, given a gradient for each in the network's order."""
        for (name, weight), gradient in zip(self._weights.items(), gradients, strict=True):
            if name not in self._momenta:
                weight.grad = gradient.contiguous()
                continue
            ahead = gradient.lerp(self._momenta[name].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
            direction = orthogonalised(ahead.flatten(0, 1))
            length = rate * _STEP * max(direction.shape) ** 0.5
            weight.mul_(1 - rate * _WEIGHT_DECAY).sub_(direction.reshape_as(weight), alpha=length)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()

    def state(self) -> dict[str, Any]:
        """A copy of every momentum, as arrays by name."""
        tensors = prefixed("momentum.", self._momenta)
        for index, moments in self._adam.state_dict()["state"].items():
            tensors |= prefixed(f"{index}.", moments)
        return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}

    def restore(self, arrays: Mapping[str, Any]) -> None:
        """Go on from an earlier ``state``."""
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        for name, momentum in under("momentum.", tensors).items():
            self._momenta[name].copy_(momentum)
        moments = {index: under(f"{index}.", tensors) for index in range(len(self._others))}
        self._adam.load_state_dict(self._adam.state_dict() | {"state": moments})


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with values near 1. The rounds work on the small Gram matrix."""
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-20)
    gram, (constant, linear, quadratic) = matrix.T @ matrix, _POLYNOMIAL
    total = identity = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    for _ in range(_ROUNDS):
        factor = torch.addmm(gram, gram, gram, beta=linear, alpha=quadratic) + constant * identity
        total, gram = total @ factor, factor @ gram @ factor
    return matrix @ total
