"""Learn from two roughly aligned images where one brightens as the other does.

The edges vote, and not the values: a huge ventricle lies over white matter, which would mislead a
joint histogram, but edges that do not belong together vote for neither side.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.volume import Volume
from morphosphere.registration.warping.lattice import blurred

# Images run from 0 to 1, so windows that vary by less than 1% have little say.
LEAST_VARIANCE = np.float32(1e-4)
_WINDOW, _BINS = 1.5, 50
# The lead, as a share of all votes, beyond which no turn is worth a trial. T1w images
# of two people have over 0.95, or 0.8 with huge ventricles; a T1w and a T2w head have up to 0.8.
_CLEAR_LEAD = 0.93
# In standard deviations. A ball's own radius has 2.2.
_CORE_RADIUS = 1.8


class Turns(NamedTuple):
    """The value of each image above which it darkens as the other brightens; 1 if there is none.

    Beside a T1w image, a T2w image turns at white matter: both brighten from air to there, and
    only one goes on to CSF.
    """

    fixed: float = 1.0
    moving: float = 1.0


def likely_turns(fixed: Floats, moving: Floats) -> list[Turns | None]:
    """The relations worth a trial, for images on one grid, from 0 to 1 or NaN.

    None is that of contrasts which may correlate with either sign anywhere.
    """
    known = np.isfinite(fixed + moving)
    voters = known & _core(fixed)
    f, m = np.where(known, fixed, 0), np.where(known, moving, 0)
    sums = blurred(np.array([known, f, m, f * f, m * m, f * m], np.float32), _WINDOW)[:, voters]
    f, m, ff, mm, fm = sums[1:].astype(float) / sums[0]
    joint = fm - f * m
    votes = joint * np.abs(joint) / ((ff - f * f + LEAST_VARIANCE) * (mm - m * m + LEAST_VARIANCE))
    clear = _CLEAR_LEAD * np.abs(votes).sum()
    if votes.sum() > clear:
        # Where edges are few, a chance meeting of two of them wins the vote.
        return [Turns(), None]
    first, second = (_best_turn(own[voters], votes) for own in (fixed, moving))
    rivals = dict.fromkeys([Turns(), None, Turns(fixed=first), Turns(moving=second)])
    if votes.sum() < -clear:
        # It would move nothing, and so win wherever the coarse levels have nothing to mend.
        del rivals[Turns()]
    return list(rivals)


def turned(image: Volume, turn: float) -> Volume:
    """Rising from 0 to 1 up to the turn, and falling to 0 again. The background stays dark."""
    if turn == 1:
        return image
    rising = image.values / np.float32(max(turn, 1e-6))
    return image.with_values(np.minimum(rising, (1 - image.values) / np.float32(1 - turn)))


def shared_information(fixed: Floats, moving: Floats) -> float:
    """Mutual information, which is lost where one tissue is matched to two. Zeros are left out."""
    shown = (fixed > 0) & (moving > 0) & _core(fixed)
    first, second = (np.rint(own[shown] * (_BINS - 1)).astype(int) for own in (fixed, moving))
    counts = np.bincount(first * _BINS + second, minlength=_BINS**2).reshape(_BINS, -1)
    joint = counts / max(len(first), 1)
    return float(special.rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum())


def _core(image: Floats) -> Booleans:
    """An ellipsoid about the centre of brightness. It leaves out air, and most of a scalp."""
    weights, squares = np.nan_to_num(image), np.zeros((1, 1, 1))
    for axis, places in enumerate(np.ix_(*map(np.arange, image.shape))):
        own = weights.sum(axis=tuple({0, 1, 2} - {axis}), keepdims=True) + 1e-30
        apart = (places - np.average(places, weights=own)) ** 2
        squares = squares + apart / (np.average(apart, weights=own) + 1e-9)
    return np.asarray(squares < _CORE_RADIUS**2)


def _best_turn(values: Floats, votes: Floats) -> float:
    """The value that leaves most votes for a rise below it, and for a fall above it."""
    below = np.cumsum(np.histogram(values, _BINS, (0, 1), weights=votes)[0])
    return int(np.r_[0, below].argmax()) / _BINS
