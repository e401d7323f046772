"""Means and modes on manifolds, against pyriemann and SciPy. Run with one thread."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
from pyriemann.geometry.base import expm, invsqrtm, logm, sqrtm
from pyriemann.geometry.mean import mean_logeuclid, mean_riemann
from pyriemann.geometry.median import median_riemann
from pyriemann.tangentspace import TangentSpace
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA

from morphosphere import manifolds
from timing import COMMAND, SUBJECTS, heading, row, timed, timed_command

PEOPLE, VOXELS, PEER_VOXELS = 50, 100_000, 5_000
TOLERANCE = 1e-8
TENSORS = manifolds.SPD(3)
rng = np.random.default_rng(0)


def tensors(voxels):
    """White-matter tensors in random directions, about 0.5 apart from their mean."""
    axes = Rotation.random(voxels, rng=rng).as_matrix()
    means = axes * [1.7e-3, 4e-4, 3e-4] @ axes.mT
    return np.array(
        [TENSORS.unchart(means, rng.normal(0, 0.2, (voxels, 6))) for _ in range(PEOPLE)]
    )


def batched_pyriemann(points):
    """pyriemann's matrix functions on all voxels at once, with full steps: its fastest use."""
    means, active = points.mean(axis=0), np.arange(points.shape[1])
    while len(active):
        root, whitener = sqrtm(means[active]), invsqrtm(means[active])
        steps = logm(whitener @ points[:, active] @ whitener).mean(axis=0)
        means[active] = root @ expm(steps) @ root
        active = active[np.linalg.norm(steps, axis=(1, 2)) > TOLERANCE]
    return means


def tensor_means():
    points = tensors(VOXELS)
    few = np.ascontiguousarray(points[:, :PEER_VOXELS])
    by_voxel = np.ascontiguousarray(few.swapaxes(0, 1))
    heading(
        f"Means of {PEOPLE} tensors at {VOXELS:,} voxels; peer scaled from {PEER_VOXELS:,}",
        *("Metric", "Peer", "Peer s", "Ours s", "Ratio", "Largest distance between results"),
    )
    peers = {
        TENSORS: {
            "`mean_riemann`": lambda: mean_riemann(by_voxel, tol=TOLERANCE),
            "batched `logm`": lambda: batched_pyriemann(few),
        },
        manifolds.LogEuclidean(3): {"`mean_logeuclid`": lambda: mean_logeuclid(by_voxel)},
    }
    for space, calls in peers.items():
        manifolds.frechet_mean(space, points[:, :9])
        ours, mean = timed(
            lambda s=space: manifolds.frechet_mean(s, points, tolerance=TOLERANCE), 3
        )
        for name, call in calls.items():
            seconds, theirs = timed(call, 3)
            seconds *= VOXELS / PEER_VOXELS
            gap = space.distance(mean.point[:PEER_VOXELS], theirs).max()
            row(type(space).__name__, name, seconds, ours, seconds / ours, gap)
    heading("`frechet-mean`, on float32 files", "Voxels", "File MB", "s", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "points.npy")
        for voxels in (1, VOXELS):
            np.save(path, points[:, :voxels].astype(np.float32))
            cost = timed_command(
                COMMAND, "frechet-mean", path, "--manifold=spd", "--out-dir", folder
            )
            row(voxels, path.stat().st_size / 1e6, *cost)


def single_sets():
    upper = np.loadtxt(SUBJECTS.parent / "connectomes/train_FNC.csv", delimiter=",", skiprows=1)
    matrices, (above, below) = np.tile(np.eye(28), (86, 1, 1)), np.triu_indices(28, 1)
    matrices[:, above, below] = matrices[:, below, above] = upper[:, 1:]
    space, few = manifolds.SPD(28), tensors(1)[:, 0]
    first, second = (Rotation.random(200_000, rng=rng).as_matrix() for _ in range(2))
    cases = {
        "Mean of 86 connectomes": (
            lambda: mean_riemann(matrices, tol=TOLERANCE),
            lambda: manifolds.frechet_mean(space, matrices, tolerance=TOLERANCE),
        ),
        "Their median": (
            lambda: median_riemann(matrices, tol=TOLERANCE, maxiter=200),
            lambda: manifolds.frechet_mean(space, matrices, power=1, tolerance=TOLERANCE),
        ),
        "Their tangent PCA": (
            lambda: PCA(4).fit(TangentSpace().fit_transform(matrices)),
            lambda: manifolds.TangentPCA(space, 4).fit(matrices),
        ),
        "Mean of 50 tensors": (
            lambda: mean_riemann(few, tol=TOLERANCE),
            lambda: manifolds.frechet_mean(TENSORS, few, tolerance=TOLERANCE),
        ),
        "Log maps of 200,000 rotations (SciPy)": (
            lambda: Rotation.from_matrix(first.mT @ second, assume_valid=True).as_rotvec(),
            lambda: manifolds.Rotations(3).chart(first, second),
        ),
    }
    heading("Single sets, against pyriemann", "Task", "Peer ms", "Ours ms", "Ratio")
    for name, calls in cases.items():
        theirs, ours = (1000 * timed(call)[0] for call in calls)
        row(name, theirs, ours, theirs / ours)


def sphere_means():
    heading("Spheres, 80 people, float32", "Size", "Voxels", "Mean s", "Log maps s")
    for size, voxels in ((45, 20_000), (300, 2_000)):
        space = manifolds.Sphere(size)
        points = space.nearest(1 + 0.3 * rng.standard_normal((80, voxels, size), np.float32))
        seconds, mean = timed(lambda s=space, p=points: manifolds.frechet_mean(s, p).point, 3)
        logs, _ = timed(lambda s=space, m=mean, p=points: manifolds.normal_coordinates(s, m, p), 3)
        row(size, voxels, seconds, logs)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Convergence not reached")
    tensor_means()
    single_sets()
    sphere_means()
