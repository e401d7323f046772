"""Maps on icospheres, where patterns are compared and warps are solved."""

import math
from functools import cache

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.icosphere import icosphere
from morphosphere.core.locate import SphereLocator
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import adjacency

# The common grid: 10,242 vertices, about 3 mm apart on an adult hemisphere.
LEVEL = 5


@cache
def grid(level: int) -> Mesh:
    """A shared icosphere, not to be changed."""
    return icosphere(level)


@cache
def locator(level: int) -> SphereLocator:
    """What finds the faces of this icosphere that hold given directions."""
    return SphereLocator(grid(level), thorough=level <= LEVEL)


@cache
def refinement(level: int) -> sparse.csr_array:
    """The matrix that interpolates from the level below to this one."""
    return locator(level - 1).interpolation(grid(level).vertices)


def level_of(values: Floats) -> int:
    """The level of the icosphere that has one vertex for each row."""
    return round(math.log2((len(values) - 2) / 10) / 2)


def coarsened(values: Floats, level: int) -> Floats:
    """Average maps (n, k) down to a level."""
    for finer in range(level_of(values), level, -1):
        values = _coarsening(finer) @ values
    return values


def blurred(values: Floats, sweeps: int) -> Floats:
    """Average maps (n, k) with their neighbours, a number of times."""
    for _ in range(sweeps):
        values = _blurring(level_of(values)) @ values
    return values


def standardised(values: Floats) -> Floats:
    """Give each of the maps (n, k) mean 0 and variance 1. A constant map becomes 0."""
    centred = values - values.mean(axis=0)
    spread = centred.std(axis=0)
    varies = spread > 1e-9 * np.abs(values).max(axis=0)
    return np.asarray(centred / np.where(varies, spread, np.inf))


def carried(points: Floats, moved_grid: Floats) -> Floats:
    """Where unit points (n, 3) go when the vertices of an icosphere move to ``moved_grid``."""
    return unit(locator(level_of(moved_grid)).interpolation(points) @ moved_grid)


def inverse(moved_grid: Floats) -> sparse.csr_array:
    """The matrix that takes values at the common grid's moved vertices to values on that grid."""
    return SphereLocator(grid(LEVEL).with_vertices(moved_grid)).interpolation(grid(LEVEL).vertices)


def depth_score(moving: Floats, fixed: Floats, moved_grid: Floats) -> float:
    """The correlation of the first columns of two maps, once the first map's grid has moved."""
    seen = locator(level_of(fixed)).interpolation(moved_grid) @ fixed[:, :1]
    return float((standardised(moving[:, :1]) * standardised(seen)).mean())


@cache
def _coarsening(level: int) -> sparse.csr_array:
    return _averaging(refinement(level).T.tocsr())


@cache
def _blurring(level: int) -> sparse.csr_array:
    own = sparse.eye_array(grid(level).n_vertices, format="csr")
    return _averaging(adjacency(grid(level)) + 2 * own)


def _averaging(weights: sparse.csr_array) -> sparse.csr_array:
    """Divide each row by its sum, in place."""
    weights.data /= np.repeat(weights.sum(axis=1), np.diff(weights.indptr))
    return weights
