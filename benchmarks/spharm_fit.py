"""Least-squares SPHARM against ducc0, and the time to choose a degree."""

import ducc0
import numpy as np

from morphosphere.core.arrays import unit
from morphosphere.core.harmonics import angles, degrees_and_orders
from morphosphere.core.icosphere import icosphere
from morphosphere.core.locate import SphereLocator
from morphosphere.core.threads import thread_count
from morphosphere.surface import fit_spharm
from morphosphere.surface.spharm import grid
from timing import brain, heading, row, timed

DEGREE, TOLERANCE = 78, 1e-8


def ducc_fit(values, points, tolerance):
    theta, phi = angles(points)
    options = {"loc": np.column_stack([theta, phi % (2 * np.pi)]), "lmax": DEGREE, "spin": 0}
    options |= {"epsilon": tolerance, "nthreads": thread_count(), "maxiter": 1000}
    return [
        ducc0.sht.pseudo_analysis_general(map=v[None].copy(), **options)[0][0] for v in values.T
    ]


def in_real_basis(complex_coefficients):
    degrees, orders = degrees_and_orders(DEGREE)
    m = np.abs(orders)
    picked = np.array(complex_coefficients)[:, m * (2 * DEGREE + 1 - m) // 2 + degrees]
    return (np.where(orders < 0, -picked.imag, picked.real) * np.where(m, np.sqrt(2), 1)).T


def our_fit(values, points, **options):
    """With no tables kept from an earlier call."""
    grid.product_grid.cache_clear()
    grid.gauss_grid.cache_clear()
    return fit_spharm(values, points, **options).series


def compare(name, values, points):
    exact = in_real_basis(ducc_fit(values, points, 1e-11))
    peer_time, theirs = timed(lambda: ducc_fit(values, points, TOLERANCE), 3)
    cells = [name, len(points), peer_time, np.abs(in_real_basis(theirs) - exact).max()]
    for options in ({"tolerance": TOLERANCE}, {}):
        seconds, ours = timed(lambda o=options: our_fit(values, points, degree=DEGREE, **o), 9)
        cells += [seconds, f"{peer_time / seconds:.1f}x", np.abs(ours.coefficients - exact).max()]
    row(*cells)


def main():
    rng, (white, sphere) = np.random.default_rng(0), brain()
    locator = SphereLocator(sphere)
    own = np.vstack([sphere.vertices, unit(sum(sphere.corners()))])
    samplings = [("registered brain", rng.permutation(own)[:n]) for n in (40_962, 150_000)]
    samplings += [("uniform random", unit(rng.normal(size=(n, 3)))) for n in (40_962, 150_000)]
    samplings += [("icosphere", icosphere(level).vertices) for level in (6, 7)]
    heading(
        f"Degree {DEGREE}, three channels, {thread_count()} thread(s); errors in mm",
        *("Points", "n", "ducc0 s", "Error", "Ours at 1e-8, s", "Ratio", "Error"),
        *("Ours by default, s", "Ratio", "Error"),
    )
    for name, points in samplings:
        compare(name, locator.interpolation(points) @ white.vertices, points)
    heading("Choosing the degree and fitting it, 113k vertices", "Bandwidth", "Degree", "s")
    for bandwidth in (1e-3, 1e-4, 0.0):
        seconds, found = timed(
            lambda b=bandwidth: our_fit(white.vertices, sphere.vertices, bandwidth=b), 3
        )
        row(bandwidth, found.degree, seconds)


if __name__ == "__main__":
    main()
