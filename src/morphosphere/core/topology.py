"""Connectivity of a mesh, and the checks that it is a closed surface.

Half-edge ``3 * f + k`` runs from corner k of face f to corner k + 1.
"""

import numpy as np
import scipy  # Its parts load when they are first used.

from morphosphere.core.arrays import Booleans, Integers
from morphosphere.core.connectivity import Links, connectivity_of
from morphosphere.core.connectivity import halfedge_ends as halfedge_ends
from morphosphere.core.errors import InputError
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh


def opposite_halfedges(mesh: Mesh) -> Integers:
    """The other half-edge on each edge; -1 unless exactly two faces share the edge."""
    known = connectivity_of(mesh).opposite
    return _pair_halfedges(mesh)[0] if known is None else known.copy()


def neighbours(mesh: Mesh) -> Links:
    """The vertices that share an edge with each, in rising order. Do not change the arrays."""
    if (known := connectivity_of(mesh)).opposite is not None:
        return known.links
    return both_ways(*halfedge_ends(mesh.faces), mesh.n_vertices)


def both_ways(tails: Integers, heads: Integers, size: int) -> Links:
    """The links between these pairs of nodes, once in each direction."""
    forward = _graph(tails, heads, size)
    both = forward + forward.T
    return Links(both.indptr.astype(np.int64), both.indices.astype(np.int32))


def adjacency(mesh: Mesh) -> "scipy.sparse.csr_array":
    """The symmetric boolean matrix of vertices that share an edge."""
    starts, ends = neighbours(mesh)
    entries = np.ones(len(ends), bool), ends.copy(), starts.astype(np.int32)
    return scipy.sparse.csr_array(entries, shape=(mesh.n_vertices, mesh.n_vertices))


def patches(mesh: Mesh, selected: Booleans) -> Integers:
    """Number the connected patches of selected vertices from 0, largest first; -1 elsewhere."""
    tails, heads = halfedge_ends(mesh.faces)
    inside = selected[tails] & selected[heads]
    pieces = _pieces(tails[inside], heads[inside], mesh.n_vertices)[1][selected]
    ranks = np.argsort(np.argsort(-np.bincount(pieces), kind="stable"))
    numbers = np.full(mesh.n_vertices, -1)
    numbers[selected] = ranks[pieces]
    return numbers


def parts_within(mesh: Mesh, groups: Integers) -> Integers:
    """Number from 0 the connected parts of each group of vertices."""
    tails, heads = halfedge_ends(mesh.faces)
    inside = groups[tails] == groups[heads]
    return _pieces(tails[inside], heads[inside], mesh.n_vertices)[1]


def closed_surface(mesh: Mesh, *, allow_handles: bool = False) -> Mesh:
    """Check that a mesh is one closed manifold of genus 0, and wind its faces outward.

    Vertices keep their order. Only connectivity is checked, so slivers and coincident vertices
    pass. Raises InputError with the count and a location of each kind of defect.
    """
    if connectivity_of(mesh).is_sphere:
        return mesh.wound_outward()
    opposite, faces_on_edge = _pair_halfedges(mesh)
    _refuse(_edge_defects(mesh, faces_on_edge) + _piece_defects(mesh))
    wound = _wind_consistently(mesh, opposite)
    if wound is not mesh:
        opposite = opposite_halfedges(wound)
    _refuse(_pinches(wound, opposite))
    handles = (2 - mesh.n_vertices + len(mesh.faces) // 2) // 2
    if handles and not allow_handles:
        place = _place(wound, _vertex_on_handle(wound, opposite))
        _refuse([f"{_count(handles, 'handle')} (genus {handles}), one near {place}"])
    return wound.wound_outward()


def require_same_faces(first: Mesh, second: Mesh, first_name: str, second_name: str) -> None:
    """Check that two meshes number their vertices alike, whatever their winding or face order."""
    if first.n_vertices != second.n_vertices:
        raise InputError(
            f"{first_name} has {first.n_vertices} vertices but {second_name} has "
            f"{second.n_vertices}. Give two files of the same hemisphere and reconstruction."
        )
    if not np.array_equal(first.faces, second.faces) and (
        (adjacency(first) != adjacency(second)).nnz
    ):
        raise InputError(
            f"{first_name} and {second_name} both have {first.n_vertices} vertices but their "
            "triangles differ, so the vertices are not in the same order."
        )


def _graph(tails: Integers, heads: Integers, size: int) -> "scipy.sparse.csr_array":
    return scipy.sparse.csr_array((np.ones(len(tails), bool), (tails, heads)), shape=(size, size))


def _pieces(tails: Integers, heads: Integers, size: int) -> tuple[int, Integers]:
    """They are numbered in the order of their first nodes."""
    labels = np.arange(size)
    return _number_pieces(np.array(tails, np.int32), np.array(heads, np.int32), labels), labels


@kernel
def _number_pieces(tails: Integers, heads: Integers, labels: Integers) -> int:
    """Until the last loop, a node's label is a node of its piece that is no later than itself."""
    for link in range(len(tails)):
        one, other = _first_node(labels, tails[link]), _first_node(labels, heads[link])
        labels[max(one, other)] = min(one, other)
    count = 0
    for node in range(len(labels)):
        is_first = labels[node] == node
        labels[node] = count if is_first else labels[labels[node]]
        count += is_first
    return count


@inlined
def _first_node(labels: Integers, node: int) -> int:
    while labels[node] != node:
        labels[node] = node = labels[labels[node]]
    return node


def _pair_halfedges(mesh: Mesh) -> tuple[Integers, Integers]:
    tails, heads = halfedge_ends(mesh.faces)
    keys = np.minimum(tails, heads).astype(np.int64) * mesh.n_vertices + np.maximum(tails, heads)
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    counts = np.diff(starts, append=len(keys))
    shared = starts[counts == 2]
    opposite = np.full(len(keys), -1, np.int32)
    opposite[order[shared]], opposite[order[shared + 1]] = order[shared + 1], order[shared]
    faces_on_edge = np.empty(len(keys), np.int32)
    faces_on_edge[order] = np.repeat(counts, counts)
    return opposite, faces_on_edge


def _edge_defects(mesh: Mesh, faces_on_edge: Integers) -> list[str]:
    tails, heads = halfedge_ends(mesh.faces)
    defects = []
    if (repeated := tails == heads).any():
        count = _count(len(np.unique(np.flatnonzero(repeated) // 3)), "face")
        defects.append(f"{count} with a repeated vertex, one at {_place(mesh, tails[repeated][0])}")
    if (rim := (faces_on_edge == 1) & ~repeated).any():
        holes = len(np.unique(_pieces(tails[rim], heads[rim], mesh.n_vertices)[1][tails[rim]]))
        defects.append(
            f"{_count(holes, 'hole')} with {_count(int(rim.sum()), 'boundary edge')}, "
            f"one at {_place(mesh, tails[rim][0])}"
        )
    if (crowded := faces_on_edge > 2).any():
        count = _count(round((1 / faces_on_edge[crowded]).sum()), "non-manifold edge")
        defects.append(f"{count}, one at {_place(mesh, tails[crowded][0])}")
    return defects


def _piece_defects(mesh: Mesh) -> list[str]:
    count, labels = _pieces(*halfedge_ends(mesh.faces), mesh.n_vertices)
    if count == 1:
        return []
    sizes = np.bincount(labels)
    place = _place(mesh, int(np.argmax(labels == sizes.argmin())))
    size = "a vertex in no face" if sizes.min() == 1 else f"of {sizes.min()} vertices"
    return [f"{count} separate pieces, the smallest ({size}) at {place}"]


def _wind_consistently(mesh: Mesh, opposite: Integers) -> Mesh:
    tails = mesh.faces.ravel()
    disagree = tails == tails[opposite]
    if not disagree.any():
        return mesh
    # Each face appears as itself (2f) and reversed (2f + 1); an orientable mesh splits in two.
    here, there = 2 * (np.arange(len(tails)) // 3), 2 * (opposite // 3) + disagree
    sides = _pieces(np.r_[here, here ^ 1], np.r_[there, there ^ 1], 2 * len(mesh.faces))[1]
    if sides[0] == sides[1]:
        _refuse([f"no inside and outside, as seen at {_place(mesh, tails[disagree][0])}"])
    reverse = sides[::2] != sides[0]
    return Mesh(mesh.vertices, np.where(reverse[:, None], mesh.faces[:, ::-1], mesh.faces))


def _fans(opposite: Integers) -> tuple[int, Integers]:
    """The number of fans of faces around a vertex, and that of each half-edge."""
    following = halfedge_ends(np.arange(len(opposite), dtype=np.int32).reshape(-1, 3))[1]
    next_around_tail = following[opposite]
    # Each fan is a cycle, so its edges need not be followed backwards.
    steps = np.ones(len(opposite)), next_around_tail, np.arange(len(opposite) + 1, dtype=np.int32)
    count, fans = scipy.sparse.csgraph.connected_components(
        scipy.sparse.csr_array(steps), connection="strong"
    )
    return count, fans


def _pinches(mesh: Mesh, opposite: Integers) -> list[str]:
    count, fans = _fans(opposite)
    if count == mesh.n_vertices:
        return []
    fan_vertices = mesh.faces.ravel()[np.unique(fans, return_index=True)[1]]
    pinched = np.flatnonzero(np.bincount(fan_vertices) > 1)
    return [f"{_count(len(pinched), 'non-manifold pinch')}, one at {_place(mesh, pinched[0])}"]


def _vertex_on_handle(mesh: Mesh, opposite: Integers) -> int:
    """Halve a ball of faces until it is the smallest one around a vertex that holds a handle."""
    links = adjacency(mesh)
    vertex = 0
    for _ in range(3):
        order = scipy.sparse.csgraph.breadth_first_order(links, vertex, return_predecessors=False)
        joins_at = np.argsort(order)[mesh.faces].max(axis=1)
        low, high = 0, mesh.n_vertices - 1
        while high - low > 1:
            middle = (low + high) // 2
            if _has_handle(opposite, joins_at <= middle):
                high = middle
            else:
                low = middle
        vertex = int(order[high])
    return vertex


def _has_handle(opposite: Integers, chosen: Booleans) -> bool:
    """Whether the chosen faces, as a ribbon graph joined across shared edges, have genus > 0."""
    halfedges = np.flatnonzero(np.repeat(chosen, 3))
    joined = chosen[opposite[halfedges] // 3]
    across = np.where(joined, opposite[halfedges], halfedges)
    following = across - across % 3 + (across + 1) % 3
    rims = _pieces(halfedges, following, len(opposite))[0] - 3 * int((~chosen).sum())
    pieces = _pieces(halfedges // 3, across // 3, len(chosen))[0] - int((~chosen).sum())
    return bool(chosen.sum() - joined.sum() // 2 + rims < 2 * pieces)


def _count(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("ch") else "s"
    return f"{number} {noun}{plural if number != 1 else ''}"


def _place(mesh: Mesh, vertex: int) -> str:
    x, y, z = mesh.vertices[vertex]
    return f"vertex {vertex} ({x:.1f}, {y:.1f}, {z:.1f} mm)"


def _refuse(defects: list[str]) -> None:
    if defects:
        raise InputError(
            f"the surface is not one closed sheet: it has {'; '.join(defects)}. "
            "Repair its topology first."
        )
