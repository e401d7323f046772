"""Aitchison's geometry of the simplex, and its coordinates. Parts lie along the last axis.

Aitchison (1986), The Statistical Analysis of Compositional Data; Egozcue et al. (2003),
Isometric logratio transformations for compositional data analysis.
"""

import numpy as np

from morphosphere.core.arrays import Floats, row_dot, row_norm
from morphosphere.core.errors import InputError


def closure(parts: Floats) -> Floats:
    """Scale positive parts so that they sum to 1."""
    parts = np.asarray(parts)
    return np.asarray(parts / parts.sum(axis=-1, keepdims=True))


def soften(probabilities: Floats, share: float) -> Floats:
    """Spread a share of the probability evenly, which moves crisp labels inside the simplex."""
    return np.asarray((1 - share) * probabilities + share / probabilities.shape[-1])


def softmax(logits: Floats) -> Floats:
    """Probabilities in proportion to exp(logits)."""
    return closure(np.exp(logits - logits.max(axis=-1, keepdims=True)))


def perturb(first: Floats, second: Floats) -> Floats:
    """The simplex's sum, C[p1 q1, ..., pR qR], which is Bayes' rule."""
    return softmax(_logarithm(first) + _logarithm(second))


def power(parts: Floats, exponent: float) -> Floats:
    """The simplex's product with a number, C[p1^a, ..., pR^a]."""
    return softmax(exponent * _logarithm(parts))


def aitchison_inner(first: Floats, second: Floats) -> Floats:
    """The sum over parts of log(p / g(p)) log(q / g(q)), where g is the geometric mean."""
    return row_dot(_centred_logarithm(first), _centred_logarithm(second))


def aitchison_distance(first: Floats, second: Floats) -> Floats:
    """The Euclidean distance between the ILR coordinates."""
    return row_norm(_centred_logarithm(first) - _centred_logarithm(second))


def ilr(parts: Floats) -> Floats:
    """Isometric log-ratio coordinates (..., R - 1) of compositions (..., R)."""
    logarithm = _logarithm(parts)
    return logarithm @ _helmert_basis(logarithm.shape[-1]).astype(logarithm.dtype)


def ilr_inverse(coordinates: Floats) -> Floats:
    """Compositions (..., R) from any coordinates (..., R - 1)."""
    coordinates = np.asarray(coordinates) * 1.0
    basis = _helmert_basis(coordinates.shape[-1] + 1).astype(coordinates.dtype)
    return softmax(coordinates @ basis.T)


def log_odds(parts: Floats) -> Floats:
    """log(p_r / p_R) for r < R (Pohl et al.). Unlike ILR, its distances single out one part."""
    logarithm = _logarithm(parts)
    return logarithm[..., :-1] - logarithm[..., -1:]


def log_odds_inverse(coordinates: Floats) -> Floats:
    """Probabilities (..., R) from log odds (..., R - 1) against the last part."""
    coordinates = np.asarray(coordinates) * 1.0
    return softmax(np.concatenate([coordinates, np.zeros_like(coordinates[..., :1])], axis=-1))


def _helmert_basis(parts: int) -> Floats:
    """Orthonormal columns (R, R - 1); column i balances the first i parts against the next."""
    size = np.arange(1, parts)
    basis = np.triu(np.ones((parts, parts - 1)))
    basis[size, size - 1] = -size
    return np.asarray(basis / np.sqrt(size * (size + 1)))


def _centred_logarithm(parts: Floats) -> Floats:
    logarithm = _logarithm(parts)
    return np.asarray(logarithm - logarithm.mean(axis=-1, keepdims=True))


def _logarithm(parts: Floats) -> Floats:
    parts = np.asarray(parts)
    if not (parts > 0).all():
        raise InputError(
            f"log-ratios need positive parts, but {np.sum(~(parts > 0)):,} of {parts.size:,} are "
            "not. Soften crisp labels first."
        )
    return np.log(parts)
