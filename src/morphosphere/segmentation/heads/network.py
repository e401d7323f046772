"""A small residual U-Net on volumes, written once for NumPy and for torch, which trains it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from morphosphere.core.arrays import Floats

# How many convolutions each level has on the way down and on the way up.
DEPTHS = ((1, 2), (2, 1), (2, 0))


class Operations(NamedTuple):
    """What differs between array libraries. Fields are (x, y, z, channels)."""

    convolve: Callable[[Any, Any], Any]
    rectify: Callable[[Any], Any]


def windows_of(field: Floats) -> Iterator[Floats]:
    """For each plane, its voxels' neighbours in that plane (voxels, 9 channels)."""
    padded = np.pad(field, ((0, 0), (1, 1), (1, 1), (0, 0)))
    for plane in np.moveaxis(sliding_window_view(padded, (3, 3), (1, 2)), 3, -1):
        yield plane.reshape(-1, 9 * field.shape[-1])


def convolve(field: Floats, weights: Floats) -> Floats:
    """Correlate with weights (3, 3, 3, channels, outputs), taking zeros beyond the edge."""
    count, *plane, channels = field.shape
    matrices = weights[::-1].reshape(3, 9 * channels, -1)
    result = np.zeros((count + 2, *plane, weights.shape[-1]), np.float32)
    # A plane's windows fit in the cache, and serve three planes of the result.
    for index, windows in enumerate(windows_of(field)):
        result[index : index + 3] += (windows @ matrices).reshape(3, *plane, -1)
    return result[1:-1]


_NUMPY = Operations(convolve, lambda field: np.maximum(field, 0, out=field))


def run_network(
    weights: Mapping[str, Any], image: Any, hints: Any = None, operations: Operations = _NUMPY
) -> Any:
    """The outputs (x, y, z, channels) for an image whose sides are multiples of 8.

    Nearly all the work is done at half the image's resolution or less, where ``hints`` lie.
    """
    spread, rectify = operations

    def dense(name: str, field: Any) -> Any:
        flat = field.reshape(-1, field.shape[-1]) @ weights[name] + weights[f"{name}.bias"]
        return flat.reshape(*field.shape[:3], -1)

    def refined(name: str, field: Any, times: int) -> Any:
        for step in (f"{name}.{count}" for count in range(times)):
            field = rectify(spread(field, weights[step]) + weights[f"{step}.bias"] + field)
        return field

    image = image[..., None]
    field = spread(_gathered(image), weights["first"]) + weights["first.bias"]
    field = rectify(field if hints is None else field + dense("hints", hints))
    skipped = []
    for level, (down, _) in enumerate(DEPTHS):
        if level:
            skipped.append(field)
            field = rectify(dense(f"shrink{level}", _gathered(field)))
        field = refined(f"down{level}", field, down)
    for level in reversed(range(len(skipped))):
        field = rectify(_scattered(dense(f"grow{level}", field)) + skipped.pop())
        field = refined(f"up{level}", field, DEPTHS[level][1])
    field = rectify(_scattered(dense("grow", field)) + spread(image, weights["detail"]))
    return dense("last", rectify(dense("mix", field)))


def _gathered(field: Any) -> Any:
    """Each block of eight voxels as one voxel with eight times the channels."""
    x, y, z = (size // 2 for size in field.shape[:3])
    blocks = field.reshape(x, 2, y, 2, z, -1).swapaxes(1, 2).swapaxes(3, 4).swapaxes(2, 3)
    return blocks.reshape(x, y, z, -1)


def _scattered(field: Any) -> Any:
    x, y, z = field.shape[:3]
    blocks = field.reshape(x, y, z, 2, 2, -1).swapaxes(2, 3).swapaxes(3, 4).swapaxes(1, 2)
    return blocks.reshape(2 * x, 2 * y, 2 * z, -1)
