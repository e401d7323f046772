"""Family-wise p-values of peaks by random field theory (Worsley and others 1996)."""

import itertools
import math

import numpy as np
from scipy import special

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.stats.domain import voxel_pairs
from morphosphere.stats.result import PermutationTest
from morphosphere.stats.stack import Stack, as_stack

_BLOCK_COLUMNS = 256


def random_field_p(
    test: PermutationTest, data: Floats | Stack, design: Floats, space: Mesh | Booleans
) -> Floats:
    """For a t or F test of data (people, n) on a mesh, or on the voxels of a mask.

    It is the expected Euler characteristic above each value, or Bonferroni's bound if that is
    lower. It assumes smooth Gaussian errors of equal variance. Unless the test took that on trust
    too, no p is below the bootstrap's.
    """
    if test.components > 1 or len(data) != round(test.degrees_of_freedom) + design.shape[1]:
        raise InputError(
            "random field theory needs one scalar map per person, and no blocks. Use another "
            "correction."
        )
    lengths = _Lengths(as_stack(data), design)
    if isinstance(space, Mesh):
        curvatures = _of_mesh(
            space.faces[test.tested[space.faces].all(axis=1)], test.tested, lengths
        )
    else:
        curvatures = _of_voxels(space, test.tested, lengths)
    f = test.reference.f(test.corrected["max"].score)
    order = np.argsort(-f)
    expected = curvatures @ _densities(f[order], test.reference.numerator, test.degrees_of_freedom)
    # At low thresholds the expectation falls again, and no longer stands for a probability.
    p = np.maximum.accumulate(expected)[np.argsort(order)]
    p = np.clip(p, test.p_parametric, test.p_parametric * test.tested.sum()).clip(max=1)
    return np.where(test.tested, np.maximum(p, test.p_fwe) if test.robust else p, 1.0)


class _Lengths:
    """Distances between elements, once each one's residuals are scaled to length 1."""

    def __init__(self, data: Stack, design: Floats) -> None:
        self._data, self._basis = data, np.linalg.qr(design)[0]
        starts = range(_BLOCK_COLUMNS, data.shape[1], _BLOCK_COLUMNS)
        fits = map(self._fit, np.split(np.arange(data.shape[1]), starts))
        self._means, self._fitted, self._sizes = map(np.hstack, zip(*fits, strict=True))

    def __call__(self, pairs: Integers) -> Floats:
        squares, done = np.zeros(pairs.shape[1]), 0
        for band in self._data.bands():
            fitted = self._basis[done : done + len(band)] @ self._fitted
            units = ((_centred(band[..., 0], self._means) - fitted) / self._sizes).T.copy()
            steps = units[pairs[0]] - units[pairs[1]]
            squares += np.einsum("pr,pr->p", steps, steps)
            done += len(band)
        return np.sqrt(squares)

    def _fit(self, elements: Integers) -> tuple[Floats, Floats, Floats]:
        values = self._data.columns(elements)[..., 0]
        known = np.isfinite(values)
        means = values.sum(axis=0, dtype=float, where=known) / np.maximum(known.sum(axis=0), 1)
        fitted = self._basis.T @ (centred := _centred(values, means))
        return means, fitted, np.linalg.norm(centred - self._basis @ fitted, axis=0) + 1e-300


def _centred(values: Floats, means: Floats) -> Floats:
    return np.where(np.isfinite(values), values - means, 0)


def _of_mesh(faces: Integers, tested: Booleans, lengths: _Lengths) -> Floats:
    """Lipschitz-Killing curvatures: Euler characteristic, half the boundary, and area."""
    ends = np.sort([faces.ravel(), np.roll(faces, 1, axis=1).ravel()], axis=0).astype(np.int64)
    keys, of_side, uses = np.unique(
        ends[0] * len(tested) + ends[1], return_inverse=True, return_counts=True
    )
    edges = lengths(np.array(np.divmod(keys, len(tested))))
    sides = edges[of_side].reshape(-1, 3)
    half = sides.sum(axis=1, keepdims=True) / 2
    areas = np.sqrt(np.maximum(half[:, 0] * (half - sides).prod(axis=1), 0))
    return np.array(
        [tested.sum() - len(edges) + len(faces), edges[uses == 1].sum() / 2, areas.sum(), 0]
    )


def _of_voxels(mask: Booleans, tested: Booleans, lengths: _Lengths) -> Floats:
    """The same from the lattice's points, edges, squares and cubes, with one step per axis."""
    inside, steps = mask.copy(), []
    inside[mask] = tested
    for axis in range(3):
        pairs = voxel_pairs(mask, axis)
        own = lengths(pairs[:, tested[pairs].all(axis=0)])
        steps.append(math.sqrt((own**2).sum() / max(len(own), 1)))
    spans = [set(axes) for size in range(4) for axes in itertools.combinations(range(3), size)]
    curvatures = np.zeros(4)
    for span in spans:
        cells = inside
        for axis in span:
            cells = np.delete(cells, 0, axis) & np.delete(cells, -1, axis)
        for face in (face for face in spans if face <= span):
            size = math.prod(steps[axis] for axis in face)
            curvatures[len(face)] += (-1) ** len(span - face) * cells.sum() * size
    return curvatures


def _densities(f: Floats, k: int, v: float) -> Floats:
    """Euler characteristic densities (4, n) of an F field; with k = 1, of both tails of t."""
    x = np.maximum(k * f / v, 1e-12)
    polynomials = (
        1,
        (v - 1) * x - (k - 1),
        (v - 1) * (v - 2) * x**2 - (2 * v * k - v - k - 1) * x + (k - 1) * (k - 2),
    )
    densities = [special.fdtrc(k, v, f)]
    for d, polynomial in enumerate(polynomials, 1):
        logs = special.gammaln((v + k - d) / 2) - special.gammaln(v / 2) - special.gammaln(k / 2)
        logs += (k - d) / 2 * np.log(x) - (v + k - 2) / 2 * np.log1p(x)
        densities.append(2 * (4 * math.pi) ** (-d / 2) * np.exp(logs) * polynomial)
    return np.array(densities)
