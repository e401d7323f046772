"""Normalise each channel over the sphere and rectify it, in two passes over the values."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import inlined, kernel
from morphosphere.parcellation.operators import is_compiled

_LEAK, _EPSILON = 0.2, 1e-5
# Several vertices make one row of about this length, since short loops are not vectorised.
_ROW = 512


def normalised_and_rectified(values: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Batch normalisation of (vertices, channels) over the vertices, then a leaky ReLU."""
    if is_compiled(values):
        result: Tensor = _Normalisation.apply(values, scale, shift)  # type: ignore[no-untyped-call]
        return result
    normal = functional.batch_norm(values, None, None, scale, shift, training=True, eps=_EPSILON)
    return functional.leaky_relu(normal, _LEAK, inplace=True)


class _Normalisation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        values = values.contiguous()
        out = torch.empty_like(values)
        context.moments = _forward(*(one.detach().numpy() for one in (values, scale, shift, out)))
        context.save_for_backward(values, scale, shift)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        out = torch.empty_like(context.saved_tensors[0])
        tensors = (*context.saved_tensors, gradient.contiguous(), out)
        sums = _backward(*(one.detach().numpy() for one in tensors), *context.moments)
        return out, *map(torch.from_numpy, sums)


@inlined
def _spread(of_channels: Floats, like: Floats) -> Floats:
    """Each channel's value at all its places in a row."""
    channels = len(of_channels)
    row = np.empty(max(_ROW // channels, 1) * channels, like.dtype)
    for start in range(0, len(row), channels):
        for channel in range(channels):
            row[start + channel] = of_channels[channel]
    return row


@inlined
def _by_channel(row: Floats, channels: int) -> Floats:
    sums = np.zeros(channels)
    for start in range(0, len(row), channels):
        for channel in range(channels):
            sums[channel] += row[start + channel]
    return sums


@kernel
def _forward(values: Floats, scale: Floats, shift: Floats, out: Floats) -> tuple[Floats, Floats]:
    """Fills ``out``, and gives each channel's mean and the inverse of its deviation."""
    (count, channels), flat, result = values.shape, values.ravel(), out.ravel()
    offset, leak = _spread(shift, values), values.dtype.type(_LEAK)
    sums, squares = np.zeros(len(offset)), np.zeros(len(offset))
    for start in range(0, len(flat), len(offset)):
        row = flat[start : start + len(offset)]
        for place in range(len(row)):
            sums[place] += row[place]
            squares[place] += np.float64(row[place]) ** 2
    mean = _by_channel(sums, channels) / count
    inverse = 1 / np.sqrt(np.abs(_by_channel(squares, channels) / count - mean**2) + _EPSILON)
    centre, gain = _spread(mean, values), _spread(inverse * scale, values)
    for start in range(0, len(flat), len(offset)):
        row, target = flat[start : start + len(offset)], result[start:]
        for place in range(len(row)):
            normal = (row[place] - centre[place]) * gain[place] + offset[place]
            target[place] = normal if normal > 0 else leak * normal
    return mean, inverse


@kernel
def _backward(
    values: Floats,
    scale: Floats,
    shift: Floats,
    gradient: Floats,
    out: Floats,
    mean: Floats,
    inverse: Floats,
) -> tuple[Floats, Floats]:
    """Fills ``out`` with the gradient by the values, and gives those by scale and shift."""
    (count, channels), flat, pulls = values.shape, values.ravel(), gradient.ravel()
    centre, gain = _spread(mean, values), _spread(inverse * scale, values)
    offset, leak, result = _spread(shift, values), values.dtype.type(_LEAK), out.ravel()
    sums, products = np.zeros_like(offset), np.zeros_like(offset)
    for start in range(0, len(flat), len(offset)):
        row, pull, target = flat[start : start + len(offset)], pulls[start:], result[start:]
        for place in range(len(row)):
            gap = row[place] - centre[place]
            passed = pull[place] if gap * gain[place] + offset[place] > 0 else leak * pull[place]
            target[place] = passed
            sums[place] += passed
            products[place] += passed * gap
    by_shift, by_scale = _by_channel(sums, channels), _by_channel(products, channels) * inverse
    level, slope = _spread(by_shift / count, values), _spread(by_scale * inverse / count, values)
    for start in range(0, len(flat), len(offset)):
        row, target = flat[start : start + len(offset)], result[start:]
        for place in range(len(row)):
            explained = level[place] + (row[place] - centre[place]) * slope[place]
            target[place] = (target[place] - explained) * gain[place]
    return by_scale.astype(values.dtype), by_shift.astype(values.dtype)
