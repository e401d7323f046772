"""Improve a transform between two images at one resolution."""

import copy
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, row_norm
from morphosphere.core.volume import Volume
from morphosphere.manifolds.rotations import Rotations
from morphosphere.registration.pyramid import sample
from morphosphere.registration.similarity import Metric, Similarity, similarity

Model = Literal["rigid", "affine"]
# From a matrix to the similarity, and its derivative (n, 3) by the place of each point.
Objective = Callable[[Floats], tuple[float, Floats]]
_LEAST_SAMPLES = 60
_ROUNDS = 4
_STEPS = 40
_LONGEST_STEP = 2.0
_SAME_OVERLAP = 0.01


class Registration(NamedTuple):
    """``matrix`` (4, 4) takes points of the fixed image to those of the moving one, in RAS mm.

    That is the direction which resamples the moving image onto the fixed grid. ``information``
    is the similarity in nats, ``overlap`` the share of the fixed image that the moving one
    covers, and ``residual`` the last step, in mm.
    """

    matrix: Floats
    information: float
    overlap: float
    residual: float
    converged: bool

    @property
    def evidence(self) -> float:
        """Ranks rival transforms. A small overlap can look well matched by chance."""
        return self.information * self.overlap


class ImageLevel:
    """Two images of like resolution, and points scattered over the fixed one.

    Slices must lie in the plane z = 0, and stay in it.
    """

    def __init__(
        self, fixed: Volume, moving: Volume, spacing: float, metric: Metric, samples: int
    ) -> None:
        self.fixed, self.moving, self.spacing, self.metric = fixed, moving, spacing, metric
        self.points = scattered(fixed, samples)
        self.values, gradients, _ = sample(fixed, self.points, np.eye(4))
        edges = row_norm(gradients)
        self.edges = np.sqrt(edges / max(edges.max(), 1e-12))
        self.size = 2 if fixed.grid[2] == 1 else 3

    def facing(self, moving: Volume, kept: Booleans) -> "ImageLevel":
        """Some of the same points, against another image."""
        other = copy.copy(self)
        other.moving, other.points = moving, self.points[kept]
        other.values, other.edges = self.values[kept], self.edges[kept]
        return other

    def scored(self, matrix: Floats) -> Registration:
        """A matrix with its similarity and overlap, as it stands; 0 if too little overlaps."""
        values, _, inside = sample(self.moving, self.points, matrix)
        if inside.sum() < _LEAST_SAMPLES:
            return Registration(matrix, 0.0, 0.0, np.inf, False)
        information = self._measure(inside)(values[inside])[0]
        return Registration(matrix, information, float(inside.mean()), np.inf, False)

    def refined(self, matrix: Floats, model: Model, tolerance: float) -> Registration:
        """Climb until steps are below ``tolerance`` spacings.

        The overlap is held still during each round, so that nothing is gained by changing it.
        """
        result, used = Registration(matrix, 0.0, 0.0, np.inf, False), None
        for _ in range(_ROUNDS):
            inside = sample(self.moving, self.points, result.matrix).inside
            if inside.sum() < _LEAST_SAMPLES:
                return Registration(result.matrix, 0.0, 0.0, np.inf, False)
            if (
                used is not None
                and result.converged
                and (inside != used).sum() < _SAME_OVERLAP * used.sum()
            ):
                break
            used = inside
            matrix, information, step = self._climb(
                result.matrix, self.points[used], self.objective(used), model, tolerance
            )
            result = Registration(
                matrix, information, float(used.mean()), step * self.spacing, step < tolerance
            )
        return result

    def objective(self, inside: Booleans) -> Objective:
        """What is climbed, on some of the points."""
        points, measure = self.points[inside], self._measure(inside)

        def forces(matrix: Floats) -> tuple[float, Floats]:
            values, gradients, _ = sample(self.moving, points, matrix)
            information, slopes = measure(values)
            gradients *= slopes[:, None]
            return information, gradients

        return forces

    def _measure(self, inside: Booleans) -> Similarity:
        return similarity(self.metric, self.values[inside], self.edges[inside])

    def _climb(
        self, matrix: Floats, points: Floats, objective: Objective, model: Model, tolerance: float
    ) -> tuple[Floats, float, float]:
        """BFGS, from the Hessian that the samples' scores give. Returns the last step's length."""
        motions = _motions(points, model, self.size) * self.spacing
        flat, homogeneous = (
            motions[:, :3].reshape(len(motions), 12),
            np.column_stack([points, np.ones(len(points))]),
        )

        def survey(trial: Floats) -> tuple[float, Floats, Floats]:
            information, forces = objective(trial)
            return information, flat @ (forces.T @ homogeneous).ravel(), forces

        information, gradient, forces = survey(matrix)
        some = slice(None, None, 1 + len(points) // 4000)
        scores = (forces[some, :, None] * homogeneous[some, None]).reshape(-1, 12) @ flat.T
        hessian = scores.T @ scores * len(points) ** 2 / len(scores)
        hessian += (1e-4 * np.trace(hessian) + 1e-12) * np.eye(len(hessian))
        length = np.inf
        for count in range(_STEPS):
            step = np.linalg.solve(hessian, gradient)
            step /= max(1, np.linalg.norm(step) / _LONGEST_STEP)
            while True:
                length = float(np.linalg.norm(step))
                trial = matrix @ _exponential(np.tensordot(step, motions, 1))
                gained, new_gradient, _ = survey(trial)
                if gained > information:
                    break
                if length < tolerance:
                    return matrix, information, length
                step /= 3
            change, expected = gradient - new_gradient, hessian @ step
            matrix, information, gradient = trial, gained, new_gradient
            if (bend := change @ step) <= 0:
                hessian /= 3
                continue
            if count == 0:
                hessian, expected = (
                    each * bend / (expected @ step) for each in (hessian, expected)
                )
            hessian += np.outer(change, change) / bend - np.outer(expected, expected) / (
                expected @ step
            )
            if length < tolerance and count:
                break
        return matrix, information, length


class JointLevel(ImageLevel):
    """To refine on a weighted sum of two levels, whose moving images share a grid."""

    def __init__(self, first: ImageLevel, second: ImageLevel, weight: float) -> None:
        self.first, self.second, self.weight = first, second, weight
        self.moving, self.spacing, self.size = first.moving, first.spacing, first.size
        self.points = np.vstack([first.points, second.points])

    def objective(self, inside: Booleans) -> Objective:
        """``inside`` covers the first level's points, and then the second's."""
        own, other = np.split(inside, [len(self.first.points)])
        first, second = self.first.objective(own), self.second.objective(other)

        def forces(matrix: Floats) -> tuple[float, Floats]:
            (one, pulls), (two, more) = first(matrix), second(matrix)
            return one + self.weight * two, np.vstack([pulls, self.weight * more])

        return forces


def _exponential(motion: Floats) -> Floats:
    """Pade's approximation, which is exact to the fourth order and keeps a rigid motion rigid."""
    even = np.eye(4) + motion @ motion / 12
    return np.asarray(np.linalg.solve(even - motion / 2, even + motion / 2))


def _motions(points: Floats, model: Model, size: int) -> Floats:
    """Generators (k, 4, 4) of the model, each of which moves the points by 1 mm, in the RMS."""
    linear = (
        Rotations(size).generators
        if model == "rigid"
        else np.eye(size * size).reshape(-1, size, size)
    )
    centre = points.mean(axis=0)[:size]
    offsets = points[:, :size] - centre
    spread = offsets.T @ offsets / len(points) + 1e-6 * np.eye(size)
    linear = linear / np.sqrt(np.einsum("kij,jl,kil->k", linear, spread, linear))[:, None, None]
    motions = np.zeros((len(linear) + size, 4, 4))
    motions[size:, :size, :size], motions[size:, :size, 3] = linear, -linear @ centre
    motions[:size, :size, 3] = np.eye(size)
    return motions


def scattered(volume: Volume, most: int) -> Floats:
    """A random point in each cell of a lattice. Voxel centres would favour whole-voxel shifts."""
    extent = np.array(volume.grid) - 1
    spanned = extent[extent > 0]
    cell = max(0.75, (spanned.prod() / most) ** (1 / len(spanned)))
    cells = np.maximum(np.round(extent / cell), 1).astype(int)
    corners = np.indices(tuple(cells)).reshape(3, -1).T
    indices = (corners + np.random.default_rng(0).random(corners.shape)) * extent / cells
    return np.asarray(indices @ volume.affine[:3, :3].T + volume.affine[:3, 3])
