"""Register a cohort's images to their own average."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import expm, logm

from morphosphere.core.arrays import Floats
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.registration.images import register_images
from morphosphere.registration.pyramid import resample_image

_MEAN_STEPS = 8
_AVERAGED = 40


def register_cohort(read: Callable[[int], Volume], count: int) -> list[Floats]:
    """Affine matrices from a template to each image, whose mean logarithm is zero.

    The template thus has the cohort's mean pose and size. It is the average of up to 40 images,
    registered to the first; everyone is then registered to that, so no one image is favoured.
    """
    first, chosen = read(0), np.unique(np.linspace(0, count - 1, _AVERAGED).astype(int)).tolist()
    # On a wider grid, so that the first image's field of view cuts nobody off.
    margin = np.array(first.grid) // 4
    grid, affine = tuple(first.grid + 2 * margin), first.affine.copy()
    affine[:3, 3] -= affine[:3, :3] @ margin
    found = threaded_map(lambda i: register_images(first, read(i), model="affine").matrix, chosen)
    starts, total = dict(zip(chosen, found, strict=True)), np.zeros(grid, np.float32)
    for index, matrix in starts.items():
        total += resample_image(read(index), grid, affine, matrix).values
    average = Volume(total / len(starts), affine)

    def refined(index: int) -> Floats:
        return register_images(average, read(index), model="affine", start=starts.get(index)).matrix

    return _centred(threaded_map(refined, range(count)))


def _centred(matrices: list[Floats]) -> list[Floats]:
    """Move the template until the matrices' bi-invariant mean is the identity."""
    mean = matrices[0]
    for _ in range(_MEAN_STEPS):
        logs = [logm(np.linalg.solve(mean, matrix)).real for matrix in matrices]
        mean = mean @ expm(np.mean(logs, axis=0))
    return [matrix @ np.linalg.inv(mean) for matrix in matrices]
