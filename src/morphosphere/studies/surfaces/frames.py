"""Settle in which frame a surface is stored, by the subject's volume."""

from itertools import product
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from morphosphere.core.arrays import row_norm
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.core.volume import Volume
from morphosphere.io import gifti
from morphosphere.io.freesurfer import tkr_to_scanner
from morphosphere.io.images import read_image
from morphosphere.io.slicer import to_ras
from morphosphere.io.surfaces import read_surface
from morphosphere.surface.placement import best_placed

_SAME_PLACE_MM = 0.5


def placed_on(volume: Path, surface: Path, like: Mesh | None = None) -> Mesh:
    """The surface, in whichever of its possible frames it fits the volume, or lies on ``like``.

    If it fits in none, it stays where its file puts it, unless the file allows two places.
    """
    declared, image = read_surface(surface), read_image(volume)
    own = gifti.possible_positions(surface)[1:] if gifti.is_gifti(surface) else []
    own = [mesh for mesh in own if _distance(mesh, declared) > _SAME_PLACE_MM]
    positions = [declared, *own, *_undeclared(declared, image)]
    if like is not None:
        if like.n_vertices != declared.n_vertices:
            return declared
        return _wound(min(positions, key=lambda mesh: _distance(mesh, like)), declared)
    found = best_placed(positions, image)
    if found is None and own:
        apart = _distance(own[0], declared)
        raise InputError(
            f"{surface} may be stored in either of two frames, {apart:.1f} mm apart, and fits "
            f"{volume} in neither. Check that both are of the same scan."
        )
    return _wound(found or declared, declared)


def _undeclared(mesh: Mesh, image: Volume) -> list[Mesh]:
    """Where the surface lies if it is in LPS, or in FreeSurfer's frame about the image's centre."""
    points, middle = mesh.vertices, np.array(image.grid) / 2
    positions = [to_ras(points, "LPS")]
    positions.append(tkr_to_scanner(points, image.axes, apply_affine(image.affine, middle)))
    # Reversing an axis of the image, as fMRIPrep may, moves its middle index by one.
    positions += [
        points + apply_affine(image.affine, middle - step) for step in product((0, 1), repeat=3)
    ]
    return [mesh.with_vertices(vertices) for vertices in positions]


def _distance(first: Mesh, second: Mesh) -> float:
    return float(np.sqrt(np.mean(row_norm(first.vertices - second.vertices) ** 2)))


def _wound(placed: Mesh, checked: Mesh) -> Mesh:
    return checked.with_vertices(placed.vertices).wound_outward()
