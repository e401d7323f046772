"""The rotation that best matches two patterns, whatever their initial pose."""

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats, tangent_frames
from morphosphere.surface.registration.grid import blurred, coarsened, grid, standardised
from morphosphere.surface.registration.lookup import looked_up, tabulated

_LEVEL = 4
_BLUR = 2
_POLE_LEVEL = 3
_RINGS, _SPINS = 16, 40
_CANDIDATES = 4
_APART = np.radians(25)
_ROUGH_TURNS = np.radians([4, 2])
_FINE_TURNS = np.radians([1, 0.5, 0.25, 0.12, 0.06])
_MOST_REPEATS = 10


def best_rotation(moving: Floats, fixed: Floats) -> Floats:
    """The matrix R that maximises the correlation of moving(x) with fixed(R x).

    Both are maps (n,) on icospheres. All rotations are scanned about 9 degrees apart, and the
    best few that are distinct are refined.
    """
    moving, fixed = (
        standardised(blurred(coarsened(values[:, None], _LEVEL), _BLUR))[:, 0]
        for values in (moving, fixed)
    )
    table = tabulated(fixed)
    starts = _distinct_best(*_scan(tabulated(moving), table))
    rough = [_refine(start.as_matrix(), moving, table, _ROUGH_TURNS) for start in starts]
    best, _ = min(rough, key=lambda pair: pair[1])
    return _refine(best, moving, table, _FINE_TURNS)[0]


def rotated(points: Floats, rotation: Floats) -> Floats:
    """Apply one matrix (3, 3), or each of many (k, 3, 3), to points (n, 3)."""
    return np.asarray(points @ np.swapaxes(rotation, -1, -2))


def _scan(moving: Floats, fixed: Floats) -> tuple[Rotation, Floats]:
    """For each place that the pole can go, the best spin about it, found by FFT along rings.

    Both maps are tables.
    """
    spins = 2 * np.pi * np.arange(_SPINS) / _SPINS
    polar, azimuth = np.meshgrid(np.pi * (np.arange(_RINGS) + 0.5) / _RINGS, spins, indexing="ij")
    radii = np.sin(polar)
    rings = np.stack([radii * np.cos(azimuth), radii * np.sin(azimuth), np.cos(polar)], axis=-1)
    poles = grid(_POLE_LEVEL).vertices
    frames = np.stack([*tangent_frames(poles), poles], axis=-1)
    own, seen = (
        looked_up(table, rings.reshape(-1, 3), turns).reshape(-1, _RINGS, _SPINS)
        for table, turns in ((moving, np.eye(3)[None]), (fixed, frames))
    )
    spectra = np.fft.rfft(seen) * np.fft.rfft(radii * own).conj()
    scores = np.fft.irfft(spectra.sum(axis=1), _SPINS)
    about_pole = Rotation.from_rotvec(np.outer(spins[scores.argmax(axis=1)], [0, 0, 1]))
    return Rotation.from_matrix(frames) * about_pole, scores.max(axis=1)


def _distinct_best(rotations: Rotation, scores: Floats) -> list[Rotation]:
    chosen = []
    for _ in range(_CANDIDATES):
        chosen.append(rotations[int(scores.argmax())])
        scores = np.where((rotations * chosen[-1].inv()).magnitude() < _APART, -np.inf, scores)
    return chosen


def _refine(
    rotation: Floats, moving: Floats, table: Floats, angles: Floats
) -> tuple[Floats, float]:
    """Compass search: turn by each angle about the axes while that lowers the squared mismatch."""

    def mismatches(trials: Floats) -> Floats:
        seen = looked_up(table, grid(_LEVEL).vertices, trials)
        return np.asarray(((seen - moving) ** 2).mean(axis=-1))

    least = float(mismatches(rotation[None])[0])
    for angle in angles:
        turns = Rotation.from_rotvec(angle * np.vstack([np.eye(3), -np.eye(3)])).as_matrix()
        for _ in range(_MOST_REPEATS):
            found = mismatches(turns @ rotation)
            if found.min() >= least:
                break
            rotation, least = turns[found.argmin()] @ rotation, float(found.min())
    return rotation, least
