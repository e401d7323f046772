"""Let places lend each other strength, by empirical Bayes."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.threads import threaded_map

Result = TypeVar("Result")

_BLOCK_VALUES, _LEAST_PLACES = 2**18, 32
# In standard errors.
MOST_MOVED = 2.0


def by_places(function: Callable[[slice], Result], rows: int, places: int) -> list[Result]:
    """Call a function on runs of places that are small enough to stay in the cache."""
    width = max(_LEAST_PLACES, _BLOCK_VALUES // max(rows, 1))
    return threaded_map(function, (slice(s, s + width) for s in range(0, places, width)))


def pooled(
    estimates: Floats, noise: Floats, likeness: float, usual: float = 0
) -> tuple[Floats, Floats]:
    """Estimates (..., places) drawn to their mean, and that to zero; and their posterior variance.

    ``noise`` is each one's sampling variance, of which all places share the part ``likeness``.
    The mean is expected to be of the ``usual`` size at least, even if noise could explain it.
    None moves further than noise alone takes the most extreme of them, so a place that is unlike
    the rest stays so (Efron and Morris 1972).
    """
    mean, typical = estimates.mean(axis=-1, keepdims=True), noise.mean(axis=-1, keepdims=True)
    between = np.maximum(estimates.var(axis=-1, keepdims=True) - (1 - likeness) * typical, 0)
    shared = likeness * typical
    kept = 1 - shared / np.maximum(mean**2, shared + usual**2)
    trust = between / (between + (1 - likeness) * noise + 1e-300)
    reach = np.sqrt(noise * max(MOST_MOVED**2, 2 * np.log(estimates.shape[-1])))
    drawn: Floats = kept * mean + trust * (estimates - mean)
    left = noise * (likeness * kept + (1 - likeness) * trust)
    return drawn.clip(estimates - reach, estimates + reach), left
