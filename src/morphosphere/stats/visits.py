"""Recast several rows of one person as that person's mean and the changes about it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse

from morphosphere.core.arrays import Booleans, Floats, Integers

_HIGHEST_CORRELATION = 0.99


@dataclass(frozen=True, eq=False)
class Visits:
    """``recast`` takes the given rows to those that are fitted, which are grouped by person.

    Person i has the fitted rows from ``starts[i]`` to ``starts[i + 1]``; the first is their mean.
    ``correlation`` is None where only the means are fitted.
    """

    recast: sparse.csr_array
    starts: Integers
    correlation: float | None


def numbered(labels: ArrayLike) -> Integers:
    """Equal labels get equal numbers, from 0."""
    return np.unique(labels, return_inverse=True)[1]


def varies_within(person: Integers, columns: Floats | Integers) -> Booleans:
    """Whether each column differs between two rows of anyone."""
    first_rows = np.unique(person, return_index=True)[1]
    return np.asarray((columns != columns[first_rows[person]]).any(axis=0))


def arrange_visits(person: Integers, design: Floats, sample: Floats) -> Visits:
    """Average each person's rows if the design cannot tell them apart, and else whiten them.

    Whitening gives the generalised least squares of a random-intercept model, with one
    correlation for all of ``sample`` (rows, some elements). Only power depends on that value.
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
    within, total = _variance(changes @ scaled, changes @ sample), _variance(scaled, sample)
    shares = within[total > 0] / total[total > 0]
    correlation = (
        round(float(np.clip(1 - shares.mean(), 0, _HIGHEST_CORRELATION)), 3) if len(shares) else 0.0
    )
    variances = np.full(len(rows), 1 - correlation)
    variances[starts[:-1]] += counts * correlation
    return Visits(sparse.diags_array(variances**-0.5) @ rotation, starts, correlation)


def _variance(design: Floats, values: Floats) -> Floats:
    """Of the residuals, for columns of length 1 or less, some of which may have vanished."""
    directions, sizes, _ = np.linalg.svd(design, full_matrices=False)
    basis = directions[:, sizes > 1e-10]
    residuals = values - basis @ (basis.T @ values)
    return np.asarray((residuals**2).sum(axis=0) / max(len(design) - basis.shape[1], 1))
