"""A block of white matter, grey matter and CSF, pure and mixed, in two shells."""

import numpy as np

from morphosphere.diffusion.simulation import fibre_signal, spread_directions, with_rician_noise

DIFFUSIVITIES = {"gm": 0.85e-3, "csf": 3e-3}


def tissue_scan(rng, size=12, crossed=False):
    """Signal, b-values, vectors, and each voxel's fractions. White matter has an S0 of 1000."""
    b = np.repeat([0.0, 1000, 2500], [3, 20, 45])
    vectors = np.vstack([np.zeros((3, 3)), spread_directions(20), spread_directions(45)])
    kinds = np.vstack([np.eye(3), [[1, 0, 0], [0.5, 0.5, 0], [0.6, 0, 0.4]]])
    fractions = kinds[rng.integers(len(kinds), size=(size, size, size))]
    fibres = rng.normal(size=(size, size, size, 2, 3))
    fibres[..., 1, :] = np.cross(fibres[..., 0, :], fibres[..., 1, :])
    signal = fractions[..., :1] * fibre_signal(fibres[..., : 1 + crossed, :], b, vectors)
    signal += fractions[..., 1:] @ ([[1.3], [2]] * np.exp(-np.outer([*DIFFUSIVITIES.values()], b)))
    return np.float32(1000 * with_rician_noise(signal, 60, rng)), b, vectors, fractions
