"""Correspondence over a group of shapes, and generalised Procrustes alignment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm
from morphosphere.core.processes import Mapper
from morphosphere.surface.procrustes import rotations_to_mean
from morphosphere.surface.shapes.matching import ShapeMatch, match
from morphosphere.surface.shapes.posing import steady_poses
from morphosphere.surface.shapes.rotation import reparametrised
from morphosphere.surface.shapes.series import mirrored, on_ellipsoid_axes, power_spectrum
from morphosphere.surface.shapes.sliding import slid

_ROUNDS = 3
_TIE = 1e-9
_OUTLIER_Z = 3.5
_LEAST_FOR_OUTLIERS = 6
_UNUSUAL_POSE_DEGREES = 60
_MIRROR_FITS_BETTER = 0.8
OUTLIER, TURNED, MIRRORED = "unlike the others", "unusual pose", "its mirror image fits better"


@dataclass(frozen=True, eq=False)
class AlignedShape:
    """One shape with the template's sphere: where it was scanned, and laid on the mean.

    ``distance`` is the root mean square distance to the mean in mm, ``degrees`` the rotation that
    took it there, and ``margin`` that of ``ShapeMatch``. ``flags`` are reasons to look at it.
    """

    in_place: Spharm
    aligned: Spharm
    distance: float
    degrees: float
    margin: float
    flags: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ShapeCohort:
    """The mean, in the members' mean place and pose, and the members in the order given."""

    mean: Spharm
    members: list[AlignedShape]


def align_shapes(
    shapes: Sequence[Spharm], *, size: Literal["keep", "remove"], mapper: Mapper = map
) -> ShapeCohort:
    """Give surfaces corresponding spheres, and lay them on their mean.

    Each is put on the axes of its first-order ellipsoid and matched to a template, which starts as
    the most typical member and is then the mean. A smooth slide of each sphere follows. With size
    "remove", all are scaled to the mean centroid size. The pose is that of least squares at first,
    and then of ``steady_poses``, which keeps a local change local.

    The result does not depend on the order of the shapes. ``mapper`` does the work on each, and
    may be ``core.processes.forked_map``, which uses all cores.
    """
    _check(shapes, size)
    order, bandwidth = _fixed_order(shapes), shapes[0].bandwidth
    members = list(mapper(on_ellipsoid_axes, [shapes[index] for index in order]))
    mean, matches, in_place = _match_all(members, size, mapper)
    in_place = list(mapper(partial(slid, template=mean), in_place))
    aligned, rotations = _steadied(*_procrustes(in_place, matches, size), bandwidth)
    mean = Spharm(aligned.mean(axis=0), bandwidth)
    results = [Spharm(coefficients, bandwidth) for coefficients in aligned]
    gaps = [np.linalg.norm(result.weighted - mean.weighted) for result in results]
    distances, degrees = np.array(gaps) / math.sqrt(4 * math.pi), np.degrees(rotations.magnitude())
    outliers, described = _outliers(distances), []
    are_mirrored = _are_mirrored(members, matches, mean, mapper)
    for k, found in enumerate(matches):
        checks = {
            OUTLIER: outliers[k],
            TURNED: degrees[k] > _UNUSUAL_POSE_DEGREES,
            MIRRORED: are_mirrored[k],
        }
        flags = tuple(text for text, holds in checks.items() if holds)
        described.append(
            AlignedShape(in_place[k], results[k], distances[k], degrees[k], found.margin, flags)
        )
    return ShapeCohort(mean, [described[rank] for rank in np.argsort(order)])


def mirror_images(shapes: Sequence[Spharm], mapper: Mapper = map) -> list[bool]:
    """Whether each shape's mirror image fits the group's mean better. No sphere is slid."""
    _check(shapes, "keep")
    order = _fixed_order(shapes)
    members = list(mapper(on_ellipsoid_axes, [shapes[index] for index in order]))
    mean, matches, _ = _match_all(members, "keep", mapper)
    are_mirrored = _are_mirrored(members, matches, mean, mapper)
    return [are_mirrored[rank] for rank in np.argsort(order)]


def _fixed_order(shapes: Sequence[Spharm]) -> list[int]:
    return sorted(range(len(shapes)), key=lambda index: shapes[index].coefficients.tobytes())


def _match_all(
    members: list[Spharm], size: str, mapper: Mapper
) -> tuple[Spharm, list[ShapeMatch], list[Spharm]]:
    """The mean, each member's match, and its series on the mean's sphere."""
    mean = _most_typical(members)
    for _ in range(_ROUNDS):
        matches, in_place = map(list, zip(*mapper(partial(_matched, mean), members), strict=True))
        mean = Spharm(_procrustes(in_place, matches, size)[0].mean(axis=0), mean.bandwidth)
    return mean, matches, in_place


def _are_mirrored(
    members: list[Spharm], matches: list[ShapeMatch], mean: Spharm, mapper: Mapper
) -> list[bool]:
    misfits = zip(mapper(partial(_mirror_misfit, mean), members), matches, strict=True)
    return [mirror < _MIRROR_FITS_BETTER * own.misfit for mirror, own in misfits]


def _matched(mean: Spharm, member: Spharm) -> tuple[ShapeMatch, Spharm]:
    found = match(member.weighted, mean.weighted)
    return found, Spharm(reparametrised(member.coefficients, found.turn), member.bandwidth)


def _mirror_misfit(mean: Spharm, member: Spharm) -> float:
    return match(on_ellipsoid_axes(mirrored(member)).weighted, mean.weighted, 0.0).misfit


def _check(shapes: Sequence[Spharm], size: str) -> None:
    if size not in ("keep", "remove"):
        raise InputError(f"size must be keep or remove, not {size!r}.")
    if len(shapes) < 2:
        raise InputError(f"a group needs 2 shapes or more, not {len(shapes)}.")
    if len(kinds := {(shape.degree, shape.bandwidth) for shape in shapes}) > 1:
        listed = " and ".join(f"{degree} with {bandwidth:g}" for degree, bandwidth in sorted(kinds))
        raise InputError(f"the shapes differ in degree and bandwidth ({listed}). Fit them alike.")


def _most_typical(members: list[Spharm]) -> Spharm:
    amplitudes = np.sqrt([power_spectrum(member) for member in members])
    sizes = np.linalg.norm(amplitudes, axis=1)
    amplitudes /= sizes[:, None]
    distances = np.linalg.norm(amplitudes - np.median(amplitudes, axis=0), axis=1)
    # Two shapes always tie, and rounding must not choose between them.
    return members[int(np.where(distances <= distances.min() + _TIE, sizes, np.inf).argmin())]


def _procrustes(
    shapes: list[Spharm], matches: list[ShapeMatch], size: str
) -> tuple[Floats, Rotation]:
    """Aligned coefficients (shapes, k, 3), and the rotation that each was given."""
    coefficients = np.array([shape.coefficients for shape in shapes])
    centred = np.array([shape.weighted[1:] for shape in shapes])
    sizes = np.linalg.norm(centred, axis=(1, 2), keepdims=True)
    scales = sizes.mean() / sizes if size == "remove" else np.ones_like(sizes)
    start = np.array([found.rotation.as_matrix() for found in matches])
    rotations = rotations_to_mean(centred, start, scales)
    aligned = scales * coefficients @ rotations.as_matrix().swapaxes(1, 2)
    aligned[:, 0] = coefficients[:, 0].mean(axis=0)
    return aligned, rotations


def _steadied(aligned: Floats, rotations: Rotation, bandwidth: float) -> tuple[Floats, Rotation]:
    centred = aligned.copy()
    centred[:, 0] = 0
    turns, shifts = steady_poses(centred, bandwidth)
    posed = centred @ turns.as_matrix().swapaxes(1, 2)
    posed[:, 0] = aligned[:, 0] + math.sqrt(4 * math.pi) * shifts
    return posed, turns * rotations


def _outliers(distances: Floats) -> list[bool]:
    logs = np.log(distances + 1e-9)
    spread = 1.4826 * np.median(np.abs(logs - np.median(logs)))
    enough = len(logs) >= _LEAST_FOR_OUTLIERS
    return [enough and value - np.median(logs) > _OUTLIER_Z * max(spread, 0.1) for value in logs]
