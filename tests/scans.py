"""Diffusion scans on disk."""

import nibabel as nib
import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit

from morphosphere.diffusion.simulation import fibre_signal, spread_directions, with_rician_noise

# Radiological, so that the vectors of BIDS follow the image's axes as they are.
LAS = np.array([[-2.0, 0, 0, 10], [0, 2, 0, -8], [0, 0, 2, -6], [0, 0, 0, 1]])
PATCH = np.array([13.0, 8.0, 3.0])
_ENDINGS = {"dwi": ".nii.gz", "bval": ".bval", "bvec": ".bvec"}


def crossings(rng, shape=(5, 4, 3), b=2000.0, count=60, snr=30.0):
    """Signal, b-values, world vectors and fibres of random pairs, after two unweighted volumes."""
    vectors = np.vstack([np.zeros((2, 3)), spread_directions(count)])
    values, fibres = np.r_[0, 0, np.full(count, b)], rng.normal(size=(*shape, 2, 3))
    signal = 1000 * with_rician_noise(fibre_signal(fibres, values, vectors), snr, rng)
    return signal.astype(np.float32), values, vectors, fibres


def write_scan(stem, signal, b, vectors, affine=LAS):
    """Writes STEM.nii.gz, .bval and .bvec by the rule of BIDS, and returns the three."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    files = {key: stem.with_name(stem.name + ending) for key, ending in _ENDINGS.items()}
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    stored = np.linalg.solve(axes, vectors.T)
    stored[0] *= -1 if np.linalg.det(axes) > 0 else 1
    nib.save(nib.Nifti1Image(signal, affine), files["dwi"])
    np.savetxt(files["bval"], [b], "%g")
    np.savetxt(files["bvec"], stored, "%.9f")
    return files


def real_scan(data, name):
    return {key: data / "dwi" / (name + ending) for key, ending in _ENDINGS.items()}


def values_of(path):
    return np.asarray(nib.load(path).dataobj)


def angles(first, second):
    """In degrees, between axes."""
    across = np.linalg.norm(np.cross(first, second), axis=-1)
    return np.degrees(np.arctan2(across, np.abs((first * second).sum(axis=-1))))


def head_scan(rng, turn=(0, 0, 0), angle=90.0, snr=40.0):
    """A lopsided head of 3 mm voxels, turned by a rotation vector in degrees.

    It has curved single fibres, fluid, and a crossing at ``angle`` within 9 mm of PATCH.
    Returns the arguments of ``write_scan``.
    """
    affine = np.array([[-3.0, 0, 0, 40.5], [0, 3, 0, -46.5], [0, 0, 3, -34.5], [0, 0, 0, 1]])
    rotation = Rotation.from_rotvec(turn, degrees=True).as_matrix()
    in_scanner = nib.affines.apply_affine(affine, np.moveaxis(np.indices((28, 32, 24)), 0, -1))
    points = (in_scanner - rng.uniform(-1.5, 1.5, 3)) @ rotation
    x, y, z = np.moveaxis(points, -1, 0)

    def ball(centre, radii):
        distance = np.linalg.norm((points - centre) / radii, axis=-1)
        return expit((1 - distance) * np.min(radii))[..., None]

    bend, vectors = 0.02 * y + 0.015 * z, np.vstack([np.zeros((2, 3)), spread_directions(48)])
    between = bend + np.radians(90 + (angle - 90) * ball(PATCH, 9)[..., 0])
    fibres = [np.stack([np.cos(a), np.sin(a), 0.01 * x], -1) for a in (bend, between)]
    b = np.r_[0, 0, np.full(48, 2000.0)]
    first, second = (fibre_signal((f @ rotation.T)[..., None, :], b, vectors) for f in fibres)
    signal = first + 0.5 * ball([12, 5, 0], [18, 22, 16]) * (second - first)
    for centre, radii in (([-10, 14, 4], [6, 10, 6]), ([-4, -19, -8], [11, 6, 6])):
        signal += ball(centre, radii) * (np.exp(-0.9e-3 * b) - signal)
    signal *= ball([0, 0, 0], [31, 37, 25])
    return 1000 * with_rician_noise(signal, snr, rng).astype(np.float32), b, vectors, affine
