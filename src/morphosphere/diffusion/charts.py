"""An ODF as a polynomial on three faces of a cube, which kernels can evaluate anywhere.

On face a, the point (u, v) stands for the direction with 1 on axis a, and u and v on the next two.
A series of degree L equals p(u, v) / (1 + u^2 + v^2)^(L/2) there, for a polynomial p of degree L.
"""

from functools import cache

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import inlined
from morphosphere.diffusion.even_harmonics import degree_of, hemisphere, parity_basis

Derivatives = tuple[float, float, float, float, float, float]


def face_polynomials(coefficients: Floats) -> Floats:
    """(voxels, 3, k): the terms u^i v^j of each face, by falling i and then by falling j."""
    count = coefficients.shape[1]
    return (coefficients @ _to_polynomials(degree_of(coefficients))).reshape(-1, 3, count)


def face_directions(faces: Floats) -> Floats:
    """Directions (3, n, 3) of points (n, 2) on each face."""
    points = np.column_stack([np.ones(len(faces)), faces])
    return np.array([np.roll(points, axis, 1) for axis in range(3)])


@cache
def _to_polynomials(degree: int) -> Floats:
    directions = hemisphere(3).directions
    powers = [(degree - i - j, i, j) for i in range(degree + 1) for j in range(degree + 1 - i)]
    harmonics = parity_basis(directions, degree)
    raised = directions[:, :, None] ** np.arange(degree + 1)
    terms = (raised[:, np.roll(range(3), -a), powers[::-1]].prod(axis=2) for a in range(3))
    return np.hstack([np.linalg.lstsq(values, harmonics)[0].T for values in terms])


@inlined
def corner_values(
    terms: Floats, degree: int, us: tuple[float, float], vs: tuple[float, float]
) -> tuple[float, float, float, float]:
    """The ODF at (u0, v0), (u1, v0), (u0, v1) and (u1, v1), at about the cost of one."""
    a, b, c, d, index = 0.0, 0.0, 0.0, 0.0, 0
    for count in range(1, degree + 2):
        low, high = 0.0, 0.0
        for _ in range(count):
            term = terms[np.uint32(index)]
            low, high, index = low * vs[0] + term, high * vs[1] + term, index + 1
        a, b, c, d = a * us[0] + low, b * us[1] + low, c * us[0] + high, d * us[1] + high
    return (
        a / _stretch(degree, us[0], vs[0]),
        b / _stretch(degree, us[1], vs[0]),
        c / _stretch(degree, us[0], vs[1]),
        d / _stretch(degree, us[1], vs[1]),
    )


@inlined
def _stretch(degree: int, u: float, v: float) -> float:
    power = 1.0
    for _ in range(degree // 2):
        power *= 1 + u * u + v * v
    return power


@inlined
def face_derivatives(terms: Floats, degree: int, u: float, v: float) -> Derivatives:
    """The ODF's derivatives by u, v, uu, uv and vv, after its value."""
    p, pu, pv, puu, puv, pvv, index = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0
    for count in range(1, degree + 2):
        a, av, avv = 0.0, 0.0, 0.0
        for _ in range(count):
            a, av, avv = a * v + terms[np.uint32(index)], av * v + a, avv * v + 2 * av
            index += 1
        puu, puv, pvv = puu * u + 2 * pu, puv * u + pv, pvv * u + avv
        p, pu, pv = p * u + a, pu * u + p, pv * u + av
    scale, square = 1 / _stretch(degree, u, v), 1 + u * u + v * v
    rate, bend = degree / square, (degree + 2) / square
    return (
        scale * p,
        scale * (pu - rate * p * u),
        scale * (pv - rate * p * v),
        scale * (puu - rate * (2 * pu * u + p - bend * p * u * u)),
        scale * (puv - rate * (pu * v + pv * u - bend * p * u * v)),
        scale * (pvv - rate * (2 * pv * v + p - bend * p * v * v)),
    )
