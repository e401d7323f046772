"""Numbers that sum up an ODF."""

import numpy as np

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.threads import in_blocks
from morphosphere.diffusion.even_harmonics import degree_of, hemisphere, parity_basis

_BLOCK = 256


def generalised_fa(coefficients: Floats) -> Floats:
    """The ODF's standard deviation over the sphere, as a share of its root mean square."""
    varying = row_dot(coefficients[..., 1:], coefficients[..., 1:])
    return np.asarray(np.sqrt(varying / (varying + coefficients[..., 0] ** 2)))


def odf_entropy(coefficients: Floats) -> Floats:
    """The integral of -f ln f for series (voxels, k); ln(4 pi) if uniform. Dips count as zero."""
    grid = hemisphere(4)
    basis = parity_basis(grid.directions, degree_of(coefficients)).T.astype(np.float32, order="C")
    weights = grid.weights.astype(np.float32)

    def entropy(start: int, stop: int) -> Floats:
        values = np.maximum(np.asarray(coefficients[start:stop], np.float32) @ basis, 1e-20)
        return np.asarray(-(values * np.log(values)) @ weights)

    return np.concatenate(in_blocks(entropy, len(coefficients), block=_BLOCK))
