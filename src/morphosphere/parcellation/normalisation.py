"""Normalise each channel over the sphere and rectify it, in two passes over the values."""

from functools import partial

import numpy as np
from torch import Tensor
from torch.nn import functional

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import inlined, kernel
from morphosphere.parcellation.differentiation import Backward, is_compiled, on_arrays
from morphosphere.parcellation.products import aligned

_LEAK, _EPSILON = 0.2, 1e-5
# Several vertices make one row of about this length, since short loops are not vectorised.
_ROW = 512


def normalised_and_rectified(values: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Batch normalisation of (vertices, channels) over the vertices, then a leaky ReLU."""
    if is_compiled(values):
        return on_arrays(_normalised, values, scale, shift)
    normal = functional.batch_norm(values, None, None, scale, shift, training=True, eps=_EPSILON)
    return functional.leaky_relu(normal, _LEAK, inplace=True)


def _normalised(values: Floats, scale: Floats, shift: Floats) -> tuple[Floats, Backward]:
    out, mean, inverse = _forward(values, scale, shift)
    return out, partial(_backward, mean, inverse)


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
def _forward(values: Floats, scale: Floats, shift: Floats) -> tuple[Floats, Floats, Floats]:
    """The result, each channel's mean, and the inverse of its deviation."""
    (count, channels), flat, result = values.shape, values.ravel(), aligned(values, values.size)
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
    return result.reshape(count, channels), mean, inverse


@kernel
def _backward(
    mean: Floats, inverse: Floats, gradient: Floats, values: Floats, scale: Floats, shift: Floats
) -> tuple[Floats, Floats, Floats]:
    """The gradients by the values, the scale and the shift."""
    (count, channels), flat, pulls = values.shape, values.ravel(), gradient.ravel()
    centre, gain = _spread(mean, values), _spread(inverse * scale, values)
    offset, leak = _spread(shift, values), values.dtype.type(_LEAK)
    result = aligned(values, values.size)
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
    by_values = result.reshape(count, channels)
    return by_values, by_scale.astype(values.dtype), by_shift.astype(values.dtype)
