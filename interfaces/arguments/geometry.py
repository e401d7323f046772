"""Inputs that the nodes for manifolds and image registration share."""

from pathlib import Path
from typing import Annotated, Literal

from morphosphere.interfaces.engine.signature import ListsFiles

Metric = Annotated[
    Literal["mi", "cr", "bcr"],
    "Mutual information, the correlation ratio, or its bivariate form, for which the fixed image "
    "is the anatomical one.",
]
Manifolds = Literal[
    "spd", "log-euclidean", "sphere", "so2", "so3", "se2", "se3", "kendall", "euclidean"
]
ManifoldName = Annotated[
    Manifolds,
    "Where the points lie. spd has the affine-invariant metric; a circle is a sphere.",
]
PointArray = Annotated[Path, "NumPy .npy file whose first axis counts the points."]
PointTable = Annotated[
    Path,
    "Table with `participant_id`, and a point in `path`: a .npy file or a matrix as text. "
    "With a column `index`, the point is that row, from 0, of the .npy file.",
    ListsFiles(("path",)),
]
Length = Annotated[float, "For poses: the shift, in mm, that counts as much as a turn of 1 radian."]
LENGTH_MM = 25.0
ModeCount = Annotated[int | None, "Modes to find; up to 4 if omitted."]
ModeMethod = Annotated[
    Literal["tangent", "geodesic"], "Tangent PCA, or principal geodesic analysis, which is slower."
]
