"""Diffusion scans on disk."""

import nibabel as nib
import numpy as np

from morphosphere.diffusion.simulation import fibre_signal, spread_directions, with_rician_noise
from morphosphere.pipelines.simulation import diffusion
from morphosphere.pipelines.simulation.diffusion import head_scan as head_scan

# Radiological, so that the vectors of BIDS follow the image's axes as they are.
LAS = np.array([[-2.0, 0, 0, 10], [0, 2, 0, -8], [0, 0, 2, -6], [0, 0, 0, 1]])
_ENDINGS = {"dwi": ".nii.gz", "bval": ".bval", "bvec": ".bvec"}


def crossings(rng, shape=(5, 4, 3), b=2000.0, count=60, snr=30.0):
    """Signal, b-values, world vectors and fibres of random pairs, after two unweighted volumes."""
    vectors = np.vstack([np.zeros((2, 3)), spread_directions(count)])
    values, fibres = np.r_[0, 0, np.full(count, b)], rng.normal(size=(*shape, 2, 3))
    signal = 1000 * with_rician_noise(fibre_signal(fibres, values, vectors), snr, rng)
    return signal.astype(np.float32), values, vectors, fibres


def write_scan(stem, signal, b, vectors, affine=LAS):
    return diffusion.write_scan(stem, signal, b, vectors, affine)


def real_scan(data, name):
    return {key: data / "dwi" / (name + ending) for key, ending in _ENDINGS.items()}


def values_of(path):
    return np.asarray(nib.load(path).dataobj)


def angles(first, second):
    """In degrees, between axes."""
    across = np.linalg.norm(np.cross(first, second), axis=-1)
    return np.degrees(np.arctan2(across, np.abs((first * second).sum(axis=-1))))
