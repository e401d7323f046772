"""Differentiable products with fixed tables. Every sum has one order, on any threads."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.parcellation import winograd
from morphosphere.parcellation.differentiation import Backward, is_compiled, on_arrays
from morphosphere.parcellation.products import gathered_product, scattered_product, weight_gradient
from morphosphere.parcellation.rhombi import rhombi
from morphosphere.parcellation.rings import one_ring, selection


def require_rows(values: Tensor, count: int) -> None:
    """Refuse values of any shape but (count, channels)."""
    if values.ndim != 2 or len(values) != count:
        raise InputError(
            f"this layer takes values of shape ({count}, channels), not {tuple(values.shape)}. "
            "Resample them to its icosphere."
        )


def _require_channels(values: Tensor, weights: Tensor) -> None:
    if (values.shape[1], values.dtype) != (weights.shape[1], weights.dtype):
        raise InputError(
            f"this layer takes {weights.shape[1]} channels of {weights.dtype}, "
            f"not {values.shape[1]} of {values.dtype}."
        )


class SparseMap:
    """A fixed sparse matrix, to multiply values (n, channels) by."""

    def __init__(self, matrix: sparse.sparray) -> None:
        self._matrix = sparse.csr_array(matrix)
        self._parts: dict[object, tuple[Tensor, ...]] = {}

    def __call__(self, values: Tensor) -> Tensor:
        require_rows(values, self._matrix.shape[1])
        result: Tensor = _SparseProduct.apply(values, self)  # type: ignore[no-untyped-call]
        return result

    @cached_property
    def transposed(self) -> "SparseMap":
        """The map that carries gradients back."""
        return SparseMap(self._matrix.T)

    def times(self, values: Tensor) -> Tensor:
        """The product with values (columns, channels), outside autograd."""
        if (kind := (values.device, values.dtype)) not in self._parts:
            matrix, device = self._matrix, values.device
            self._parts[kind] = (
                torch.tensor(matrix.indices, dtype=torch.int64, device=device),
                torch.tensor(matrix.indptr[:-1], dtype=torch.int64, device=device),
                torch.tensor(matrix.data, dtype=values.dtype, device=device),
            )
        columns, starts, weights = self._parts[kind]
        return functional.embedding_bag(
            columns, values.detach().contiguous(), starts, mode="sum", per_sample_weights=weights
        )


class Taps:
    """A table (n, taps) of the rows that a filter reads at each of n vertices."""

    def __init__(self, table: Integers) -> None:
        self.table = np.ascontiguousarray(table, np.int64)
        self._on_device: dict[torch.device, Tensor] = {}

    def __call__(self, values: Tensor, weights: Tensor) -> Tensor:
        """The sum over t of ``values[table[:, t]] @ weights[t]``."""
        require_rows(values, len(self.table))
        _require_channels(values, weights)
        if is_compiled(values):
            return on_arrays(partial(self._forward, values.requires_grad), values, weights)
        return self.gathered(values).flatten(1) @ weights.flatten(0, 1)

    def gathered(self, values: Tensor) -> Tensor:
        """The values (rows, taps, channels) that the table points to."""
        if values.device not in self._on_device:
            self._on_device[values.device] = torch.tensor(self.table, device=values.device)
        return functional.embedding(self._on_device[values.device], values)

    def _forward(self, both: bool, values: Floats, weights: Floats) -> tuple[Floats, Backward]:
        """``both`` says whether the values want a gradient too."""
        return gathered_product(values, weights, self.table), partial(self._backward, both)

    def _backward(
        self, both: bool, gradient: Floats, values: Floats, weights: Floats
    ) -> tuple[Floats | None, Floats]:
        by_weights = weight_gradient(values, gradient, self.table)
        if not both:
            return None, by_weights
        table, sums = self._readers
        if len(irregular := sums.times(torch.from_numpy(gradient))):
            gradient = np.concatenate([gradient, irregular.numpy()])
        return gathered_product(gradient, weights, table, transposed=True), by_weights

    @cached_property
    def _readers(self) -> tuple[Integers, SparseMap]:
        """For each row and tap, the vertex that reads it there.

        Where none or several do, the table points past the last vertex, at a row of the matrix
        that sums them.
        """
        count, taps = self.table.shape
        places = (self.table * taps + np.arange(taps)).ravel()
        vertices = np.repeat(np.arange(count), taps)
        reads = sparse.csr_array((np.ones(len(places)), (places, vertices)), (count * taps, count))
        table = np.empty(count * taps, np.int64)
        table[places] = vertices
        irregular = np.flatnonzero(np.diff(reads.indptr) != 1)
        table[irregular] = count + np.arange(len(irregular))
        return table.reshape(count, taps), SparseMap(reads[irregular])


class Rings(Taps):
    """The 1-rings of an icosphere. Their overlaps spare multiplications."""

    def __init__(self, level: int) -> None:
        super().__init__(one_ring(level))
        self._level = level

    def _forward(self, both: bool, values: Floats, weights: Floats) -> tuple[Floats, Backward]:
        if not winograd.suits(self._level, *weights.shape[1:]):
            return super()._forward(both, values, weights)
        tables = rhombi(self._level)
        return winograd.filtered(*tables, values, weights), partial(winograd.gradients, *tables)


class Overlaps:
    """A table (n, taps) of the rows, among ``count``, that each of n vertices adds to."""

    def __init__(self, table: Integers, count: int) -> None:
        self.table, self.count = np.ascontiguousarray(table, np.int64), count

    def __call__(self, values: Tensor, weights: Tensor) -> Tensor:
        """Row ``table[v, t]`` gains ``values[v] @ weights[t]``."""
        require_rows(values, len(self.table))
        _require_channels(values, weights)
        if is_compiled(values):
            return on_arrays(self._forward, values, weights)
        return self._sums(torch.einsum("vi,tio->vto", values, weights).flatten(0, 1))

    def _forward(self, values: Floats, weights: Floats) -> tuple[Floats, Backward]:
        return scattered_product(values, weights, self.table, self.count), self._backward

    def _backward(self, gradient: Floats, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
        return (
            gathered_product(gradient, weights, self.table, transposed=True),
            weight_gradient(values, gradient, self.table, scattered=True),
        )

    @cached_property
    def _sums(self) -> SparseMap:
        return SparseMap(selection(self.table.reshape(-1, 1), self.count).T)


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, matrix: SparseMap) -> Tensor:
        context.matrix = matrix
        return matrix.times(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.matrix.transposed(gradient), None
