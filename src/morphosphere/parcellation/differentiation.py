"""Let torch differentiate what our kernels compute on arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from morphosphere.core.arrays import Floats

# From the gradient by a result and then the arguments, to the gradient by each argument.
Backward = Callable[..., Sequence[Floats | None]]
Forward = Callable[..., tuple[Floats, Backward]]


def is_compiled(values: Tensor) -> bool:
    """Whether our kernels take these values. Others, as on a GPU, go through torch's."""
    return values.is_cpu and values.dtype in (torch.float32, torch.float64)


def on_arrays(forward: Forward, *tensors: Tensor) -> Tensor:
    """The result of ``forward``, which gets the tensors as arrays in C order."""
    if not torch.is_grad_enabled():  # Autograd's records cost as much as a small layer does.
        return torch.from_numpy(forward(*_arrays(tensors))[0])
    result: Tensor = _OnArrays.apply(forward, *tensors)  # type: ignore[no-untyped-call]
    return result


class _OnArrays(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, forward: Forward, *tensors: Tensor) -> Tensor:
        context.save_for_backward(*tensors)
        result, context.gradients = forward(*_arrays(tensors))
        return torch.from_numpy(result)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        arrays = context.gradients(*_arrays((gradient, *context.saved_tensors)))
        return None, *(None if one is None else torch.from_numpy(one) for one in arrays)


def _arrays(tensors: Sequence[Tensor]) -> list[Floats]:
    return [one.contiguous().numpy(force=True) for one in tensors]
