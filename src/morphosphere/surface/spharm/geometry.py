"""Differential geometry of a surface, analytically from its coefficients."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, row_dot, row_norm, tangent_frames, unit
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm, rotation_generators
from morphosphere.core.icosphere import icosphere
from morphosphere.core.locate import SphereLocator
from morphosphere.core.remembering import remembered
from morphosphere.surface.curvature import Curvature, from_fundamental_forms
from morphosphere.surface.spharm.scattered import (
    checked_directions,
    evaluate_columns,
    evaluate_spharm,
)
from morphosphere.surface.thickness import mesh_thickness

_PAIRS = ((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))
# The highest degree that each icosphere samples, with about six vertices to a coefficient.
_SAMPLING_LEVELS = ((20, 5), (85, 6), (np.inf, 7))


@dataclass(frozen=True, eq=False)
class SurfaceGeometry:
    """Outward normals (n, 3), metric (n, 2, 2), area element and curvature.

    The metric is in the unit sphere's orthonormal frame (south, east), in mm^2/rad^2; at a pole
    that frame is the limit along phi = 0. The area element is mm^2 of surface per steradian.
    """

    normals: Floats
    metric: Floats
    area_element: Floats
    curvature: Curvature


def spharm_geometry(surface: Spharm, points: Floats) -> SurfaceGeometry:
    """The geometry of the weighted surface in the directions (n, 3), poles included.

    Derivatives are taken along great circles, as rotations of the series, so no formula divides
    by sin(theta).
    """
    points = unit(checked_directions(points))
    south, east = _south_and_east(points)
    # Turning about east moves a point south; turning about north moves it east.
    axes = (east, -south)
    generators, turned = rotation_generators(surface.degree), _turned(surface)
    twice = [(generators[i] @ turned[j] + generators[j] @ turned[i]) / 2 for i, j in _PAIRS]
    u, v = _tangents(surface, points, axes)
    normals = unit(np.cross(u, v)) * _orientation(surface)
    along_normal = row_dot(_evaluate(twice, surface.degree, points), normals[:, None])

    def second(a: Floats, b: Floats) -> Floats:
        factors = [a[:, i] * b[:, j] + (i != j) * a[:, j] * b[:, i] for i, j in _PAIRS]
        return row_dot(np.column_stack(factors), along_normal)

    g11, g12, g22 = row_dot(u, u), row_dot(u, v), row_dot(v, v)
    curvature = from_fundamental_forms(
        (g11, g12, g22), (second(axes[0], axes[0]), second(*axes), second(axes[1], axes[1]))
    )
    metric = np.column_stack([g11, g12, g12, g22]).reshape(-1, 2, 2)
    return SurfaceGeometry(normals, metric, row_norm(np.cross(u, v)), curvature)


def area_element(surface: Spharm, points: Floats) -> Floats:
    """mm^2 of the weighted surface per steradian of the sphere."""
    points = unit(checked_directions(points))
    return row_norm(np.cross(*_tangents(surface, points, tangent_frames(points))))


def area_dilatation(surface: Spharm, reference: Spharm, points: Floats) -> Floats:
    """Local change of area as a fraction of the reference's: 0.1 is 10% more.

    Both series must be on spheres in the same registration.
    """
    _require_alike(surface, reference)
    return area_element(surface, points) / area_element(reference, points) - 1


def spharm_thickness(
    white: Spharm, pial: Spharm, points: Floats, *, same_direction: bool = False
) -> Floats:
    """Thickness in mm between the two weighted surfaces, in the directions (n, 3).

    It is the mean of the shortest distances from white to pial and back, as ``mesh_thickness``
    measures them on a sampling of both that depends only on the degree. ``same_direction`` gives
    Chung's distance between the two points in one direction. That is longer wherever the pial
    point lies aslant from the white one.
    """
    _require_alike(white, pial)
    if same_direction:
        difference = Spharm(pial.coefficients - white.coefficients, white.bandwidth)
        return row_norm(evaluate_spharm(difference, points))
    points = checked_directions(points)
    grid = icosphere(next(level for most, level in _SAMPLING_LEVELS if white.degree <= most))
    both = _evaluate([white.weighted, pial.weighted], white.degree, grid.vertices)
    distances = mesh_thickness(grid.with_vertices(both[:, 0]), grid.with_vertices(both[:, 1]))
    return np.asarray(SphereLocator(grid).interpolation(points) @ distances)


def require_surface(series: Spharm) -> None:
    """Refuse the series of a measure, and one of degree 0."""
    if series.coefficients.shape[1:] != (3,):
        raise InputError("these are coefficients of a measure, where a surface's are needed.")
    if series.degree == 0:
        raise InputError("a series of degree 0 is a single point. Fit degree 1 or more.")


def _require_alike(first: Spharm, second: Spharm) -> None:
    require_surface(first)
    require_surface(second)
    if (first.degree, first.bandwidth) != (second.degree, second.bandwidth):
        raise InputError(
            f"the surfaces are smoothed differently (degree {first.degree} and bandwidth "
            f"{first.bandwidth:g}, against {second.degree} and {second.bandwidth:g}), which would "
            "pass for a difference in shape. Fit both with the same degree and bandwidth."
        )


def _turned(surface: Spharm) -> list[Floats]:
    require_surface(surface)
    return [generator @ surface.weighted for generator in rotation_generators(surface.degree)]


def _evaluate(surfaces: list[Floats], degree: int, points: Floats) -> Floats:
    """Values (n, len(surfaces), 3) of several sets of coefficients."""
    return evaluate_columns(np.hstack(surfaces), degree, points).reshape(len(points), -1, 3)


def _tangents(
    surface: Spharm, points: Floats, axes: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    require_surface(surface)
    velocities = _velocities(surface.weighted.tobytes(), points.tobytes())
    first, second = (np.einsum("na,nac->nc", axis, velocities) for axis in axes)
    return first, second


@remembered(1)
def _velocities(weighted: bytes, points: bytes) -> Floats:
    """The area's dilatation needs those that the curvature has just needed."""
    surface = Spharm(np.frombuffer(weighted).reshape(-1, 3))
    return _evaluate(_turned(surface), surface.degree, np.frombuffer(points).reshape(-1, 3))


def _south_and_east(points: Floats) -> tuple[Floats, Floats]:
    east = unit(np.cross([0.0, 0.0, 1.0], points))
    east[row_norm(east) < 0.5] = 0.0, 1.0, 0.0
    return np.cross(east, points), east


def _orientation(surface: Spharm) -> float:
    """-1 if the map from the sphere reverses orientation, as it does for a mirrored surface."""
    sphere = icosphere(4)
    volume = sphere.with_vertices(evaluate_spharm(surface, sphere.vertices)).volume
    return 1.0 if volume >= 0 else -1.0
