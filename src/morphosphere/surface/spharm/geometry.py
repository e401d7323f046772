"""Differential geometry of a surface, analytically from its coefficients."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Floats, row_norm, unit
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm, rotation_generators
from morphosphere.core.icosphere import icosphere
from morphosphere.core.locate import SphereLocator
from morphosphere.core.remembering import remembered
from morphosphere.surface.curvature import Curvature, from_fundamental_forms
from morphosphere.surface.spharm.forms import PAIRS, first_form, second_form
from morphosphere.surface.spharm.scattered import (
    checked_directions,
    evaluate_columns,
    evaluate_spharm,
)
from morphosphere.surface.thickness import mesh_thickness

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


def spharm_geometry(surface: Spharm, points: Floats, *, single: bool = False) -> SurfaceGeometry:
    """The geometry of the weighted surface in the directions (n, 3), poles included.

    Derivatives are taken along great circles, as rotations of the series, so no formula divides
    by sin(theta). In ``single`` precision, which is that of GIFTI, it takes half of the time.
    """
    points = _unit_directions(points)
    first, normals, areas = _first_form(surface, points, single)
    generators, turned = rotation_generators(surface.degree), _turned(surface)
    twice = [(generators[i] @ turned[j] + generators[j] @ turned[i]) / 2 for i, j in PAIRS]
    normals = normals * _orientation(surface)
    accelerations = evaluate_columns(np.hstack(twice), surface.degree, points, single=single)
    second = second_form(points, accelerations, normals)
    curvature = from_fundamental_forms(tuple(first.T), tuple(second.T))
    metric = first.take([0, 1, 1, 2], axis=1).reshape(-1, 2, 2)
    return SurfaceGeometry(normals, metric, areas, curvature)


def area_element(surface: Spharm, points: Floats, *, single: bool = False) -> Floats:
    """mm^2 of the weighted surface per steradian of the sphere."""
    return _first_form(surface, _unit_directions(points), single)[2]


def area_dilatation(
    surface: Spharm, reference: Spharm, points: Floats, *, single: bool = False
) -> Floats:
    """Local change of area as a fraction of the reference's: 0.1 is 10% more.

    Both series must be on spheres in the same registration.
    """
    _require_alike(surface, reference)
    own, other = (area_element(series, points, single=single) for series in (surface, reference))
    return own / other - 1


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
    both = evaluate_columns(np.hstack([white.weighted, pial.weighted]), white.degree, grid.vertices)
    distances = mesh_thickness(grid.with_vertices(both[:, :3]), grid.with_vertices(both[:, 3:]))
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


def _unit_directions(points: Floats) -> Floats:
    return np.ascontiguousarray(unit(checked_directions(points)))


def _first_form(surface: Spharm, points: Floats, single: bool) -> tuple[Floats, Floats, Floats]:
    require_surface(surface)
    return _first_form_of(surface.weighted.tobytes(), points.tobytes(), single)


@remembered(1)
def _first_form_of(weighted: bytes, points: bytes, single: bool) -> tuple[Floats, Floats, Floats]:
    """The area's dilatation needs the one that the curvature has just needed."""
    surface, places = Spharm(np.frombuffer(weighted).reshape(-1, 3)), np.frombuffer(points)
    places, turned = places.reshape(-1, 3), np.hstack(_turned(surface))
    return first_form(places, evaluate_columns(turned, surface.degree, places, single=single))


def _orientation(surface: Spharm) -> float:
    """-1 if the map from the sphere reverses orientation, as it does for a mirrored surface."""
    sphere = icosphere(4)
    volume = sphere.with_vertices(evaluate_spharm(surface, sphere.vertices)).volume
    return 1.0 if volume >= 0 else -1.0
