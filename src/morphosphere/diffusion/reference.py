"""Find each weighted volume's S0, also where a scan's b = 0 volumes disagree.

They do so if the scanner drifted, if runs with different gains were joined, or if one of them is no
true b = 0. Each such account gives every weighted volume a gain. The right one leaves the mean
signal a smooth function of direction within each shell; the others leave steps in it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers, unit
from morphosphere.core.errors import InputError, some_of
from morphosphere.diffusion.even_harmonics import parity_basis
from morphosphere.diffusion.shells import Scheme

# Differences of the logarithm. Below the first nothing is done, and below the second never refused.
_NEGLIGIBLE, _TOLERATED = 0.02, 0.05
_OTHER_CONTRAST = 0.08
_LEAST_NOISE, _STANDARD_ERRORS = 0.03, 5
_CLEARLY_WORSE, _LEAST_MISFIT = 12, 0.002
_UNDECAYED, _CLEAR_DECAY_B = 0.95, 500
_NEAR_LOWEST_B = 30


class B0Reference(NamedTuple):
    """A weighted volume's S0 is ``b0`` (voxels,) times its entry in ``gains``.

    ``b0`` is the mean of ``averaged`` volumes. What was corrected or left out is among the
    ``notes`` or, if it made a difference of more than 5%, the ``warnings``.
    """

    b0: Floats
    gains: Floats
    averaged: int
    notes: list[str]
    warnings: list[str]


class _Account(NamedTuple):
    """Which b = 0 volumes are true ones, and the logarithm of each weighted volume's S0."""

    kept: Booleans
    logs: Floats


def find_reference(scheme: Scheme, images: Floats, volumes: Integers, means: Floats) -> B0Reference:
    """From the scheme's unweighted ``images`` (n, voxels), and the means of weighted ``volumes``.

    A scan is refused if its b = 0 volumes differ by more than 5% and no one account explains it.
    """
    b = scheme.gradients.b[scheme.unweighted]
    is_lowest, notes = b <= b.min() + _NEAR_LOWEST_B, []
    if len(higher := scheme.unweighted[~is_lowest]):
        notes.append(
            f"Volume {some_of(higher + 1)} has a small b above the lowest; it is not used."
        )
    places, images = scheme.unweighted[is_lowest], images[is_lowest]
    levels, b0 = images.mean(axis=1, dtype=float), images.mean(axis=0, dtype=float)
    logs = np.log(np.maximum(levels, 1e-6 * levels.max()))
    chance = _STANDARD_ERRORS * _standard_error(images, levels, b0)
    if np.ptp(logs) <= _NEGLIGIBLE + chance or not (means > 0).all():
        return B0Reference(b0, np.ones(len(volumes)), len(places), notes, [])
    tolerance = _TOLERATED + chance
    accounts = [
        account
        for account in _accounts(places, logs, volumes, scheme.gradients.b.size, tolerance)
        if np.ptp(logs[account.kept]) <= tolerance
        or _contrast_change(images[account.kept], b0) <= _OTHER_CONTRAST + chance
    ]
    if not (found := _best(accounts, scheme, volumes, means, float(np.ptp(logs)), tolerance)):
        shares = (f"{p + 1} ({x:.0%})" for p, x in zip(places, levels / levels.max(), strict=True))
        raise InputError(
            f"its b = 0 volumes differ in brightness: {some_of(shares, 20)}, and the signal does "
            "not show which holds for each weighted volume. Scale joined runs alike or fit them "
            "apart, and remove any volume that is no true b = 0."
        )
    b0 = images[found.kept].mean(axis=0, dtype=float)
    gains = np.exp(found.logs) / b0.mean()
    warnings: list[str] = []
    told = warnings if np.ptp(logs) > tolerance else notes
    if len(odd := places[~found.kept]):
        told.append(f"Volume {some_of(odd + 1)} is unlike the other b = 0 volumes; it is not used.")
    if (change := 1 - gains.min() / gains.max()) > _NEGLIGIBLE:
        told.append(f"The gain changes by {change:.0%} during the scan; that is corrected.")
    return B0Reference(b0, gains, int(found.kept.sum()), notes, warnings)


def _standard_error(images: Floats, levels: Floats, b0: Floats) -> float:
    """Of a volume's mean, as a share of it."""
    shape = b0 / b0.mean()
    noise = np.median([np.std(x - level * shape) for x, level in zip(images, levels, strict=True)])
    return float(max(noise / b0.mean(), _LEAST_NOISE) / np.sqrt(len(b0)))


def _contrast_change(images: Floats, b0: Floats) -> float:
    """A gain scales fluid and tissue alike; diffusion weighting and echo time do not."""
    low, high = np.quantile(b0, [0.25, 0.75])
    dark, bright = (images[:, own].mean(axis=1, dtype=float) for own in (b0 <= low, b0 >= high))
    return float(np.ptp(np.log(np.maximum(bright, 1e-30) / np.maximum(dark, 1e-30))))


def _accounts(
    places: Integers, logs: Floats, volumes: Integers, count: int, tolerance: float
) -> Iterator[_Account]:
    """The simplest first: one gain; drift; runs that start or end with b = 0; any one join."""
    everyone = np.ones(len(places), bool)
    groups = np.abs(logs[:, None] - logs) <= tolerance
    for kept in [everyone] if groups.all() else np.unique(groups, axis=0):
        # Diffusion weighting only darkens, so a few dark volumes are never the only true ones.
        if 2 * kept.sum() >= len(kept) or kept[logs.argmax()]:
            level = np.log(np.exp(logs[kept]).mean())
            yield _Account(kept, np.full(len(volumes), level))
            if not kept.all():
                yield _Account(kept, np.interp(volumes, places[kept], logs[kept]))
    yield _Account(everyone, np.interp(volumes, places, logs))
    if places[0] > volumes[0] or places[-1] < volumes[-1]:
        slope = np.polyfit(places, logs, 1)[0]
        beyond = volumes - np.clip(volumes, places[0], places[-1])
        yield _Account(everyone, np.interp(volumes, places, logs) + slope * beyond)
    following = np.searchsorted(places, volumes)
    if places[0] == 0 or places[-1] < count - 1:
        yield _Account(everyone, logs[np.maximum(following - 1, 0)])
    if places[-1] == count - 1 or places[0] > 0:
        yield _Account(everyone, logs[np.minimum(following, len(places) - 1)])
    jump = int(np.abs(np.diff(logs)).argmax())
    between = following == jump + 1
    for join in (*volumes[between], count):
        stepped = np.where(volumes < join, logs[jump], logs[jump + 1])
        yield _Account(everyone, np.where(between, stepped, np.interp(volumes, places, logs)))


def _best(
    accounts: list[_Account],
    scheme: Scheme,
    volumes: Integers,
    means: Floats,
    spread: float,
    tolerance: float,
) -> _Account | None:
    """None if no account fits, or if some that differ fit about as well."""
    b = scheme.gradients.b[volumes]
    shells = np.array([np.isin(volumes, shell.volumes) for shell in scheme.shells], float).T
    harmonics = parity_basis(unit(scheme.gradients.vectors[volumes]), 2)[:, 1:]
    design = np.column_stack([shells, harmonics * (b / b.max())[:, None]])
    logs = np.log(means)[:, None] - np.array([a.logs for a in accounts]).reshape(-1, len(b)).T
    solution, _, rank, _ = np.linalg.lstsq(design, logs)
    residuals, freedom = logs - design @ solution, max(len(b) - rank, 1)
    misfits = (residuals**2).sum(axis=0) + freedom * _LEAST_MISFIT**2
    if spread > tolerance:
        misfits[(logs[b >= _CLEAR_DECAY_B] > np.log(_UNDECAYED)).any(axis=0)] = np.inf
    if not np.isfinite(least := misfits.min(initial=np.inf)):
        return None
    fitting = np.flatnonzero(misfits <= least * (1 + _CLEARLY_WORSE / freedom))
    simplest = accounts[int(fitting[0])]
    if spread <= tolerance:
        return simplest
    doubt = np.abs(logs[:, fitting] - logs[:, fitting[:1]]).max()
    left = np.abs(residuals[:, fitting[0]]).max()
    is_settled = doubt <= tolerance and left <= max(tolerance, min(spread / 2, 3 * tolerance))
    return simplest if is_settled else None
