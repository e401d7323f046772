"""Which elements touch, and how large each is."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import adjacency


@dataclass(frozen=True, eq=False)
class Domain:
    """``sizes`` are in mm^2 or mm^3. ``extent_power`` is TFCE's exponent E."""

    neighbours: sparse.csr_array
    sizes: Floats
    extent_power: float = 1.0

    @classmethod
    def of_mesh(cls, mesh: Mesh) -> Self:
        """Vertices that share an edge touch. Join meshes first, to correct over several."""
        return cls(adjacency(mesh), mesh.vertex_areas)

    @classmethod
    def of_voxels(cls, mask: Booleans, voxel_volume: float = 1.0) -> Self:
        """The voxels of a mask, in the order of ``values[mask]``. Those that share a face touch."""
        count = int(mask.sum())
        first, second = np.hstack([voxel_pairs(mask, axis) for axis in range(mask.ndim)])
        forward = sparse.csr_array((np.ones(len(first), bool), (first, second)), (count, count))
        return cls(forward + forward.T, np.full(count, float(voxel_volume)), 0.5)

    def part(self, selected: Booleans) -> "Domain":
        """Only the selected elements, with the links among them."""
        neighbours = self.neighbours[selected][:, selected]
        return Domain(neighbours, self.sizes[selected], self.extent_power)

    @cached_property
    def lists(self) -> tuple[Integers, Integers, Floats]:
        """For kernels: where each element's neighbours start, the neighbours, and the sizes."""
        graph = self.neighbours
        starts, others = (
            np.asarray(a, np.int32).view(np.uint32) for a in (graph.indptr, graph.indices)
        )
        return starts, others, np.asarray(self.sizes, np.float64)


def voxel_pairs(mask: Booleans, axis: int) -> Integers:
    """The numbers (2, pairs) of a mask's voxels that follow each other along an axis."""
    numbers = np.moveaxis(np.where(mask, np.cumsum(mask).reshape(mask.shape) - 1, -1), axis, 0)
    both = (numbers[:-1] >= 0) & (numbers[1:] >= 0)
    return np.array([numbers[:-1][both], numbers[1:][both]])
