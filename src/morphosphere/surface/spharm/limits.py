"""How high a degree a mesh can bear."""

import math

HIGHEST_CHOSEN = 128
POINTS_PER_COEFFICIENT = 4


def highest_degree(n_points: int) -> int:
    """The highest degree that is chosen automatically for a number of points."""
    return min(HIGHEST_CHOSEN, max(math.isqrt(n_points // POINTS_PER_COEFFICIENT) - 1, 1))
