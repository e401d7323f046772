"""One closed shape as a series: its fit, first-order ellipsoid, mirror image and spectrum."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm, degrees_and_orders
from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import Mesh
from morphosphere.surface.resampling import Resampler
from morphosphere.surface.shapes.rotation import reflected, reparametrised
from morphosphere.surface.spharm.fit import SpharmFit, fit_spharm
from morphosphere.surface.spharm.geometry import require_surface
from morphosphere.surface.spharm.scattered import evaluate_spharm

MAX_SHAPE_DEGREE = 48
_SAMPLING_LEVEL = 5


def fit_shape(surface: Mesh, sphere: Mesh, degree: int = 24, bandwidth: float = 1e-3) -> SpharmFit:
    """Fit the surface at even samples of its sphere, so that any mesh bears the same degree."""
    if not 2 <= degree <= MAX_SHAPE_DEGREE:
        raise InputError(f"a shape's degree must be 2 to {MAX_SHAPE_DEGREE}, not {degree}.")
    grid = icosphere(_SAMPLING_LEVEL)
    samples = Resampler(sphere, grid).surface(surface).vertices
    return fit_spharm(samples, grid.vertices, degree=degree, bandwidth=bandwidth)


def on_ellipsoid_axes(shape: Spharm) -> Spharm:
    """Turn the sphere so that x, y and z map to the first-order ellipsoid's short, middle and
    long axis. The surface stays where it is; half turns about the axes are left open.
    """
    require_surface(shape)
    coefficients = shape.coefficients
    if enclosed_volume(shape) < 0:
        coefficients = reflected(coefficients)
    # The harmonics of degree 1 are proportional to -y, z and -x.
    linear_map = (coefficients[[3, 1, 2]] * np.array([[-1], [-1], [1]])).T
    axes = np.linalg.svd(linear_map)[2][::-1].T
    turn = Rotation.from_matrix(axes * np.sign(np.linalg.det(axes)))
    return Spharm(reparametrised(coefficients, turn), shape.bandwidth)


def mirrored(shape: Spharm) -> Spharm:
    """The mirror image in the plane x = 0, with its faces still wound outward."""
    return Spharm(reflected(shape.coefficients) * [-1, 1, 1], shape.bandwidth)


def power_spectrum(shape: Spharm) -> Floats:
    """Mean square in mm^2 of each degree from 1, unweighted. No pose or mirroring changes it."""
    squares = (shape.coefficients.reshape(len(shape.coefficients), -1) ** 2).sum(axis=1)
    return np.asarray(np.bincount(degrees_and_orders(shape.degree)[0], squares)[1:] / (4 * math.pi))


def enclosed_volume(shape: Spharm) -> float:
    """In mm^3, of the unweighted series, which smoothing has not shrunk."""
    fine, coarse = icosphere(4), icosphere(3)
    points = evaluate_spharm(Spharm(shape.coefficients), fine.vertices)
    volumes = [mesh.with_vertices(points[: mesh.n_vertices]).volume for mesh in (fine, coarse)]
    # An inscribed mesh falls short in proportion to the square of its edge length.
    return (4 * volumes[0] - volumes[1]) / 3
