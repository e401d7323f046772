import numpy as np
from scipy.special import sph_harm_y

from morphosphere.core.harmonics import harmonic_basis, rotation_generators
from shapes import random_directions


def test_basis_is_the_real_form_of_scipys():
    points = np.vstack([random_directions(40), [[0, 0, 1], [0, 0, -1]]])
    theta, phi = np.arccos(points[:, 2]), np.arctan2(points[:, 1], points[:, 0])
    basis = harmonic_basis(points, 128)
    for degree in (0, 1, 2, 7, 78, 128):
        for order in range(-degree, degree + 1):
            value = sph_harm_y(degree, abs(order), theta, phi) * (np.sqrt(2) if order else 1)
            expected = value.imag if order < 0 else value.real
            np.testing.assert_allclose(
                basis[:, degree * (degree + 1) + order], expected, atol=1e-11
            )


def test_generators_differentiate_along_rotations(rng):
    points, coefficients = random_directions(30), rng.normal(size=49)
    for axis, generator in zip(np.eye(3), rotation_generators(6), strict=True):
        step = 1e-6 * np.cross(axis, points)
        slope = (harmonic_basis(points + step, 6) - harmonic_basis(points - step, 6)) / 2e-6
        ours = harmonic_basis(points, 6) @ (generator @ coefficients)
        np.testing.assert_allclose(ours, slope @ coefficients, atol=1e-7)
