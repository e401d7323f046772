"""Modes of variation, as scikit-learn estimators. Commands do without its slow import."""

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from morphosphere.core.arrays import Floats
from morphosphere.manifolds.modes import GeodesicModes, TangentModes


class TangentPCA(TransformerMixin, BaseEstimator, TangentModes):  # type: ignore[misc]
    """Principal components of the log maps at the Fréchet mean: see ``TangentModes``."""

    def transform(self, X: ArrayLike) -> Floats:  # noqa: N803
        check_is_fitted(self)
        return super().transform(X)

    def inverse_transform(self, X: ArrayLike) -> Floats:  # noqa: N803
        check_is_fitted(self)
        return super().inverse_transform(X)


class PrincipalGeodesics(TangentPCA, GeodesicModes):
    """Principal geodesic analysis with true distances: see ``GeodesicModes``."""
