"""Differentiable products with fixed tables. Their gradients gather too, and never scatter."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from morphosphere.core.arrays import Integers
from morphosphere.core.errors import InputError
from morphosphere.parcellation.products import gathered_product, weight_gradient


def require_rows(values: Tensor, count: int) -> None:
    """Refuse values of any shape but (count, channels)."""
    if values.ndim != 2 or len(values) != count:
        raise InputError(
            f"this layer takes values of shape ({count}, channels), not {tuple(values.shape)}. "
            "Resample them to its icosphere."
        )


def is_compiled(values: Tensor) -> bool:
    """Whether our kernels take these values. Others, as on a GPU, go through torch's."""
    return values.is_cpu and values.dtype in (torch.float32, torch.float64)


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
        if (values.shape[1], values.dtype) != (weights.shape[1], weights.dtype):
            raise InputError(
                f"this layer takes {weights.shape[1]} channels of {weights.dtype}, "
                f"not {values.shape[1]} of {values.dtype}."
            )
        if is_compiled(values):
            result: Tensor = _Filter.apply(values, weights, self)  # type: ignore[no-untyped-call]
            return result
        return self.gathered(values).flatten(1) @ weights.flatten(0, 1)

    def gathered(self, values: Tensor) -> Tensor:
        """The values (rows, taps, channels) that the table points to."""
        if values.device not in self._on_device:
            self._on_device[values.device] = torch.tensor(self.table, device=values.device)
        return functional.embedding(self._on_device[values.device], values)

    @cached_property
    def readers(self) -> tuple[Integers, SparseMap]:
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


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, matrix: SparseMap) -> Tensor:
        context.matrix = matrix
        return matrix.times(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.matrix.transposed(gradient), None


class _Filter(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weights: Tensor, taps: Taps) -> Tensor:
        context.save_for_backward(values, weights)
        context.taps = taps
        return _product(values, taps.table, weights)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (values, weights), taps = context.saved_tensors, context.taps
        by_weights = weight_gradient(values.detach().numpy(), taps.table, gradient.detach().numpy())
        by_values = None
        if context.needs_input_grad[0]:
            table, sums = taps.readers
            irregular = sums.times(gradient)
            extended = torch.cat([gradient, irregular]) if len(irregular) else gradient
            by_values = _product(extended, table, weights, transposed=True)
        return by_values, torch.from_numpy(by_weights), None


def _product(
    values: Tensor, table: Integers, weights: Tensor, *, transposed: bool = False
) -> Tensor:
    arrays = values.detach().numpy(), table, weights.detach().numpy()
    return torch.from_numpy(gathered_product(*arrays, transposed=transposed))
