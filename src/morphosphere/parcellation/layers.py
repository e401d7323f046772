"""Layers on one icosphere's values (vertices, channels). ``level`` is always the finer one's."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from morphosphere.parcellation import rings
from morphosphere.parcellation.operators import Overlaps, Rings, SparseMap, Taps, require_rows
from morphosphere.parcellation.rings import TAPS, vertex_count


@cache
def _ring(level: int) -> Rings:
    return Rings(level)


@cache
def _itself(level: int) -> Taps:
    return Taps(np.arange(vertex_count(level))[:, None])


@cache
def _overlaps(level: int) -> Overlaps:
    return Overlaps(rings.coarse_rings(level), vertex_count(level))


@cache
def _patches(level: int) -> SparseMap:
    return SparseMap(rings.patch_sampling(level))


class Filter(nn.Module):
    """Weights (taps, inputs, outputs) and a bias, drawn as those of a linear layer are."""

    taps = TAPS

    def __init__(self, level: int, inputs: int, outputs: int, *, bias: bool = True) -> None:
        super().__init__()
        self.level, bound = level, 1 / math.sqrt(self.taps * inputs)
        self.weight = nn.Parameter(torch.empty(self.taps, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, values: Tensor) -> Tensor:
        """From (vertices, inputs) to (vertices, outputs), with the bias if there is one."""
        filtered = self._filtered(values)
        return filtered if self.bias is None else filtered + self.bias

    def _filtered(self, values: Tensor) -> Tensor:
        raise NotImplementedError

    def _weighted(self, samples: Tensor) -> Tensor:
        """Apply the weights to samples (vertices x taps, inputs)."""
        rows = samples.reshape(vertex_count(self.level), -1)
        return _itself(self.level)(rows, self.weight.flatten(0, 1)[None])


class VertexLinear(Filter):
    """The same linear map at every vertex."""

    taps = 1

    def _filtered(self, values: Tensor) -> Tensor:
        return _itself(self.level)(values, self.weight)


class RingConvolution(Filter):
    """The 1-ring (DiNe) filter: ``out[v] = sum over t of x[ring[v, t]] @ weight[t]``."""

    def _filtered(self, values: Tensor) -> Tensor:
        return _ring(self.level)(values, self.weight)


class PatchConvolution(Filter):
    """The rectangular-patch (RePa) filter: 3 x 3 interpolated samples of the tangent plane."""

    taps = 9

    def _filtered(self, values: Tensor) -> Tensor:
        return self._weighted(_patches(self.level)(values))


class DeformableConvolution(Filter):
    """A 1-ring filter whose taps move east and north, by offsets that another one predicts.

    Offsets are in edges and start at zero. Values between vertices are barycentric.
    """

    def __init__(self, level: int, inputs: int, outputs: int, *, bias: bool = True) -> None:
        super().__init__(level, inputs, outputs, bias=bias)
        self.offsets = RingConvolution(level, inputs, 2 * TAPS)
        nn.init.zeros_(self.offsets.weight)

    def _filtered(self, values: Tensor) -> Tensor:
        offsets = self.offsets(values).reshape(-1, TAPS, 2)
        vertices = values.new_tensor(rings.points(self.level))
        steps = values.new_tensor(rings.spacing(self.level) * rings.compass(self.level))
        moved = (_ring(self.level).gathered(vertices) + offsets @ steps).reshape(-1, 3)
        found, _ = rings.locator(self.level).locate(moved.detach().cpu().numpy())
        corners = torch.from_numpy(found).to(values.device, torch.int64)
        triangles = functional.embedding(corners, vertices)
        edges = triangles.roll(1, 1) - (following := triangles.roll(-1, 1))
        volumes = (torch.linalg.cross(following, edges) * moved[:, None]).sum(2)
        shares = volumes / volumes.sum(1, keepdim=True)
        samples = functional.embedding_bag(corners, values, mode="sum", per_sample_weights=shares)
        return self._weighted(samples)


class TransposedConvolution(Filter):
    """Each coarse vertex v adds ``x[v] @ weight[t]`` to the fine vertex ``ring[v, t]``."""

    def _filtered(self, values: Tensor) -> Tensor:
        return _overlaps(self.level)(values, self.weight)


class MeanPooling(nn.Module):
    """The mean over the seven places of each coarse vertex's ring."""

    def __init__(self, level: int) -> None:
        super().__init__()
        self._mean = SparseMap(rings.selection(rings.coarse_rings(level), vertex_count(level)))

    def forward(self, values: Tensor) -> Tensor:
        """The mean over each coarse vertex's ring."""
        return self._mean(values)


class MaxPooling(nn.Module):
    """The largest value in each coarse vertex's ring, and the fine vertex that holds it."""

    def __init__(self, level: int) -> None:
        super().__init__()
        self.level, self._rings = level, Taps(rings.coarse_rings(level))

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The largest value in each coarse vertex's ring, and the fine vertex that had it."""
        require_rows(values, vertex_count(self.level))
        places = self._rings.gathered(values.detach()).max(1).indices
        sources = torch.as_tensor(self._rings.table, device=values.device).gather(1, places)
        return values.gather(0, sources), sources


class InterpolatingUpsampling(nn.Module):
    """A new vertex takes the mean of the two ends of the edge that it splits."""

    def __init__(self, level: int) -> None:
        super().__init__()
        self._refinement = SparseMap(rings.refinement(level))

    def forward(self, values: Tensor) -> Tensor:
        """Old vertices keep their value, and new ones average their edge's ends."""
        return self._refinement(values)


class IndexUpsampling(nn.Module):
    """Values return to where max pooling found them, and add up if they meet. The rest is 0."""

    def __init__(self, level: int) -> None:
        super().__init__()
        self.level = level

    def forward(self, values: Tensor, sources: Tensor) -> Tensor:
        """Each value goes back to the vertex that ``MaxPooling`` took it from; the rest get 0."""
        require_rows(values, vertex_count(self.level - 1))
        empty = values.new_zeros(vertex_count(self.level), values.shape[1])
        return empty.scatter_add(0, sources, values)
