"""Modes of variation, as the nodes fit and report them."""

from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.io.tables import write_table
from morphosphere.manifolds.manifold import Manifold
from morphosphere.manifolds.modes import GeodesicModes, TangentModes

_USUAL_MODES = 4


def fit_modes(manifold: Manifold, points: Floats, method: str, count: int | None) -> TangentModes:
    """By tangent PCA, or by principal geodesics if ``method`` is geodesic."""
    usual = max(1, min(_USUAL_MODES, len(points) - 1, manifold.dimension))
    kind = GeodesicModes if method == "geodesic" else TangentModes
    return kind(manifold, usual if count is None else count).fit(points)


def write_variances(path: Path, model: TangentModes) -> Path:
    """Each mode's standard deviation and share of the variance."""
    shares = model.explained_variance_ratio_
    columns = np.column_stack([np.sqrt(model.explained_variance_), shares, shares.cumsum()])
    rows = ([index + 1, *row] for index, row in enumerate(columns.tolist()))
    return write_table(path, ["mode", "deviation", "share", "cumulative_share"], rows)
