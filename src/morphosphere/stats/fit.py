"""Fit a linear model at every element, and keep what resampling needs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.threads import threaded_map
from morphosphere.stats.gaps import MOST_MISSING, PartialFit, has_enough, partial_fits
from morphosphere.stats.linear_model import Estimates, LinearModel
from morphosphere.stats.reference import Reference
from morphosphere.stats.stack import Stack
from morphosphere.stats.visits import Visits

_BLOCK_COLUMNS, _BLOCK_VALUES = 1024, 2**20
# Among thousands of people a block is narrow, so several are read and resampled as one.
_LEAST_COLUMNS = 256
# Among this many, normal values hardly ever leave so much of their variance to two people.
_LEAST_FREEDOM, _SHARE_OF_TWO = 20, 0.85
# A standard error leaves out that of an element's own correlation, which matters under dropout.
_OWN_CORRELATION = 1.04
_NOTHING_TO_TEST = (
    f"nothing can be tested: every value is missing in over {MOST_MISSING:.0%} of the people or "
    "in most of a group, or is equal in everyone."
)


class Residuals(NamedTuple):
    """``fetch`` gives those of some of the tested elements, as (rows, components, elements)."""

    elements: slice
    fetch: Callable[[], Floats]


@dataclass(frozen=True, eq=False)
class Fit:
    """All but ``tested`` cover the tested elements alone. ``residuals`` may be stored on disk.

    ``roots`` all follow the ``reference``: where people are missing, they are those that would
    have the same p if nobody were. ``counts`` says how many people each element has.
    ``averaged_out`` (elements, components) is the variance that people's means have lost.
    """

    model: LinearModel
    tested: Booleans
    roots: Floats
    estimates: Estimates
    counts: Integers
    averaged_out: Floats
    residuals: list[Residuals]
    is_stored: bool
    components: int
    reference: Reference

    @property
    def normal_p(self) -> Floats:
        """Uncorrected, by normal theory. For t it has the confidence limits' degrees of freedom."""
        if self.reference.numerator > 1:
            return self.reference.p(self.roots)
        return np.asarray(2 * special.stdtr(self.estimates.freedom, -np.abs(self.estimates.roots)))


class _Block(NamedTuple):
    elements: Integers
    roots: Floats
    estimates: Estimates
    counts: Integers
    averaged_out: Floats
    rank: int


def fit_model(
    data: Stack,
    candidates: Integers,
    visits: Visits,
    model: LinearModel,
    components: int | None,
    sizes: Integers,
) -> Fit:
    """At those ``candidates`` that can be tested. ``sizes`` counts the people in each unit."""
    most = max(1, int(model.freedom + 1e-6))
    if components is not None and not 1 <= components <= most:
        raise InputError(f"components must be 1 to {most} for this design, not {components}.")
    length = data.shape[2]
    kept = min(length, components or (length if length <= most else max(1, most // 2)))

    reweighted = cache(lambda correlation: model.weighted(visits.scales(correlation)))

    def own_fits(values: Floats, correlations: Floats) -> Iterator[PartialFit]:
        for correlation in np.unique(correlations[np.isfinite(correlations)]):
            elements, part = np.flatnonzero(correlations == correlation), reweighted(correlation)
            scaled = values[:, elements] * visits.scales(correlation)[:, None, None]
            found = PartialFit.of(model, part, elements, scaled, kept)
            found.estimates.roots[:] /= _OWN_CORRELATION
            found.estimates.standard_error[:] *= _OWN_CORRELATION
            yield found

    def fit(elements: Integers, given: Floats) -> tuple[_Block, Floats]:
        given = given.astype(np.float64)
        values = (visits.recast @ given.reshape(len(data), -1)).reshape(-1, len(elements), length)
        own = own_fits(values, visits.own_correlations(given))
        lost = visits.averaged_out(given, values)
        return _fit_block(model, values, own, elements, kept, sizes, lost)

    step = max(16, min(_BLOCK_COLUMNS, _BLOCK_VALUES // len(data)) // kept)
    width = step * max(1, _LEAST_COLUMNS // (step * length))

    def fit_part(start: int) -> tuple[list[_Block], Callable[[], Floats]]:
        given = data.columns(elements := candidates[start : start + width])
        cuts = (slice(first, first + step) for first in range(0, len(elements), step))
        blocks, residuals = zip(*(fit(elements[cut], given[:, cut]) for cut in cuts), strict=True)
        fetch = data.keep(np.concatenate(residuals, axis=2) if blocks[1:] else residuals[0])
        return [block for block in blocks if len(block.elements)], fetch

    blocks, residuals, done = list[_Block](), [], 0
    for own, fetch in threaded_map(fit_part, range(0, len(candidates), width)):
        if count := sum(len(block.elements) for block in own):
            residuals.append(Residuals(slice(done, done + count), fetch))
            blocks, done = blocks + own, done + count
    if not blocks:
        raise InputError(_NOTHING_TO_TEST)
    elements, roots, estimates, counts, lost, ranks = zip(*blocks, strict=True)
    return Fit(
        model,
        np.isin(np.arange(data.shape[1]), np.concatenate(elements)),
        np.concatenate(roots),
        Estimates(*map(np.concatenate, zip(*estimates, strict=True))),
        np.concatenate(counts),
        np.concatenate(lost),
        residuals,
        data.is_stored,
        max(ranks),
        model.reference(max(ranks)),
    )


def _fit_block(
    model: LinearModel,
    values: Floats,
    own_fits: Iterable[PartialFit],
    elements: Integers,
    kept: int,
    sizes: Integers,
    averaged_out: Floats,
) -> tuple[_Block, Floats]:
    present = np.asarray(np.isfinite(values).all(axis=2))
    if len(present) > len(sizes):
        present = np.logical_and.reduceat(present, model.starts[:-1])
    missing = len(sizes) - present.sum(axis=0)
    partial = list(partial_fits(model, values, present | ~has_enough(missing, len(sizes)), kept))
    partial += own_fits
    values[:, missing > 0] = 0
    for part in partial:
        values[:, part.elements] = part.filled
    estimates, residuals = model.fit(values, kept)
    varying = residuals.any(axis=0)
    rank, roots = int(varying.sum(axis=0).max()), estimates.roots.copy()
    for part in partial if rank else ():
        for whole, own in zip(estimates, part.estimates, strict=True):
            whole[part.elements] = own
        own = part.estimates.roots
        equivalent = model.reference(rank).root_at(
            Reference.of(model.hypothesis.tests, rank, part.freedom).p(own)
        )
        roots[part.elements] = np.copysign(equivalent, own)
    usable = varying.any(axis=0) | (roots != 0)
    if model.sandwich and kept == 1 and model.freedom >= _LEAST_FREEDOM:
        residuals[..., _are_spikes(residuals[:, 0])] = 0
    block = _Block(
        elements[usable],
        roots[usable],
        Estimates(*(own[usable] for own in estimates)),
        (sizes @ present if missing.any() else np.full(len(usable), sizes.sum()))[usable],
        averaged_out[usable],
        max(rank, int(usable.any())),
    )
    return block, residuals.astype(np.float32).compress(usable, axis=2)


def _are_spikes(errors: Floats) -> Booleans:
    """Where one or two people hold nearly all of the variance, as in a column of lesion volumes.

    Chance gives such an element a small t. But a resample that misses them has hardly any
    variance, and its huge t would set the threshold for the whole map.
    """
    squares = errors**2
    limits = _SHARE_OF_TWO * squares.sum(axis=0)
    found = 2 * squares.max(axis=0) > limits
    found[found] = np.sort(squares[:, found], axis=0)[-2:].sum(axis=0) > limits[found]
    return np.asarray(found)
