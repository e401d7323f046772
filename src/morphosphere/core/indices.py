"""Indices inside kernels."""

import numpy as np

from morphosphere.core.kernels import inlined


@inlined
def natural(index: int) -> int:
    """The same index, of one type, and known not to count from the end, which takes time."""
    return int(np.int64(np.uint32(index)))
