"""The passes over all of a mesh's triangles that every check and measure begins with."""

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.vectors import Vector, cross, dot, length, minus, row, set_row, times


@inlined
def _area_vector(vertices: Floats, faces: Integers, face: int) -> Vector:
    first = row(vertices, faces[face, 0])
    u = minus(row(vertices, faces[face, 1]), first)
    v = minus(row(vertices, faces[face, 2]), first)
    # With fused multiplication, a vector's product with itself is not quite zero.
    is_collapsed = u[0] == v[0] and u[1] == v[1] and u[2] == v[2]
    return times(0.0 if is_collapsed else 0.5, cross(u, v))


@kernel
def fill_area_vectors(vertices: Floats, faces: Integers, vectors: Floats) -> None:
    """Each face's normal times its area."""
    for face in range(len(faces)):
        set_row(vectors, face, _area_vector(vertices, faces, face))


@kernel
def fill_areas_and_cones(
    vertices: Floats, faces: Integers, apex: Floats, areas: Floats, cones: Floats
) -> None:
    """Each face's area, and the signed volume between it and a point (1, 3)."""
    for face in range(len(faces)):
        vector = _area_vector(vertices, faces, face)
        offset = minus(row(vertices, faces[face, 0]), row(apex, 0))
        areas[face], cones[face] = length(vector), dot(offset, vector) / 3


@kernel
def add_to_corners(faces: Integers, per_face: Floats, sums: Floats) -> None:
    """Add each face's row to those of its three vertices."""
    for face in range(len(faces)):
        for corner in range(3):
            for column in range(per_face.shape[1]):
                sums[faces[face, corner], column] += per_face[face, column]


@kernel
def fill_edge_lengths(vertices: Floats, faces: Integers, lengths: Floats) -> None:
    """Each face's three, from a corner to the next."""
    for face in range(len(faces)):
        for corner in range(3):
            tail, head = faces[face, corner], faces[face, (corner + 1) % 3]
            lengths[face, corner] = length(minus(row(vertices, head), row(vertices, tail)))
