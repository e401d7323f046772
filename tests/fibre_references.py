"""Simulated crossings, MRtrix's fit of them, and how often each is resolved."""

import subprocess

import nibabel as nib
import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.diffusion import odf_peaks
from morphosphere.diffusion.simulation import fibre_signal, spread_directions, with_rician_noise

CUTOFF, NEAR_DEGREES = 0.1, 15


def crossing_scan(rng, count, b, snr, angle, voxels, share=0.5):
    """Directions, S/S0 and axes (voxels, 2, 3) of pairs that lie at random."""
    directions, axes = spread_directions(count), Rotation.random(voxels, rng).as_matrix()
    angle = np.radians(np.broadcast_to(angle, voxels))[:, None]
    fibres = np.stack([axes[:, 0], np.cos(angle) * axes[:, 0] + np.sin(angle) * axes[:, 1]], 1)
    signal = [share, 1 - share] @ fibre_signal(fibres[:, :, None], b, directions)
    return directions, with_rician_noise(signal, snr, rng), fibres


def noisy_response(b, snr):
    """As it would be estimated from single fibres, with the floor that noise gives."""
    directions, degrees = spread_directions(20_000), np.arange(0, 11, 2)
    signal = fibre_signal(np.eye(3)[2:], b, directions)
    basis = np.polynomial.legendre.legvander(directions[:, 2], 10)[:, degrees]
    signal = with_rician_noise(signal, snr, np.random.default_rng(0))
    return np.linalg.lstsq(basis * np.sqrt((2 * degrees + 1) / (4 * np.pi)), signal)[0]


def mrtrix_csd(folder, directions, b, signal, response, programs=None):
    """With its default settings."""
    values = np.c_[np.ones(len(signal)), signal][:, None, None]
    nib.save(nib.Nifti1Image(np.float32(values), np.eye(4)), folder / "dwi.nii")
    np.savetxt(folder / "dwi.b", [[0] * 4, *([*direction, b] for direction in directions)])
    np.savetxt(folder / "fibre.txt", [response])
    words = [
        "csd",
        "dwi.nii",
        "-grad",
        "dwi.b",
        "fibre.txt",
        "fod.nii",
        "-force",
        "-quiet",
        "-nthreads",
        "0",
    ]
    subprocess.run(
        [programs / "dwi2fod" if programs else "dwi2fod", *words], cwd=folder, check=True
    )
    return nib.load(folder / "fod.nii").get_fdata()[:, 0, 0]


def scored(fods, fibres, relative=0.0):
    """The share of voxels in which each fibre has a peak of its own, and surplus peaks per voxel.

    A peak counts above MRtrix's cutoff, and above a ``relative`` share of the highest.
    """
    heights = np.linalg.norm(peaks := odf_peaks(fods, 8, CUTOFF), axis=2)
    counts = heights > relative * heights[:, :1]
    cosines = np.abs(peaks @ fibres.mT) / np.where(counts, heights, np.inf)[..., None]
    nearest = np.sort(cosines.argmax(axis=1), axis=1)
    found = (cosines.max(axis=1) > np.cos(np.radians(NEAR_DEGREES))).all(axis=1)
    found &= np.diff(nearest).all(axis=1)
    return found.mean(), np.maximum(counts.sum(axis=1) - fibres.shape[1], 0).mean()
