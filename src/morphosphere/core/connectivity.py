"""What triangles alone decide. A hemisphere's surfaces and spheres all share theirs.

Half-edge ``3 * f + k`` runs from corner k of face f to corner k + 1. Every command that reads a
surface comes through here, so it uses kernels: SciPy's graphs take longer to import than to use.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

import numpy as np

from morphosphere.core.arrays import Booleans, Integers
from morphosphere.core.kernels import kernel
from morphosphere.core.mesh import Mesh


def halfedge_ends(faces: Integers) -> tuple[Integers, Integers]:
    """The tail and head vertex of every half-edge."""
    heads = np.empty(faces.shape, faces.dtype)
    for corner in range(3):
        heads[:, corner] = faces[:, (corner + 1) % 3]
    return faces.ravel(), heads.ravel()


class Links(NamedTuple):
    """Vertex v leads to ``ends[starts[v] : starts[v + 1]]``, as in a sparse matrix's rows."""

    starts: Integers
    ends: Integers

    def followed_by(self, other: "Links") -> "Links":
        """Where one of these links and then one of the others lead, with each end once."""
        starts, room = np.zeros(len(self.starts), np.int64), 4 * len(self.ends)
        while True:
            ends, seen = np.empty(room, np.int32), np.full(len(starts), -1, np.int32)
            _follow(self, other, seen, starts, ends)
            if starts[-1] <= room:
                return Links(starts, ends[: starts[-1]])
            room = int(starts[-1])


class Connectivity:
    """``links`` are the half-edges, in rising order of tail and head.

    ``opposite`` is None unless every edge has one half-edge in each direction.
    """

    def __init__(self, faces: Integers, size: int) -> None:
        tails, heads = halfedge_ends(faces)
        by_head, _ = _sorted_by(heads, np.arange(len(heads), dtype=np.int32), size)
        forward, starts = _sorted_by(tails, by_head, size)
        self.links, opposite = Links(starts, heads.take(forward)), np.empty_like(forward)
        is_paired = _pair(self.links, forward, starts.copy(), opposite)
        self.opposite: Integers | None = opposite if is_paired else None
        self._leaving = forward.take(starts[:-1], mode="clip")

    @cached_property
    def is_sphere(self) -> bool:
        """Whether it is one piece of genus 0, wound one way, with one fan around each vertex."""
        size = len(self.links.starts) - 1
        if self.opposite is None or size - len(self.opposite) // 6 != 2:
            return False
        reached = _count_reached(*self.links, np.zeros(size, bool), np.zeros(size, np.int32))
        return reached == size and _count_in_fans(self._leaving, self.opposite) == len(
            self.opposite
        )


_of_mesh: WeakKeyDictionary[Mesh, ref[Connectivity]] = WeakKeyDictionary()


def connectivity_of(mesh: Mesh) -> Connectivity:
    """It is kept for the last few sets of triangles, so do not change its arrays."""
    # Looking up the triangles themselves takes a millisecond, and each step asks several times.
    if not (found := (known := _of_mesh.get(mesh)) and known()):
        _of_mesh[mesh] = ref(found := _connectivity(mesh.faces.tobytes(), mesh.n_vertices))
    return found


@lru_cache(maxsize=6)
def _connectivity(triangles: bytes, size: int) -> Connectivity:
    return Connectivity(np.frombuffer(triangles, np.int32).reshape(-1, 3).copy(), size)


def _sorted_by(keys: Integers, items: Integers, size: int) -> tuple[Integers, Integers]:
    """The items in the stable order of their keys, and where each key starts."""
    order, starts = np.empty_like(items), np.zeros(size + 2, np.int64)
    _counting_sort(keys, items, starts, order)
    return order, starts[:-1]


@kernel
def _counting_sort(keys: Integers, items: Integers, starts: Integers, order: Integers) -> None:
    for index in range(len(keys)):
        starts[keys[index] + 2] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for index in range(len(items)):
        slot = keys[items[index]] + 1
        order[starts[slot]] = items[index]
        starts[slot] += 1


@kernel
def _pair(links: Links, halfedges: Integers, waiting: Integers, opposite: Integers) -> bool:
    """In a closed mesh, links arrive at a vertex in the order in which their reverses leave it."""
    starts, ends = links
    for tail in range(len(starts) - 1):
        for link in range(starts[tail], starts[tail + 1]):
            head = ends[link]
            reverse = waiting[head]
            is_repeated = head == tail or (link > starts[tail] and head == ends[link - 1])
            if is_repeated or reverse == starts[head + 1] or ends[reverse] != tail:
                return False
            opposite[halfedges[link]], waiting[head] = halfedges[reverse], reverse + 1
    return True


@kernel
def _count_reached(starts: Integers, ends: Integers, seen: Booleans, queue: Integers) -> int:
    """From vertex 0, with which the queue begins."""
    seen[0], done, count = True, 0, 1
    while done < count:
        for link in range(starts[queue[done]], starts[queue[done] + 1]):
            if not seen[ends[link]]:
                seen[ends[link]], queue[count] = True, ends[link]
                count += 1
        done += 1
    return count


@kernel
def _count_in_fans(leaving: Integers, opposite: Integers) -> int:
    """The half-edges met in going once around the tail of each that is given."""
    count = 0
    for vertex in range(len(leaving)):
        edge = np.int64(leaving[vertex])
        while True:
            back, count = np.int64(opposite[edge]), count + 1
            edge = back - 2 if back % 3 == 2 else back + 1
            if edge == leaving[vertex]:
                break
    return count


@kernel
def _follow(first: Links, second: Links, seen: Integers, starts: Integers, ends: Integers) -> None:
    """Ends for which there is no room are only counted."""
    count = 0
    for vertex in range(len(starts) - 1):
        for link in range(first.starts[vertex], first.starts[vertex + 1]):
            middle = first.ends[link]
            for onward in range(second.starts[middle], second.starts[middle + 1]):
                end = second.ends[onward]
                if count < len(ends):
                    ends[count] = end
                count += seen[end] != vertex
                seen[end] = vertex
        starts[vertex + 1] = count
