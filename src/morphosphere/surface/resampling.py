"""Carry maps, labels and surfaces from one spherical mesh to another in the same registration."""

from functools import cached_property

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.locate import SphereLocator
from morphosphere.core.mesh import Mesh
from morphosphere.core.sphere import unit_sphere
from morphosphere.surface.cotangent import positive_areas

_BALANCING_ROUNDS = 20


class Resampler:
    """Weights from a source sphere to a target sphere, computed once for any number of maps."""

    def __init__(self, source: Mesh, target: Mesh) -> None:
        self.source, self.target = unit_sphere(source), unit_sphere(target)
        self._gather = SphereLocator(self.source).interpolation(self.target.vertices)

    def surface(self, mesh: Mesh) -> Mesh:
        """The surface with the target's vertices, which lie on its triangles, wound outward."""
        return self.target.with_vertices(
            self._gather @ self._checked(mesh.vertices)
        ).wound_outward()

    def values(self, values: Floats, areas: Floats | None = None) -> Floats:
        """Values (n,) or (n, columns), such as thickness, as means weighted by source area.

        NaN never enters a mean. A target vertex that lies mostly on NaN is NaN.
        """
        values = self._checked(values)
        weights = (known := np.isfinite(values)).astype(float)
        mostly = self._gather @ weights > 0.5
        if areas is not None:
            sizes = self._checked(areas) / positive_areas(self.source)
            weights = (weights.T * np.maximum(sizes, 1e-9 * sizes.mean())).T
        covered = self._adaptive @ weights
        sums = self._adaptive @ (weights * np.where(known, values, 0.0))
        return np.asarray(np.divide(sums, covered, out=np.full(sums.shape, np.nan), where=mostly))

    def amounts(self, amounts: Floats) -> Floats:
        """Amounts per vertex, such as area, shared out so that their total is conserved."""
        amounts = self._checked(amounts)
        known = np.isfinite(amounts)
        shared = self._shares @ np.where(known, amounts, 0.0)
        return np.where(self._shares @ known.astype(float) > 0, shared, np.nan)

    def labels(self, keys: Integers) -> Integers:
        """At each target vertex, the key with the most barycentric weight."""
        present, columns = np.unique(self._checked(keys), return_inverse=True)
        rows = np.arange(len(columns) + 1)
        votes = self._gather @ sparse.csr_array((np.ones(len(columns)), columns, rows))
        votes.sort_indices()
        starts, counts = votes.indptr[:-1], np.diff(votes.indptr)
        by_weight = np.lexsort((-votes.data, np.repeat(np.arange(len(starts)), counts)))
        return np.asarray(present[votes.indices[by_weight[starts]]], np.asarray(keys).dtype)

    @cached_property
    def _adaptive(self) -> sparse.csr_array:
        """Overlap areas [target, source].

        Where the target is the finer mesh, it interpolates the source. Where it is the coarser,
        it collects every source vertex around it, so that none is skipped.
        """
        skips = ((self._collected > 0) > (self._gather > 0)).sum(axis=1) > 0
        interpolated = _scaled(self._interpolated, np.where(skips, 1e-9, 1.0))
        return _scaled(self._collected, 1.0 * skips) + interpolated

    @cached_property
    def _collected(self) -> sparse.csr_array:
        scatter = SphereLocator(self.target).interpolation(self.source.vertices)
        return _scaled(scatter, positive_areas(self.source)).T.tocsr()

    @cached_property
    def _interpolated(self) -> sparse.csr_array:
        return _scaled(self._gather, positive_areas(self.target))

    @cached_property
    def _shares(self) -> sparse.csr_array:
        """Columns sum to 1. Balancing makes an even spread on the source even on the target."""
        source, target = positive_areas(self.source), positive_areas(self.target)
        overlap, columns = self._collected + self._interpolated, np.ones(len(source))
        for _ in range(_BALANCING_ROUNDS):
            rows = target / (overlap @ (columns * source))
            columns = 1 / (rows @ overlap)
        shares = _scaled(overlap, rows)
        shares.data *= columns[shares.indices]
        return shares

    def _checked(self, values: Floats | Integers) -> Floats:
        if len(values) != self.source.n_vertices:
            raise InputError(
                f"there are {len(values)} values, but the source sphere has "
                f"{self.source.n_vertices} vertices."
            )
        return np.asarray(values, np.float64)


def _scaled(matrix: sparse.csr_array, by_row: Floats) -> sparse.csr_array:
    """A product with a diagonal matrix takes several times as long."""
    scaled = matrix.copy()
    scaled.data *= np.repeat(by_row, np.diff(matrix.indptr))
    return scaled
