"""Notice gradient vectors whose axes are flipped or swapped.

Fibres continue along their own direction. With a wrong table, the tensors' axes point away from
them, and the right flip or swap of the axes restores that (Schilling et al. 2019).
"""

import itertools
from functools import cache

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers, row_dot, unit
from morphosphere.core.volume import Volume
from morphosphere.diffusion.tensor import TensorFit

_FIBRE_FA = 0.3
_FEWEST, _MOST = 500, 20_000
_STEP_VOXELS = 2
_CLEAR_Z, _CLEAR_RATIO = 6.0, 1.05


def better_axes(tensors: TensorFit, mask: Volume) -> str | None:
    """A change of the image's axes, such as "-x, y, z", that makes fibres clearly more continuous.

    The tensors are those of the mask's voxels, with the first index running fastest.
    """
    is_fibre: Booleans = (tensors.fa > _FIBRE_FA) & ~tensors.raised
    if is_fibre.sum() < _FEWEST:
        return None
    places = np.argwhere(mask.values.T)[is_fibre, ::-1]
    axes = np.vstack([tensors.direction[is_fibre] @ mask.axes, np.zeros(3)])
    step = _STEP_VOXELS * mask.voxel_size.min() / mask.voxel_size
    # In a few slices, a step across them says nothing.
    step *= np.array(mask.grid) > 4 * _STEP_VOXELS
    # With a margin, no step leaves the grid. Beyond the fibres lies the last axis, which is zero.
    numbers = np.full(np.add(mask.grid, 2 * _STEP_VOXELS), -1, np.int32)
    strides = np.array(numbers.strides) // numbers.itemsize
    cells = (places + _STEP_VOXELS) @ strides
    np.put(numbers, cells, np.arange(len(cells)))
    chosen = np.arange(0, len(places), -(-len(places) // _MOST))
    own, starts = axes[chosen], cells[chosen]

    @cache
    def moves(order: tuple[int, ...]) -> Integers:
        return np.asarray(np.rint(unit(own[:, order] * (step > 0)) * step).astype(int) * strides)

    def continuity(order: tuple[int, ...], signs: tuple[int, ...]) -> Floats:
        along = moves(order) @ signs
        others = (axes.take(numbers.take(starts + way), axis=0) for way in (along, -along))
        return np.asarray(sum(np.square(row_dot(own, other) ** 2) for other in others))

    flips = [(1, 1, 1), (-1, 1, 1), (1, -1, 1), (1, 1, -1)]
    changes = list(itertools.product(itertools.permutations(range(3)), flips))
    scores = [continuity(*change) for change in changes]
    best = int(np.argmax([score.mean() for score in scores]))
    gain = scores[best] - scores[0]
    least = max(_CLEAR_Z * gain.std() / len(gain) ** 0.5, (_CLEAR_RATIO - 1) * scores[0].mean())
    if gain.mean() <= least:
        return None
    names = (("xyz"[axis], sign) for axis, sign in zip(*changes[best], strict=True))
    return ", ".join(f"-{name}" if sign < 0 else name for name, sign in names)
