"""Means and modes of tensors, connectomes and rotations."""

import numpy as np

from harness.case import Case, Peer
from morphosphere import manifolds as methods
from peers import manifolds as peers
from timing import DATA

PEOPLE = 50
VOXELS = (f"{PEOPLE} tensors at {{:,}} voxels", (1_000, 10_000, 100_000))


def saved(folder, points, manifold="spd"):
    np.save(folder / "points.npy", points)
    return {"points": folder / "points.npy", "manifold": manifold}


def tensors(folder, voxels):
    """White-matter tensors in random directions, about 0.5 apart from their mean."""
    from scipy.spatial.transform import Rotation

    rng = np.random.default_rng(0)
    axes = Rotation.random(voxels, rng=rng).as_matrix()
    means = axes * [1.7e-3, 4e-4, 3e-4] @ axes.mT
    points = [methods.SPD(3).unchart(means, rng.normal(0, 0.2, (voxels, 6))) for _ in range(PEOPLE)]
    return saved(folder, np.squeeze(points))


def connectomes(folder, count):
    """Of 28 regions. The 86 real ones are repeated as needed."""
    upper = np.loadtxt(DATA / "connectomes/train_FNC.csv", delimiter=",", skiprows=1)[:, 1:]
    matrices, (above, below) = np.tile(np.eye(28), (count, 1, 1)), np.triu_indices(28, 1)
    matrices[:, above, below] = matrices[:, below, above] = upper[np.arange(count) % len(upper)]
    return saved(folder, matrices)


def rotations(folder, count):
    from scipy.spatial.transform import Rotation

    return saved(folder, Rotation.random(2 * count, rng=0).as_matrix().reshape(2, count, 3, 3))


def directions(folder, voxels):
    noise = np.random.default_rng(0).standard_normal((80, voxels, 45), np.float32)
    return saved(folder, np.float32(methods.Sphere(45).nearest(1 + 0.3 * noise)), "sphere")


def mean(clock, points, manifold, power=2):
    spaces = {"spd": "SPD", "log-euclidean": "LogEuclidean", "sphere": "Sphere"}
    array = np.load(points)
    space = getattr(methods, spaces[manifold])(array.shape[-1])
    return clock(
        lambda: methods.frechet_mean(space, array, power=power, tolerance=peers.TOLERANCE)
    ).point


def pca(clock, points, modes, **_):
    array, estimator = np.load(points), methods.TangentPCA
    clock(lambda: estimator(methods.SPD(array.shape[-1]), modes).fit(array))


def log_maps(clock, points, **_):
    first, second = np.load(points)
    clock(lambda: methods.Rotations(3).chart(first, second))


def case(name, unit, sizes, inputs, function, *peers, node=None, **options):
    """On one thread, since no peer here uses more."""
    return Case(name, unit, sizes, inputs, function, node, options, peers, one_thread=True)


def pyriemann(name, **options):
    return Peer(f"pyriemann's `{name}`", peers.central_values, {"function": name}, **options)


BATCHED = Peer("pyriemann's `logm`, batched", peers.central_values, {"function": "batched"})
RIEMANN, FLAT, MEDIAN = map(pyriemann, ("mean_riemann", "mean_logeuclid", "median_riemann"))
PCA, SCIPY = Peer("pyriemann", peers.tangent_pca), Peer("SciPy", peers.rotation_vectors)
_REAL = ("{} connectomes", (None, 86, None), connectomes)
CASES = [
    case(
        "frechet-mean",
        *VOXELS,
        tensors,
        mean,
        BATCHED,
        RIEMANN._replace(up_to="usual"),
        node="frechet_mean",
    ),
    case("mean-log-euclidean", *VOXELS, tensors, mean, FLAT, manifold="log-euclidean"),
    case("mean-one-set", f"{PEOPLE} tensors", (1, None, None), tensors, mean, RIEMANN),
    case("mean-connectomes", *_REAL, mean, RIEMANN),
    case("median-connectomes", *_REAL, mean, MEDIAN, power=1),
    case("mean-sphere", "80 ODFs at {:,} voxels", (None, 20_000, None), directions, mean),
    case(
        "manifold-pca", _REAL[0], (20, 86, 860), connectomes, pca, PCA, node="manifold_pca", modes=4
    ),
    case("log-rotations", "{:,} rotations", (None, 200_000, None), rotations, log_maps, SCIPY),
]
