"""The triangle mesh."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers, length_of, unit
from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_VERTICES
from morphosphere.core.triangles import (
    add_to_corners,
    fill_area_vectors,
    fill_areas_and_cones,
    fill_edge_lengths,
)


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices (n, 3) in mm, and faces (m, 3) wound counter-clockwise seen from outside."""

    vertices: Floats
    faces: Integers

    def __post_init__(self) -> None:
        vertices, faces = np.asarray(self.vertices), np.asarray(self.faces)
        for name, array in (("vertices", vertices), ("faces", faces)):
            if array.ndim != 2 or array.shape[1] != 3 or len(array) == 0:
                raise InputError(f"{name} must have shape (n, 3), not {array.shape}.")
        if len(vertices) > MAX_VERTICES:
            raise InputError(
                f"the mesh has {len(vertices):,} vertices; the limit is {MAX_VERTICES:,}."
            )
        if faces.dtype.kind not in "iu":
            raise InputError(f"faces must hold vertex numbers, not {faces.dtype} values.")
        if faces.min() < 0 or faces.max() >= len(vertices):
            raise InputError(
                f"faces name vertices {faces.min()} to {faces.max()}, but the mesh has "
                f"vertices 0 to {len(vertices) - 1}."
            )
        if not np.isfinite(vertices).all():
            broken = np.flatnonzero(~np.isfinite(vertices).all(axis=1))
            raise InputError(
                f"NaN or infinite coordinates at {len(broken)} of {len(vertices)} vertices, "
                f"first at vertex {broken[0]}. Rebuild the surface."
            )
        # One memory layout, so that each kernel compiles once.
        object.__setattr__(self, "vertices", np.require(vertices, np.float64, ["C", "W", "E"]))
        object.__setattr__(self, "faces", np.require(faces, np.int32, ["C", "W", "E"]))

    @property
    def n_vertices(self) -> int:
        """All of them, whether or not a face uses them."""
        return len(self.vertices)

    @cached_property
    def length(self) -> float:
        """The longest side of the box around it."""
        return length_of(self.vertices)

    def with_vertices(self, vertices: Floats) -> "Mesh":
        """The same faces on other positions."""
        return Mesh(vertices, self.faces)

    def flipped(self) -> "Mesh":
        """The same surface, wound the other way."""
        return Mesh(self.vertices, self.faces[:, ::-1])

    def wound_outward(self) -> "Mesh":
        """For a closed, consistently wound mesh: flipped if it encloses a negative volume."""
        return self if self.volume >= 0 else self.flipped()

    def corners(self) -> tuple[Floats, Floats, Floats]:
        """Positions (m, 3) of every face's first, second and third vertex."""
        first, second, third = (self.vertices.take(column, axis=0) for column in self.faces.T)
        return first, second, third

    def edge_lengths(self) -> Floats:
        """Each face's three (m, 3), from a corner to the next."""
        fill_edge_lengths(self.vertices, self.faces, lengths := np.empty(self.faces.shape))
        return lengths

    @cached_property
    def area_vectors(self) -> Floats:
        """Each face's normal times its area, (m, 3)."""
        fill_area_vectors(self.vertices, self.faces, vectors := np.empty(self.faces.shape))
        return vectors

    @property
    def face_areas(self) -> Floats:
        """One for each face, in the square of the vertices' unit."""
        return self._areas_and_volume[0]

    @cached_property
    def vertex_areas(self) -> Floats:
        """A third of each adjoining face's area. They sum to the area of the surface."""
        return self._sum_over_faces(self.face_areas.reshape(-1, 1) / 3).ravel()

    @cached_property
    def vertex_normals(self) -> Floats:
        """Area-weighted unit normals, (n, 3)."""
        return unit(self._sum_over_faces(self.area_vectors))

    @property
    def volume(self) -> float:
        """The enclosed volume; negative if the faces wind inward."""
        return self._areas_and_volume[1]

    def cone_volumes(self, apex: Floats) -> Floats:
        """The volume (m,) between each face and a point; negative where the face looks at it."""
        return self._areas_and_cones(apex)[1]

    @cached_property
    def _areas_and_volume(self) -> tuple[Floats, float]:
        areas, cones = self._areas_and_cones(self.vertices[0])
        return areas, float(cones.sum())

    def _areas_and_cones(self, apex: Floats) -> tuple[Floats, Floats]:
        """One pass gives both, since fetching the corners is most of the work."""
        areas, cones = np.empty(len(self.faces)), np.empty(len(self.faces))
        fill_areas_and_cones(self.vertices, self.faces, np.array([apex], float), areas, cones)
        return areas, cones

    def _sum_over_faces(self, per_face: Floats) -> Floats:
        add_to_corners(self.faces, per_face, sums := np.zeros((self.n_vertices, per_face.shape[1])))
        return sums


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """Several meshes as one, with their vertices one after the other."""
    offsets = np.cumsum([0, *(mesh.n_vertices for mesh in meshes)])
    faces = [mesh.faces + offset for mesh, offset in zip(meshes, offsets, strict=False)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(faces))


def part_of(mesh: Mesh, selected: Booleans) -> Mesh:
    """The selected vertices, and the faces among them."""
    faces = mesh.faces[selected[mesh.faces].all(axis=1)]
    return Mesh(mesh.vertices[selected], (np.cumsum(selected) - 1)[faces])
