"""A design and a contrast, as an orthonormal basis whose last directions are the tested ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError

Contrast = int | Sequence[int] | Floats
_FULL_LEVERAGE = 1e-9


class SinglePersonError(InputError):
    """A tested effect is fitted to one person, who therefore has no residual."""


def contrast_matrix(contrast: Contrast, width: int) -> Floats:
    """Rows of weights (tests, width), from a column, a list of columns, or such rows."""
    given = np.asarray(contrast)
    if given.ndim < 2:
        if given.dtype.kind not in "iu" or not ((-width <= given) & (given < width)).all():
            raise InputError(
                f"give columns as whole numbers below {width}, or weights as a matrix with "
                f"{width} columns, not {given.tolist()}."
            )
        given = np.eye(width)[given.ravel()]
    if given.shape[1:] != (width,) or not len(given) or not np.isfinite(given).all():
        raise InputError(f"a contrast needs {width} weights in each row, not {given.shape}.")
    if np.linalg.matrix_rank(given) < len(given):
        raise InputError("the contrast is zero, or one of its rows repeats the others.")
    return given.astype(float)


class Hypothesis:
    """``basis`` (rows, k) spans the design. Its last ``tests`` directions vanish under the null.

    ``to_effect`` (tests, tests) takes coordinates along those to the contrast's estimates.
    """

    def __init__(self, design: Floats, contrast: Floats) -> None:
        lengths = np.linalg.norm(design, axis=0)
        scaled = design / np.where(lengths > 0, lengths, 1)
        if len(design) <= design.shape[1] or np.linalg.matrix_rank(scaled) < design.shape[1]:
            raise InputError("the design needs independent columns, and more people than columns.")
        whole, triangle = np.linalg.qr(scaled)
        estimators = linalg.solve_triangular(triangle, (contrast / lengths).T, trans="T")
        self.tests = len(contrast)
        turn, sizes = np.linalg.qr(estimators, mode="complete")
        signs = np.sign(sizes.diagonal())
        self.nuisance: Floats = whole @ turn[:, self.tests :]
        self.tested: Floats = whole @ turn[:, : self.tests] * signs
        self.basis: Floats = np.hstack([self.nuisance, self.tested])
        self.to_effect: Floats = sizes[: self.tests].T * signs
        self.freedom = len(design) - design.shape[1]

    def among(self, rows: Booleans) -> "Hypothesis":
        """The same contrast in some rows. Other columns that only the rest needed are dropped."""
        directions, sizes, _ = np.linalg.svd(self.nuisance[rows], full_matrices=False)
        return self._spanned(directions[:, sizes > 1e-8], self.tested[rows])

    def weighted(self, scales: Floats) -> "Hypothesis":
        """The same contrast, once each row is multiplied by its scale."""
        return self._spanned(self.nuisance * scales[:, None], self.tested * scales[:, None])

    def _spanned(self, nuisance: Floats, tested: Floats) -> "Hypothesis":
        contrast = np.hstack([np.zeros((self.tests, nuisance.shape[1])), self.to_effect])
        return Hypothesis(np.hstack([nuisance, tested]), contrast)

    @property
    def tests_a_mean(self) -> bool:
        """Whether the null model lacks a constant, so that reordering rows would not test it."""
        return not np.isclose((self.nuisance.sum(axis=0) ** 2).sum(), len(self.basis), rtol=1e-9)


@dataclass(frozen=True, eq=False)
class Sandwich:
    """What estimates the tested directions' covariance from each person's own residuals.

    This is the bias-reduced estimator of Bell and McCaffrey (2002); HC2 for one row a person.
    A person's score is ``weights`` (rows, tests) times their residuals, which is ``weights``
    times their data less ``overlaps`` (people, tests, k) times the fitted coordinates.
    """

    starts: Integers
    weights: Floats
    overlaps: Floats

    @classmethod
    def of(cls, hypothesis: Hypothesis, starts: Integers) -> "Sandwich":
        """For rows sorted by person, where ``starts`` has each one's first row and then the end."""
        weights, sizes = np.empty_like(hypothesis.tested), np.diff(starts)
        for size in np.unique(sizes):
            rows = starts[:-1][sizes == size, None] + np.arange(size)
            own = hypothesis.basis[rows]
            free, axes = np.linalg.eigh(np.eye(size) - own @ own.mT)
            along = axes.mT @ hypothesis.tested[rows]
            if np.abs(along[free < _FULL_LEVERAGE]).max(initial=0) > 1e-6:
                raise SinglePersonError(
                    "the tested effect rests on one person, so its variance between people "
                    "cannot be estimated. Merge or drop that level, or add people."
                )
            weights[rows] = axes @ (along / np.sqrt(np.maximum(free, _FULL_LEVERAGE))[..., None])
        products = weights[:, :, None] * hypothesis.basis[:, None, :]
        return cls(starts, weights, np.add.reduceat(products, starts[:-1]))

    @cached_property
    def freedom(self) -> float:
        """Satterthwaite's degrees of freedom, as Pustejovsky and Tipton (2018) extend them."""
        tests = self.weights.shape[1]
        own = np.add.reduceat(self.weights[:, :, None] * self.weights[:, None], self.starts[:-1])
        rest = own - 2 * self.overlaps @ self.overlaps.mT
        shared = np.tensordot(self.overlaps, self.overlaps, (0, 0)).transpose(0, 2, 1, 3)
        variance = np.einsum("ist,ist->", own, rest) + np.einsum("iss,itt->", own, rest)
        variance += np.einsum("stmn,tsmn->", shared, shared) + (shared**2).sum()
        return float(tests * (tests + 1) / variance)
