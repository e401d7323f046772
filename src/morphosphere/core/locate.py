"""Find the triangle of a spherical mesh that each direction passes through."""

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Floats, Integers, unit
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.threads import in_blocks
from morphosphere.core.topology import opposite_halfedges
from morphosphere.core.vectors import Vector, cross, direction, dot, minus, row, times

_ON_EDGE = 1e-12
# A cell is then about a tenth of a face.
_THOROUGH = 6


class SphereLocator:
    """Point location on a closed, outward-wound mesh centred on the origin.

    A few folded triangles, as FreeSurfer leaves, do no harm. A ``thorough`` locator takes longer to
    make, and then finds most faces at the first try.
    """

    def __init__(self, sphere: Mesh, *, thorough: bool = False) -> None:
        self._vertices = unit(sphere.vertices)
        self._faces = sphere.faces
        self._opposite = opposite_halfedges(sphere)
        self._side = max(1, int(np.sqrt(sphere.n_vertices / 12)))
        self._starts = _start_faces(self._vertices, self._faces, self._side)
        if thorough:
            mesh = (self._vertices, self._faces, self._opposite)
            side = _THOROUGH * self._side
            self._starts, self._side = _central_faces(*mesh, self._starts, self._side, side), side

    def locate(self, directions: Floats) -> tuple[Integers, Floats]:
        """The corner vertices (n, 3) around each direction, and their barycentric weights."""
        points = np.ascontiguousarray(unit(np.asarray(directions, np.float64)))
        corners = np.empty((len(points), 3), np.int32)
        weights = np.empty((len(points), 3))
        mesh = (self._vertices, self._faces, self._opposite)
        in_blocks(_locate, len(points), *mesh, self._starts, self._side, points, corners, weights)
        return corners, weights

    def interpolation(self, directions: Floats) -> sparse.csr_array:
        """The matrix that takes values at the vertices to values at the directions."""
        corners, weights = self.locate(directions)
        matrix = sparse.csr_array(
            (weights.ravel(), corners.ravel(), 3 * np.arange(len(corners) + 1)),
            shape=(len(corners), len(self._vertices)),
        )
        matrix.eliminate_zeros()
        return matrix


@inlined
def _cell(point: Vector, side: int) -> int:
    """The cell that a direction falls in, on a cube with side x side cells on each face."""
    x, y, z = point
    if abs(x) >= abs(y) and abs(x) >= abs(z):
        panel, depth, u, v = 0, x, y, z
    elif abs(y) >= abs(z):
        panel, depth, u, v = 2, y, z, x
    else:
        panel, depth, u, v = 4, z, x, y
    across = min(max(int((u / depth + 1) * side / 2), 0), side - 1)
    along = min(max(int((v / depth + 1) * side / 2), 0), side - 1)
    return ((panel + (depth < 0)) * side + across) * side + along


@kernel
def _start_faces(vertices: Floats, faces: Integers, side: int) -> Integers:
    """A face in or near each cell."""
    starts = np.zeros(6 * side * side, np.int32)
    for face in range(len(faces)):
        starts[_cell(row(vertices, faces[face, 0]), side)] = face
    for cell in range(1, len(starts)):
        if starts[cell] == 0:
            starts[cell] = starts[cell - 1]
    return starts


@inlined
def _corner_volumes(vertices: Floats, faces: Integers, face: int, point: Vector) -> Vector:
    """Unnormalised barycentric weights; one is negative if the point is past the far edge."""
    a = minus(row(vertices, faces[face, 0]), point)
    b = minus(row(vertices, faces[face, 1]), point)
    c = minus(row(vertices, faces[face, 2]), point)
    return dot(point, cross(b, c)), dot(point, cross(c, a)), dot(point, cross(a, b))


@inlined
def _least_weight(volumes: Vector) -> float:
    total = volumes[0] + volumes[1] + volumes[2]
    return min(volumes[0], volumes[1], volumes[2]) / total if total > 0 else -np.inf


@inlined
def _walk(vertices: Floats, faces: Integers, opposite: Integers, face: int, point: Vector) -> int:
    """Step towards the point, leaving by a pseudo-random edge so as not to circle; -1 if lost."""
    state = 1
    for _ in range(len(faces) // 8 + 100):
        volumes = _corner_volumes(vertices, faces, face, point)
        if _least_weight(volumes) >= -_ON_EDGE:
            return face
        state = state * 48271 % 2147483647
        corner = state % 3
        for _ in range(3):
            if volumes[corner] < 0:
                break
            corner = (corner + 1) % 3
        face = opposite[3 * face + (corner + 1) % 3] // 3
    return -1


@kernel
def _central_faces(
    vertices: Floats, faces: Integers, opposite: Integers, starts: Integers, side: int, finer: int
) -> Integers:
    """The face at the centre of each cell of a ``finer`` cube."""
    found = np.empty(6 * finer * finer, np.int32)
    for cell in range(len(found)):
        panel = cell // finer**2
        u, v = (2 * (cell // finer % finer) + 1) / finer - 1, (2 * (cell % finer) + 1) / finer - 1
        centre = (1.0, u, v) if panel < 2 else (v, 1.0, u) if panel < 4 else (u, v, 1.0)
        point = direction(times(1.0 - 2 * (panel % 2), centre))
        found[cell] = max(
            _walk(vertices, faces, opposite, int(starts[_cell(point, side)]), point), 0
        )
    return found


@inlined
def _best_face(vertices: Floats, faces: Integers, point: Vector) -> int:
    best, best_weight = 0, -np.inf
    for face in range(len(faces)):
        weight = _least_weight(_corner_volumes(vertices, faces, face, point))
        if weight > best_weight:
            best, best_weight = face, weight
    return best


@kernel
def _locate(
    start: int,
    stop: int,
    vertices: Floats,
    faces: Integers,
    opposite: Integers,
    starts: Integers,
    side: int,
    points: Floats,
    corners: Integers,
    weights: Floats,
) -> None:
    """Fill corners (n, 3) and weights (n, 3) for a block of unit points (n, 3)."""
    for index in range(start, stop):
        point = row(points, index)
        face = _walk(vertices, faces, opposite, int(starts[_cell(point, side)]), point)
        if face < 0:
            face = _best_face(vertices, faces, point)
        volumes = _corner_volumes(vertices, faces, face, point)
        negligible = 1e-9 * (volumes[0] + volumes[1] + volumes[2])
        total = 0.0
        for corner in range(3):
            corners[index, corner] = faces[face, corner]
            weights[index, corner] = volumes[corner] if volumes[corner] > negligible else 0.0
            total += weights[index, corner]
        for corner in range(3):
            weights[index, corner] /= total
