"""ODFs as series of the even harmonics, which in this order are MRtrix3's basis."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import degrees_and_orders, harmonic_basis
from morphosphere.core.icosphere import icosphere

DEGREES = (2, 4, 6, 8, 10, 12)
# The first coefficient of every function that integrates to 1.
UNIT_MASS = 1 / math.sqrt(4 * math.pi)
# The hemisphere on which ODFs are searched and integrated, and how many of them fit the cache.
FINE_LEVEL, FINE_BLOCK = 4, 128


class HalfSphere(NamedTuple):
    """One of each opposite pair of an icosphere's vertices, and their neighbours (n, 6).

    ``weights`` integrate even functions over the whole sphere.
    """

    directions: Floats
    neighbours: Integers
    weights: Floats


def coefficient_count(degree: int) -> int:
    """Of the even harmonics up to an even degree: 45 for degree 8."""
    return (degree + 1) * (degree + 2) // 2


def degree_of(coefficients: Floats) -> int:
    """The degree of series whose coefficients lie along the last axis."""
    counts = {coefficient_count(degree): degree for degree in DEGREES}
    if (count := coefficients.shape[-1]) not in counts:
        raise InputError(
            f"an ODF has {', '.join(map(str, counts))} coefficients, for the even degrees "
            f"{DEGREES[0]} to {DEGREES[-1]}; this has {count}."
        )
    return counts[count]


def even_degrees(degree: int) -> Integers:
    """l of each coefficient."""
    degrees = degrees_and_orders(degree)[0]
    return np.extract(degrees % 2 == 0, degrees)


def parity_basis(directions: Floats, degree: int) -> Floats:
    """The harmonics (n, k) of the degree and of every second one below it."""
    same_parity = degrees_and_orders(degree)[0] % 2 == degree % 2
    return np.ascontiguousarray(harmonic_basis(directions, degree)[:, same_parity])


def evaluate_odf(coefficients: Floats, directions: Floats) -> Floats:
    """Values (..., n) of series (..., k) in directions (n, 3)."""
    return coefficients @ parity_basis(directions, degree_of(coefficients)).T


@cache
def hemisphere(level: int) -> HalfSphere:
    """Half of the directions of the icosphere of this level."""
    sphere = icosphere(level)
    heights = sphere.vertices @ [0.01, math.pi / 20, 1.0]
    order = np.argsort(heights)
    upper = np.flatnonzero(heights > 0)
    number = np.zeros(sphere.n_vertices, np.int32)
    number[upper] = np.arange(len(upper))
    number[order[: len(upper)]] = number[order[::-1][: len(upper)]]
    starts, ends = sphere.faces.ravel(), np.roll(sphere.faces, 1, axis=1).ravel()
    by_start, counts = np.argsort(starts, kind="stable"), np.bincount(starts)
    slots = (np.cumsum(counts) - counts)[upper, None] + np.arange(6) % counts[upper, None]
    directions, areas = sphere.vertices[upper], 2 * sphere.vertex_areas[upper]
    basis = parity_basis(directions, DEGREES[-1])
    errors = np.eye(basis.shape[1])[0] / UNIT_MASS - areas @ basis
    weights = areas + basis @ np.linalg.solve(basis.T @ basis, errors)
    return HalfSphere(directions, number[ends[by_start][slots]], weights)


def fine_samples(coefficients: Floats) -> Floats:
    """float32 values (points, voxels) of series (voxels, k) on the fine hemisphere."""
    return _fine_basis(degree_of(coefficients)) @ np.asarray(coefficients, np.float32).T


@cache
def _fine_basis(degree: int) -> Floats:
    return parity_basis(hemisphere(FINE_LEVEL).directions, degree).astype(np.float32)


def turn_odf(coefficients: Floats, turn: Floats) -> Floats:
    """The series whose value at turn @ u is the given one's at u, for an orthogonal (3, 3)."""
    directions, degree = hemisphere(3).directions, degree_of(coefficients)
    before, after = parity_basis(directions, degree), parity_basis(directions @ turn.T, degree)
    return coefficients @ np.linalg.lstsq(after, before)[0].T.astype(coefficients.dtype)
