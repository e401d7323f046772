"""pyriemann and SciPy."""

import numpy as np

TOLERANCE = 1e-8


def batched_means(points):
    """pyriemann's matrix functions on all voxels at once, with full steps: its fastest use."""
    from pyriemann.geometry.base import expm, invsqrtm, logm, sqrtm

    means, active = points.mean(axis=1), np.arange(len(points))
    while len(active):
        root, whitener = sqrtm(means[active]), invsqrtm(means[active])[:, None]
        steps = logm(whitener @ points[active] @ whitener).mean(axis=1)
        means[active] = root @ expm(steps) @ root
        active = active[np.linalg.norm(steps, axis=(1, 2)) > TOLERANCE]
    return means


def central_values(clock, points, function, **_):
    from pyriemann.geometry import mean, median

    centre = {
        "batched": batched_means,
        "mean_logeuclid": mean.mean_logeuclid,
        "mean_riemann": lambda sets: mean.mean_riemann(sets, tol=TOLERANCE),
        "median_riemann": lambda sets: median.median_riemann(sets, tol=TOLERANCE, maxiter=200),
    }[function]
    if (array := np.load(points)).ndim == 3:
        found = clock(lambda: centre(array))
    else:
        sets = np.ascontiguousarray(array.swapaxes(0, 1))
        found = clock.in_part(lambda count: centre(sets[:count]), 1000, len(sets), "voxels")
    np.save("mean.npy", found)
    return found


def tangent_pca(clock, points, modes, **_):
    from pyriemann.tangentspace import TangentSpace
    from sklearn.decomposition import PCA

    array, model = np.load(points), PCA(modes)
    np.savetxt(
        "scores.tsv", clock(lambda: model.fit_transform(TangentSpace().fit_transform(array)))
    )
    np.save("modes.npy", model.components_)


def rotation_vectors(clock, points, **_):
    from scipy.spatial.transform import Rotation

    first, second = np.load(points)
    clock(lambda: Rotation.from_matrix(first.mT @ second, assume_valid=True).as_rotvec())
