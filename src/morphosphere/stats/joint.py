"""One family-wise correction over several tests, such as those of thickness and of area."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats


class Family(NamedTuple):
    """One test's ``p``, corrected within it, and the ``null_p`` of that correction.

    Tests with equal ``draws`` resampled the same people in the same way.
    """

    p: Floats
    null_p: Floats | None = None
    draws: str | None = None


def joint_p(families: Sequence[Family]) -> list[Floats]:
    """Each test's p, corrected over all of them.

    Among tests with the same draws, it is the share of resamples in which any has a p as small
    (Westfall and Young), so measures that go together cost less. Such sets of tests, and those
    without resamples, add up as Bonferroni's bound does.
    """
    least: dict[str, Floats] = {}
    others = 0
    for _, null_p, draws in families:
        if null_p is None or draws is None:
            others += 1
        else:
            least[draws] = np.minimum(least.get(draws, null_p), null_p)

    def corrected(p: Floats) -> Floats:
        # A p that was stored in 32 bits may lie just below its place among the resamples.
        shares = [
            np.maximum(p, np.searchsorted(np.sort(own), p * (1 + 1e-6), "right") / (1 + len(own)))
            for own in least.values()
        ]
        return np.asarray(np.minimum(sum(shares) + others * p, 1))

    return [corrected(np.asarray(family.p, float)) for family in families]
