"""The non-uniform FFT, against the sum that it stands for."""

import numpy as np
import pytest

from morphosphere.surface.spharm.interpolation import trigonometric_values


# The window of 14 points leaves about 1e-12, and that of 8 points 1e-6.
@pytest.mark.parametrize(("kind", "error"), [(np.complex128, 1e-11), (np.complex64, 3e-6)])
@pytest.mark.parametrize(("band", "count"), [(0, 1), (1, 2), (7, 1), (30, 5)])
def test_it_gives_the_plain_sum_also_at_the_ends_of_both_angles(band, count, kind, error):
    rng, size = np.random.default_rng(band), 2 * band + 1
    modes = rng.normal(size=(size, size, count, 2)) @ [1, 1j]
    phi = np.r_[-np.pi, np.pi, -np.pi, np.pi, 0, rng.uniform(-np.pi, np.pi, 200)]
    theta = np.r_[0, 0, np.pi, np.pi, np.pi / 2, rng.uniform(0, np.pi, 200)]
    across, down = (np.exp(1j * np.outer(a, np.fft.fftfreq(size, 1 / size))) for a in (phi, theta))
    exact = np.einsum("nj,nk,jkc->nc", across, down, modes)
    found = trigonometric_values(modes.astype(kind), phi, theta)
    np.testing.assert_allclose(found, exact, atol=error * np.abs(exact).max())
