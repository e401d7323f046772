"""Recast several rows of one person as that person's mean and the changes about it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse

from morphosphere.core.arrays import Booleans, Floats, Integers

_HIGHEST_CORRELATION = 0.99
# In standard errors: how far a place's own correlation must lie from the map's, and its rounding.
_DEPARTURE, _ROUNDING = 2.5, 1.0
_LEAST_STEP = 0.15


@dataclass(frozen=True, eq=False)
class Agreement:
    """Measures how much of the residual variance lies within people.

    ``changes`` takes the rows to each person's changes. The bases span the design on those
    changes, and on the rows themselves.
    """

    changes: sparse.csr_array
    within: Floats
    total: Floats

    def shares(self, values: Floats) -> Floats:
        """One minus the correlation of visits, for each column; NaN where that is unknown."""
        within, total = _variance(self.within, self.changes @ values), _variance(self.total, values)
        return np.asarray(within / np.where(total > 0, total, np.nan))

    @property
    def error(self) -> float:
        """The standard error of a share's logarithm."""
        return float(np.sqrt(2 / _freedom(self.within) + 2 / _freedom(self.total)))


@dataclass(frozen=True, eq=False)
class Visits:
    """``recast`` takes the given rows to those that are fitted, which are grouped by person.

    Person i has the fitted rows from ``starts[i]`` to ``starts[i + 1]``; the first is their mean.
    ``correlation`` is the map's, and None where only the means are fitted.
    """

    recast: sparse.csr_array
    starts: Integers
    correlation: float | None
    agreement: Agreement | None = None

    def own_correlations(self, values: Floats) -> Floats:
        """For values (rows, elements, components), each element's rounded correlation.

        It is NaN where the map's will do. That is everywhere if nobody has fewer visits than
        others; but where people drop out according to their values, a wrong one biases the fit.
        """
        if self.agreement is None or self.correlation is None or not np.ptp(np.diff(self.starts)):
            return np.full(values.shape[1], np.nan)
        known = np.where(np.isfinite(values), values, np.nan).reshape(len(values), -1)
        shares = self.agreement.shares(known).reshape(values.shape[1:]).mean(axis=1)
        common, error = 1 - self.correlation, self.agreement.error
        away = np.log(np.clip(shares, 1 - _HIGHEST_CORRELATION, 1) / common)
        step = max(_LEAST_STEP, _ROUNDING * error)
        own = np.clip(1 - common * np.exp(step * np.round(away / step)), 0, _HIGHEST_CORRELATION)
        return np.where(np.abs(away) > max(_DEPARTURE * error, step), own, np.nan)

    def averaged_out(self, given: Floats, fitted: Floats) -> Floats:
        """The variance that averaging took from values (rows, ...), among the complete people."""
        if self.correlation is not None or len(fitted) == len(given):
            return np.zeros(given.shape[1:])
        rows, means = given.reshape(len(given), -1), fitted.reshape(len(fitted), -1)
        own = self.recast @ (rows - self.recast.sign().T @ means) ** 2
        return np.asarray(np.ma.masked_invalid(own).mean(axis=0).filled(0).reshape(given.shape[1:]))

    def scales(self, correlation: float) -> Floats:
        """What the fitted rows are multiplied by, to whiten them for another correlation."""
        before, after = (
            _row_variances(self.starts, c) for c in (self.correlation or 0, correlation)
        )
        return np.asarray(np.sqrt(before / after))


def numbered(labels: ArrayLike) -> Integers:
    """Equal labels get equal numbers, from 0."""
    return np.unique(labels, return_inverse=True)[1]


def varies_within(person: Integers, columns: Floats | Integers) -> Booleans:
    """Whether each column differs between two rows of anyone."""
    first_rows = np.unique(person, return_index=True)[1]
    return np.asarray((columns != columns[first_rows[person]]).any(axis=0))


def arrange_visits(person: Integers, design: Floats, sample: Floats) -> Visits:
    """Average each person's rows if the design cannot tell them apart, and else whiten them.

    Whitening gives the generalised least squares of a random-intercept model, with the mean
    correlation of ``sample`` (rows, some elements).
    """
    counts, rows = np.bincount(person), np.arange(len(person))
    if not varies_within(person, design).any():
        means = sparse.csr_array((1 / counts[person], (person, rows)))
        return Visits(means, np.arange(len(counts) + 1), None)
    bases = {count: linalg.helmert(count, full=True) for count in set(counts.tolist())}
    rotation = sparse.csr_array(sparse.block_diag([bases[count] for count in counts]))
    rotation = rotation[:, np.argsort(np.argsort(person, kind="stable"))]
    starts = np.r_[0, np.cumsum(counts)]
    changes = rotation[np.delete(rows, starts[:-1])]
    scaled = design / np.linalg.norm(design, axis=0)
    agreement = Agreement(changes, _basis(changes @ scaled), _basis(scaled))
    shares = (found := agreement.shares(sample))[np.isfinite(found)]
    correlation = (
        round(float(np.clip(1 - shares.mean(), 0, _HIGHEST_CORRELATION)), 3) if len(shares) else 0.0
    )
    whitening = sparse.diags_array(_row_variances(starts, correlation) ** -0.5)
    return Visits(whitening @ rotation, starts, correlation, agreement)


def _row_variances(starts: Integers, correlation: float) -> Floats:
    variances = np.full(starts[-1], 1.0 - correlation)
    variances[starts[:-1]] += np.diff(starts) * correlation
    return variances


def _basis(design: Floats) -> Floats:
    """For columns of length 1 or less, some of which may have vanished."""
    directions, sizes, _ = np.linalg.svd(design, full_matrices=False)
    return np.asarray(directions[:, sizes > 1e-10])


def _freedom(basis: Floats) -> int:
    return max(len(basis) - basis.shape[1], 1)


def _variance(basis: Floats, values: Floats) -> Floats:
    residuals = values - basis @ (basis.T @ values)
    return np.asarray((residuals**2).sum(axis=0) / _freedom(basis))
