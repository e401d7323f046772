"""Spherical harmonic series of a hemisphere."""

import numpy as np

from cases.meshes import REAL, VERTICES, brain, hemisphere
from harness.case import Case, Peer
from morphosphere import io
from morphosphere import surface as methods
from peers import meshes as peers
from timing import SURF

DEGREE = 78


def sampled(folder, points):
    from morphosphere.core.locate import SphereLocator

    white, sphere = brain()
    values = SphereLocator(sphere).interpolation(points) @ white.vertices
    np.save(path := folder / "samples.npy", [values, points])
    return {"samples": path, "degree": DEGREE, "tolerance": 1e-8}


def brain_points(folder, count):
    from morphosphere.core.arrays import unit

    sphere = brain()[1]
    own = np.vstack([sphere.vertices, unit(sum(sphere.corners()))])
    return sampled(folder, np.random.default_rng(0).permutation(own)[:count])


def random_points(folder, count):
    from morphosphere.core.arrays import unit

    return sampled(folder, unit(np.random.default_rng(0).normal(size=(count, 3))))


def icosphere_points(folder, count):
    from morphosphere.core.icosphere import icosphere

    return sampled(folder, icosphere({40_962: 6, 163_842: 7}[count]).vertices)


def with_series(folder, vertices):
    white, sphere = brain()
    series = methods.fit_spharm(white.vertices, sphere.vertices, degree=DEGREE).series
    path = io.write_coefficients(folder / "coefficients.npz", series)
    return hemisphere(folder, vertices) | {"coefficients": path}


def two_series(folder, vertices):
    sphere, files = brain()[1], {}
    for name in ("white", "pial"):
        values = io.read_surface(SURF / f"lh.{name}").vertices
        series = methods.fit_spharm(values, sphere.vertices, degree=DEGREE).series
        files[name] = io.write_coefficients(folder / f"{name}.npz", series)
    return files | {"sphere": io.write_sphere(folder / "sphere.surf.gii", brain(vertices)[1])}


def fitted(values, points, **options):
    """With no tables kept from an earlier call."""
    from morphosphere.surface.spharm import grid

    grid.product_grid.cache_clear()
    grid.gauss_grid.cache_clear()
    return methods.fit_spharm(values, points, **options)


def fit_points(clock, samples, **options):
    values, points = np.load(samples)
    return clock(lambda: fitted(values, points, **options)).series


def fit_surface(clock, surface, sphere, degree=None, **_):
    values, points = io.read_surface(surface).vertices, io.read_sphere(sphere).vertices
    clock(lambda: fitted(values, points, degree=degree))


def geometry(clock, coefficients, sphere, **_):
    series, points = io.read_coefficients(coefficients), io.read_sphere(sphere).vertices
    clock(lambda: methods.spharm_geometry(series, points).curvature.maps())


def thickness(clock, white, pial, sphere):
    series, points = (
        [io.read_coefficients(p) for p in (white, pial)],
        io.read_sphere(sphere).vertices,
    )
    clock(lambda: methods.spharm_thickness(*series, points))


SAMPLINGS = [
    Case(name, "{:,} points", sizes, inputs, fit_points, peers=(Peer("ducc0", peers.ducc_points),))
    for name, inputs, sizes in (
        ("spharm-78-brain", brain_points, (40_962, 150_000, None)),
        ("spharm-78-random", random_points, (40_962, 150_000, None)),
        ("spharm-78-icosphere", icosphere_points, (40_962, 163_842, None)),
    )
]
DUCC = Peer("ducc0", peers.ducc_surface)
CASES = [
    Case("spharm", VERTICES[0], (None, REAL, None), hemisphere, fit_surface, "spharm"),
    Case("spharm-78", *VERTICES, hemisphere, fit_surface, "spharm", {"degree": DEGREE}, (DUCC,)),
    *SAMPLINGS,
    Case("spharm-geometry", *VERTICES, with_series, geometry, "spharm_geometry"),
    Case("spharm-thickness", *VERTICES, two_series, thickness, "spharm_thickness"),
]
