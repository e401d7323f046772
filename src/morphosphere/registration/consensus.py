"""The bronze standard: poses that best explain many rigid registrations, and their accuracy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import spsolve
from scipy.special import chdtr, chdtri

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.manifolds.product import RigidMotions
from morphosphere.manifolds.rotations import Rotations, rotation_matrices, rotation_vectors
from morphosphere.registration.graph import NOISE_FLOOR, Loops, PoseGraph, moved, sizes

MAX_IMAGES = 3000
_FALSE_ALARMS = 1e-3
_SOFT_STEPS, _OPEN_STEPS, _MOST_STEPS = 8, 30, 100
_LEAST_FREEDOM = 1.5
_FAINT = 1e-7
_SETTLED = 1e-3


class Accuracy(NamedTuple):
    """Root mean square errors of one successful registration; NaN if too few loops check them.

    Each is the length of an error vector: in 3D, sqrt(3) times the noise about or along one axis.
    """

    rotation: float
    translation: float
    success: float


class Consensus(NamedTuple):
    """``transforms`` (images, ...) take points of image 0 to each image.

    For each registration: its ``errors`` (angle, shift of its centre) against the consensus, its
    squared Mahalanobis distance, whether it is an ``inlier``, and whether other inliers have
    ``checked`` it. ``residual`` is the last step, in standard deviations.
    """

    transforms: Floats
    errors: Floats
    mahalanobis: Floats
    inlier: Booleans
    checked: Booleans
    accuracy: dict[str, Accuracy]
    loops: Loops
    residual: float
    converged: bool


def bronze_standard(
    pairs: ArrayLike,
    matrices: ArrayLike,
    *,
    centres: ArrayLike | None = None,
    methods: Sequence[str] | None = None,
) -> Consensus:
    """Minimise the sum of min(Mahalanobis^2, chi^2) over registrations, in 2D or 3D.

    ``matrices`` (m, ...) take points of image ``pairs[:, 0]`` to ``pairs[:, 1]``, counted from
    0. Shifts are measured at ``centres`` in the fixed images, by default at the origin. Each of
    the ``methods`` gets noise levels of its own, estimated with the poses.
    """
    graph = _checked(pairs, matrices, centres)
    names, groups = np.unique(
        ["all"] * len(graph.pairs) if methods is None else methods, return_inverse=True
    )
    if len(groups) != len(graph.pairs):
        raise InputError(f"there are {len(groups)} methods for {len(graph.pairs)} registrations.")
    fit = _Fit(graph, groups)
    for count in range(_MOST_STEPS):
        before = fit.inlier
        residual = fit.improve(soft=count < _SOFT_STEPS, readmit=count < _OPEN_STEPS)
        if (
            converged := count > _SOFT_STEPS
            and residual < _SETTLED
            and np.array_equal(before, fit.inlier)
        ):
            break
    checked = fit.inlier & (fit.freedom.min(axis=1) > 0.01)
    accuracy = {}
    for group, name in enumerate(names.tolist()):
        own = groups == group
        known = fit.freedom[own & fit.inlier].sum(axis=0).min() > 0.5
        rotation, translation = np.sqrt(fit.variances[group] * fit.axes) * (1 if known else np.nan)
        accuracy[name] = Accuracy(
            float(rotation), float(translation), float(fit.inlier[own].mean())
        )
    transforms = np.linalg.solve(fit.poses, fit.poses[:1])
    return Consensus(
        transforms,
        fit.errors(),
        fit.mahalanobis,
        fit.inlier,
        checked,
        accuracy,
        graph.loops,
        residual,
        converged,
    )


def components(pairs: Integers, images: int) -> Integers:
    """A label for each image, shared by those that a chain of registrations joins."""
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (images, images))
    return np.asarray(connected_components(links, directed=False)[1])


def _checked(pairs: ArrayLike, matrices: ArrayLike, centres: ArrayLike | None) -> PoseGraph:
    pairs, size = np.asarray(pairs), np.shape(matrices)[-1] - 1
    if (
        pairs.shape != (len(np.asarray(matrices)), 2)
        or pairs.dtype.kind not in "iu"
        or pairs.min() < 0
    ):
        raise InputError("each matrix needs a pair of image numbers, counted from 0.")
    if pairs.max() >= MAX_IMAGES:
        raise InputError(f"there are {pairs.max() + 1:,} images; the limit is {MAX_IMAGES:,}.")
    if (pairs[:, 0] == pairs[:, 1]).any():
        raise InputError("an image is registered to itself.")
    if len(apart := np.flatnonzero(components(pairs, pairs.max() + 1))):
        raise InputError(f"no chain of registrations joins image 0 to {some_of(apart)}.")
    anchors = np.broadcast_to(0.0 if centres is None else centres, (len(pairs), size))
    return PoseGraph(pairs.astype(int), RigidMotions(size).checked(matrices), anchors.astype(float))


class _Fit:
    """Poses and noise, improved in turn. Columns of two are for rotation and for translation."""

    def __init__(self, graph: PoseGraph, groups: Integers) -> None:
        self.graph, self.groups, self.size = graph, groups, graph.centres.shape[1]
        self.axes = np.array([Rotations(self.size).dimension, self.size])
        self.limit = chdtri(self.axes.sum(), _FALSE_ALARMS)
        self.poses, tree = graph.first_poses()
        self.inlier = np.ones(len(groups), bool)
        # The share of a registration's variance that shows in its error: 1 - leverage.
        self.freedom = np.ones((len(groups), 2))
        self.freedom[tree] = 0
        self.variances = np.tile(NOISE_FLOOR**2, (groups.max() + 1, 1))
        self.mahalanobis = np.zeros(len(groups))

    def errors(self) -> Floats:
        fixed, moving = self.poses[self.graph.pairs.T]
        return sizes(np.linalg.solve(fixed, moving @ self.graph.matrices), self.graph.centres)

    def improve(self, *, soft: bool, readmit: bool) -> float:
        """Soft weights lead the way, since a hard limit would cut off loops that have drifted.

        In the end nothing is readmitted, or a registration at the limit could come and go for ever.
        """
        squares = self.errors() ** 2
        scaled = squares / np.maximum(self.freedom, 0.01)
        self._estimate_noise(squares, scaled, soft)
        variances = self.variances[self.groups]
        self.mahalanobis = (scaled / variances).sum(axis=1)
        self.inlier = (self.mahalanobis < self.limit) & (readmit | self.inlier)
        trust = 1 / (1 + (self.mahalanobis / self.limit) ** 2) if soft else self.inlier
        weights = np.maximum(trust, _FAINT / (1 + self.mahalanobis))[:, None] / variances
        leverage = np.column_stack([self._resistances(each) for each in weights.T]) / variances
        self.freedom = (1 + leverage * (1 - 2 * trust[:, None])).clip(0, 3)
        return self._step(weights)

    def _estimate_noise(self, squares: Floats, scaled: Floats, soft: bool) -> None:
        """First from a low quantile, which failures hardly move; then from the inliers."""
        usable = self.freedom.min(axis=1) > 0.01 if soft else self.inlier
        kept = chdtr(self.axes.sum() + 2, self.limit) / (1 - _FALSE_ALARMS)
        for group in range(len(self.variances)):
            own = usable & (self.groups == group)
            own = own if self.freedom[own].sum(axis=0).min() >= _LEAST_FREEDOM else usable
            if self.freedom[own].sum(axis=0).min() < 0.5:
                continue
            if soft:
                estimate = np.quantile(scaled[own], 0.35, axis=0) / chdtri(self.axes, 0.65)
            else:
                estimate = squares[own].sum(axis=0) / (
                    self.freedom[own].sum(axis=0) * self.axes * kept
                )
            self.variances[group] = np.maximum(estimate, NOISE_FLOOR**2)

    def _resistances(self, weights: Floats) -> Floats:
        """The variance of the consensus between each pair: their resistance in the graph."""
        (fixed, moving), count = self.graph.pairs.T, len(self.poses)
        links = sparse.coo_array((weights, (fixed, moving)), (count, count))
        system = laplacian(links + links.T).toarray()
        system[np.diag_indices(count)] *= 1 + 1e-12
        system[0, 0] += weights.max()
        inverse = np.linalg.inv(system)
        return np.asarray(
            inverse[fixed, fixed] + inverse[moving, moving] - 2 * inverse[fixed, moving]
        )

    def _step(self, weights: Floats) -> float:
        """One Gauss-Newton step, by small motions of the shared frame. Image 0 stays."""
        graph, turns, width = self.graph, self.axes[0], self.axes.sum()
        fixed, moving = self.poses[graph.pairs.T]
        through = moving @ graph.matrices
        ends = np.stack([moved(fixed, graph.centres), moved(through, graph.centres)], axis=1)
        twists = rotation_vectors(through[:, :-1, :-1] @ fixed[:, :-1, :-1].mT)
        roots = np.sqrt(np.repeat(weights, self.axes, axis=1))
        residuals = roots * np.hstack([twists, ends[:, 1] - ends[:, 0]])
        pivot, blocks = ends[:, 0].mean(axis=0), np.tile(np.eye(width), (len(ends), 2, 1, 1))
        generators = Rotations(self.size).generators
        blocks[..., turns:, :turns] = np.einsum("aij,msj->msia", generators, ends - pivot)
        blocks *= roots[:, None, :, None] * np.array([-1, 1])[:, None, None]
        layout = blocks.reshape(-1, width, width), graph.pairs.ravel(), 2 * np.arange(len(ends) + 1)
        jacobian = sparse.bsr_array(layout).tocsc()[:, width:]
        normal = jacobian.T @ jacobian
        normal += sparse.diags_array(1e-12 * normal.diagonal())
        steps = spsolve(normal.tocsc(), -(jacobian.T @ residuals.ravel())).reshape(-1, width)
        rotations = rotation_matrices(steps[:, :turns])
        motions = RigidMotions(self.size).join(
            [rotations, steps[:, turns:] + pivot - rotations @ pivot]
        )
        self.poses[1:] = motions @ self.poses[1:]
        return float(np.abs(jacobian @ steps.ravel()).max())
