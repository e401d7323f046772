"""Fit a linear model at every element, and keep what shuffling needs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.threads import in_blocks, threaded_map
from morphosphere.stats.hypothesis import Hypothesis, Sandwich
from morphosphere.stats.reference import Reference
from morphosphere.stats.shuffles import Shuffles
from morphosphere.stats.visits import Visits
from morphosphere.stats.wald import ShuffledModel

_BLOCK_COLUMNS, _BLOCK_VALUES = 1024, 2**20
# What float32 rounding leaves of a sum of squares.
_ROUNDING = 1e-13
_NOTHING_TO_TEST = "nothing can be tested: every value is missing in someone, or equal in everyone."


class Estimates(NamedTuple):
    """Effects and their errors (elements, tests, components), and the residuals' deviation."""

    effect: Floats
    standard_error: Floats
    deviation: Floats


@dataclass(frozen=True, eq=False)
class Fit:
    """``roots`` and ``estimates`` cover the tested elements; so do the blocks of ``residuals``."""

    hypothesis: Hypothesis
    sandwich: Sandwich | None
    tested: Booleans
    roots: Floats
    estimates: Estimates
    residuals: list[Floats]
    components: int
    reference: Reference


def complete_elements(data: Floats) -> Booleans:
    """Where data (rows, elements, components) is known in every row, and is not the same in all."""

    def complete(start: int, stop: int) -> Booleans:
        least, most = data[:, start:stop].min(axis=0), data[:, start:stop].max(axis=0)
        known = np.isfinite(least) & np.isfinite(most)
        return np.asarray(known.all(axis=1) & (least < most).any(axis=1))

    found = np.concatenate(in_blocks(complete, data.shape[1]))
    if not found.any():
        raise InputError(_NOTHING_TO_TEST)
    return found


def fit_model(
    data: Floats,
    complete: Booleans,
    visits: Visits,
    hypothesis: Hypothesis,
    sandwich: Sandwich | None,
    components: int | None,
) -> Fit:
    freedom = sandwich.freedom if sandwich else hypothesis.freedom
    most = max(1, int(freedom + 1e-6) // (hypothesis.tests if sandwich else 1))
    if components is not None and not 1 <= components <= most:
        raise InputError(f"components must be 1 to {most} for this design, not {components}.")
    unshuffled = ShuffledModel(
        hypothesis, sandwich, Shuffles.none(len(hypothesis.basis)), np.float64
    )
    kept = min(
        data.shape[2], components or (data.shape[2] if data.shape[2] <= most else max(1, most // 2))
    )
    tested, indices = complete.copy(), np.flatnonzero(complete)

    def fit(elements: Integers) -> tuple[Floats, Floats, int, Estimates]:
        given = data.take(elements, axis=1).astype(np.float64).reshape(len(data), -1)
        values = (visits.recast @ given).reshape(-1, len(elements), data.shape[2])
        residuals = _without(hypothesis.nuisance, values)
        usable = ((residuals**2).sum(axis=0) > _ROUNDING * (values**2).sum(axis=0)).any(axis=1)
        tested[elements] = usable
        values, residuals = values[:, usable], residuals[:, usable]
        white = _whitened(residuals, values, kept, by_size=kept < data.shape[2])
        rank = int(white.any(axis=0).sum(axis=0).max(initial=0))
        roots = unshuffled.roots(white)[0] if rank else np.empty(0)
        return roots, white.astype(np.float32), rank, _estimates(residuals, hypothesis, sandwich)

    step = max(16, min(_BLOCK_COLUMNS, _BLOCK_VALUES // len(data)) // kept)
    blocks = threaded_map(fit, np.split(indices, range(step, len(indices), step)))
    if not tested.any():
        raise InputError(_NOTHING_TO_TEST)
    roots, residuals, ranks, estimates = zip(*(b for b in blocks if b[2]), strict=True)
    joined = Estimates(*map(np.concatenate, zip(*estimates, strict=True)))
    reference = Reference.of(hypothesis.tests, max(ranks), freedom, pooled=not sandwich)
    return Fit(
        hypothesis,
        sandwich,
        tested,
        np.concatenate(roots),
        joined,
        list(residuals),
        max(ranks),
        reference,
    )


def _without(basis: Floats, values: Floats) -> Floats:
    return values - np.tensordot(basis, np.tensordot(basis.T, values, 1), 1)


def _whitened(residuals: Floats, values: Floats, kept: int, *, by_size: bool) -> Floats:
    """Each element's leading principal components at length 1, as (rows, kept, elements).

    They are blind to the tested columns, so the test stays valid. Directions in which nothing
    varies become zero. Unless some are dropped ``by_size``, the components' units do not matter.
    """
    if residuals.shape[2] == 1:
        return np.ascontiguousarray((residuals / np.linalg.norm(residuals, axis=0)).mT)
    sizes = np.linalg.norm(values, axis=0)
    sizes = np.linalg.norm(sizes, axis=1, keepdims=True) if by_size else sizes
    scaled = (residuals / np.where(sizes > 0, sizes, 1)).transpose(1, 0, 2)
    if len(residuals) < residuals.shape[2]:
        squares, directions = np.linalg.eigh(scaled @ scaled.mT)
    else:
        squares, axes = np.linalg.eigh(scaled.mT @ scaled)
        directions = scaled @ axes[..., -kept:]
        directions /= np.sqrt(np.maximum(squares[:, None, -kept:], _ROUNDING))
    directions = directions[..., -kept:] * (squares[:, None, -kept:] > _ROUNDING)
    return np.ascontiguousarray(directions.transpose(1, 2, 0))


def _estimates(residuals: Floats, hypothesis: Hypothesis, sandwich: Sandwich | None) -> Estimates:
    errors = _without(hypothesis.tested, residuals)
    deviation = np.sqrt((errors**2).sum(axis=0) / hypothesis.freedom)[:, None]
    effect = np.tensordot(hypothesis.to_effect @ hypothesis.tested.T, residuals, 1).swapaxes(0, 1)
    if not sandwich:
        sizes = np.linalg.norm(hypothesis.to_effect, axis=1)
        return Estimates(effect, sizes[:, None] * deviation, deviation)
    scores = (
        np.add.reduceat(weights[:, None, None] * errors, sandwich.starts[:-1])
        for weights in hypothesis.to_effect @ sandwich.weights.T
    )
    return Estimates(effect, np.stack([np.linalg.norm(s, axis=0) for s in scores], 1), deviation)
