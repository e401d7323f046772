"""Modes of variation of points on a manifold."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy  # Its parts load when they are first used.
from numpy.typing import ArrayLike

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.errors import InputError
from morphosphere.core.pca import principal_axes, signed
from morphosphere.manifolds.centres import frechet_mean
from morphosphere.manifolds.jacobi import misfit
from morphosphere.manifolds.manifold import Manifold
from morphosphere.manifolds.sets import one_set

_SETTLED_GRADIENT = 1e-5


class TangentModes:
    """Principal components of the log maps at the Fréchet mean.

    After ``fit``: ``mean_``; ``components_`` (k, dimension), in orthonormal coordinates there,
    each with its largest entry positive; ``explained_variance_``, which divides by n - 1;
    ``explained_variance_ratio_``; and ``converged_``.
    """

    def __init__(self, manifold: Manifold, n_components: int | None = None) -> None:
        self.manifold, self.n_components = manifold, n_components

    def fit(self, X: ArrayLike, y: Any = None) -> Self:  # noqa: N803
        """Find the mean and modes of points (n, ...). ``y`` is ignored."""
        points = one_set(self.manifold, X)
        most = min(len(points) - 1, self.manifold.dimension)
        count = most if self.n_components is None else self.n_components
        if not 1 <= count <= most:
            raise InputError(
                f"{len(points)} points in {self.manifold.dimension} dimensions have up to {most} "
                f"components, not {count}."
            )
        mean = frechet_mean(self.manifold, points)
        if mean.deviation < 1e-12:
            raise InputError("all of the points are the same, so they have no modes.")
        self.mean_, self.converged_ = mean.point, bool(mean.converged)
        charted = self.manifold.chart(self.mean_, points)
        axes, explained = self._refined(points, charted, principal_axes(charted)[0][:count])
        self.components_ = signed(axes)
        self.explained_variance_ = explained / (len(points) - 1)
        self.explained_variance_ratio_ = explained / (charted**2).sum()
        return self

    def transform(self, X: ArrayLike) -> Floats:  # noqa: N803
        """Scores (n, k), in the manifold's unit of distance."""
        charted = self.manifold.chart(self.mean_, one_set(self.manifold, X))
        return np.asarray(charted @ self.components_.T)

    def inverse_transform(self, X: ArrayLike) -> Floats:  # noqa: N803
        """The points that have these scores."""
        return self.manifold.unchart(self.mean_, np.asarray(X) @ self.components_)

    def _refined(self, points: Floats, charted: Floats, axes: Floats) -> tuple[Floats, Floats]:
        """The final axes, and the sum of squares that each explains."""
        return axes, ((charted @ axes.T) ** 2).sum(axis=0)


class GeodesicModes(TangentModes):
    """Principal geodesic analysis with true distances, not those of the tangent space.

    Each axis in turn is chosen to minimise the squared distances from the points to the geodesic
    subspace that it spans with the earlier ones. It explains the amount by which that sum falls.
    Scores are those of the closest point in the subspace.
    """

    def __init__(self, manifold: Manifold, n_components: int | None = 2) -> None:
        super().__init__(manifold, n_components)

    def transform(self, X: ArrayLike) -> Floats:  # noqa: N803
        start, points = super().transform(X), self.manifold.checked(X)

        def cost(flat: Floats) -> tuple[float, Floats]:
            velocities = flat.reshape(start.shape) @ self.components_
            squared, gradient, _ = misfit(self.manifold, self.mean_, velocities, points)
            return squared.sum() / 2, (gradient @ self.components_.T).ravel()

        scale = float(np.sqrt(self.explained_variance_.sum()))
        return _minimised(cost, start.ravel(), scale)[0].reshape(start.shape)

    def _refined(self, points: Floats, charted: Floats, axes: Floats) -> tuple[Floats, Floats]:
        found, misfits = axes[:0], [float((charted**2).sum())]
        for _ in axes:
            axis, left = self._next_axis(points, charted, found)
            found, misfits = np.vstack([found, axis]), [*misfits, left]
        return found, np.maximum(-np.diff(misfits), 0)

    def _next_axis(self, points: Floats, charted: Floats, earlier: Floats) -> tuple[Floats, float]:
        """Optimise the new axis and all scores together, from tangent PCA of what is left."""

        def across(vectors: Floats) -> Floats:
            return vectors - vectors @ earlier.T @ earlier

        def cost(flat: Floats) -> tuple[float, Floats]:
            axis, scores = (
                across(flat[: len(guess)]) / spread,
                flat[len(guess) :].reshape(start.shape),
            )
            axes = np.vstack([earlier, axis])
            squared, gradient, _ = misfit(self.manifold, self.mean_, scores @ axes, points)
            by_axis = across(scores[:, -1] @ gradient) / spread
            return squared.sum() / 2, np.concatenate([by_axis, (gradient @ axes.T).ravel()])

        _, sizes, directions = np.linalg.svd(across(charted), full_matrices=False)
        # With no variance left, any direction across the earlier ones will do.
        guess = np.linalg.qr(np.vstack([earlier, directions[0]]).T)[0][:, -1]
        scale = float(np.sqrt((charted**2).sum() / len(points)))
        spread, start = max(sizes[0], 1e-6 * scale), charted @ np.vstack([earlier, guess]).T
        best, converged = _minimised(cost, np.concatenate([guess * spread, start.ravel()]), scale)
        self.converged_ &= converged
        return unit(across(best[: len(guess)])), 2 * cost(best)[0]


def _minimised(
    cost: Callable[[Floats], tuple[float, Floats]], start: Floats, scale: float
) -> tuple[Floats, bool]:
    """L-BFGS, for a cost whose Hessian is near the identity and whose variables are near scale."""

    def scaled(variables: Floats) -> tuple[float, Floats]:
        value, gradient = cost(variables * scale)
        return value / scale**2, gradient / scale

    options = {"gtol": 1e-7, "ftol": 1e-14, "maxiter": 500}
    result = scipy.optimize.minimize(
        scaled, start / scale, jac=True, method="L-BFGS-B", options=options
    )
    return result.x * scale, bool(
        np.abs(result.jac).max() < _SETTLED_GRADIENT * np.sqrt(len(start))
    )
