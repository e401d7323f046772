"""The rotation that best matches two patterns, whatever their initial pose."""

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats, tangent_frames
from morphosphere.surface.registration.grid import blurred, coarsened, grid, locator, standardised

_LEVEL = 4
_BLUR = 2
_POLE_LEVEL = 3
_RINGS, _SPINS = 16, 40
_CANDIDATES = 4
_APART = np.radians(25)
_FIRST_STEP, _LAST_STEP = np.radians(4), np.radians(0.05)
_MOST_STEPS = 60


def best_rotation(moving: Floats, fixed: Floats) -> Floats:
    """The matrix R that maximises the correlation of moving(x) with fixed(R x).

    Both are maps (n,) on icospheres. All rotations are scanned about 9 degrees apart, and the
    best few that are distinct are refined.
    """
    moving, fixed = (
        standardised(blurred(coarsened(values[:, None], _LEVEL), _BLUR))[:, 0]
        for values in (moving, fixed)
    )
    refined = [_refine(start, moving, fixed) for start in _distinct_best(*_scan(moving, fixed))]
    return np.asarray(max(refined, key=lambda pair: pair[1])[0].as_matrix())


def rotated(points: Floats, rotation: Floats) -> Floats:
    """Apply one matrix (3, 3), or each of many (k, 3, 3), to points (n, 3)."""
    return np.asarray(np.einsum("...ij,nj->...ni", rotation, points))


def _sample(values: Floats, points: Floats) -> Floats:
    corners, weights = locator(_LEVEL).locate(points.reshape(-1, 3))
    return np.asarray(np.einsum("ni,ni->n", values[corners], weights).reshape(points.shape[:-1]))


def _scan(moving: Floats, fixed: Floats) -> tuple[Rotation, Floats]:
    """For each place that the pole can go, the best spin about it, found by FFT along rings."""
    spins = 2 * np.pi * np.arange(_SPINS) / _SPINS
    polar, azimuth = np.meshgrid(np.pi * (np.arange(_RINGS) + 0.5) / _RINGS, spins, indexing="ij")
    radii = np.sin(polar)
    rings = np.stack([radii * np.cos(azimuth), radii * np.sin(azimuth), np.cos(polar)], axis=-1)
    poles = grid(_POLE_LEVEL).vertices
    frames = np.stack([*tangent_frames(poles), poles], axis=-1)
    seen = _sample(fixed, rotated(rings.reshape(-1, 3), frames)).reshape(-1, _RINGS, _SPINS)
    spectra = np.fft.rfft(seen) * np.fft.rfft(radii * _sample(moving, rings)).conj()
    scores = np.fft.irfft(spectra.sum(axis=1), _SPINS)
    about_pole = Rotation.from_rotvec(np.outer(spins[scores.argmax(axis=1)], [0, 0, 1]))
    return Rotation.from_matrix(frames) * about_pole, scores.max(axis=1)


def _distinct_best(rotations: Rotation, scores: Floats) -> list[Rotation]:
    chosen = []
    for _ in range(_CANDIDATES):
        chosen.append(rotations[int(scores.argmax())])
        scores = np.where((rotations * chosen[-1].inv()).magnitude() < _APART, -np.inf, scores)
    return chosen


def _refine(rotation: Rotation, moving: Floats, fixed: Floats) -> tuple[Rotation, float]:
    """Compass search: turn about each axis, and halve the angle when no turn helps."""
    turns, step = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]), _FIRST_STEP
    for _ in range(_MOST_STEPS):
        trials = Rotation.from_rotvec(step * turns) * rotation
        seen = _sample(fixed, rotated(grid(_LEVEL).vertices, trials.as_matrix()))
        mismatches = ((seen - moving) ** 2).mean(axis=1)
        best = int(mismatches.argmin())
        rotation, step = trials[best], step if best else step / 2
        if step < _LAST_STEP:
            break
    return rotation, 1 - float(mismatches[best]) / 2
