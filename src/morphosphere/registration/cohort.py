"""Register a cohort's images, all of one contrast, to their own average."""

import contextlib
from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import expm, logm

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import ConvergenceError
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.registration.images import register_images
from morphosphere.registration.pyramid import resample_image

_MEAN_STEPS = 8
_AVERAGED = 40
_USUAL_TURN, _CLEARLY_BETTER = np.radians(40), 1.2
_LEAST_INFORMATION = 0.1


def register_cohort(read: Callable[[int], Volume], names: Sequence[str]) -> list[Floats]:
    """Affine matrices from a template to each image, whose mean logarithm is zero.

    The template thus has the cohort's mean pose and size. It is the average of up to 40 images,
    registered to the first; everyone is then registered to that, so no one image is favoured.
    """
    first, count = read(0), len(names)
    chosen = np.unique(np.linspace(0, count - 1, _AVERAGED).astype(int)).tolist()

    def registered(fixed: Volume, index: int, start: Floats | None = None) -> Floats:
        try:
            return _registered(fixed, read(index), start)
        except ConvergenceError as error:
            other = names[0] if fixed is first else "the others"
            raise ConvergenceError(
                f"{names[index]} cannot be registered to {other}: {error}"
            ) from error

    # On a wider grid, so that the first image's field of view cuts nobody off.
    margin = np.array(first.grid) // 4
    grid, affine = tuple(first.grid + 2 * margin), first.affine.copy()
    affine[:3, 3] -= affine[:3, :3] @ margin
    found = threaded_map(lambda index: registered(first, index), chosen)
    starts, total = dict(zip(chosen, found, strict=True)), np.zeros(grid, np.float32)
    for index, matrix in starts.items():
        total += resample_image(read(index), grid, affine, matrix).values
    average = Volume(total / len(starts), affine)
    return _centred(threaded_map(lambda i: registered(average, i, starts.get(i)), range(count)))


def _registered(fixed: Volume, moving: Volume, start: Floats | None = None) -> Floats:
    """People lie much alike in a scanner, so a far turn must fit clearly better than a near one."""
    found = register_images(fixed, moving, model="affine", metric="cr", start=start)
    if start is None and np.trace(found.matrix[:3, :3]) < 1 + 2 * np.cos(_USUAL_TURN):
        with contextlib.suppress(ConvergenceError):
            near = register_images(fixed, moving, model="affine", metric="cr", start=np.eye(4))
            found = near if _CLEARLY_BETTER * near.evidence > found.evidence else found
    if found.information < _LEAST_INFORMATION:
        raise ConvergenceError("the images have almost nothing in common.")
    return found.matrix


def _centred(matrices: list[Floats]) -> list[Floats]:
    """Move the template until the matrices' bi-invariant mean is the identity."""
    mean = matrices[0]
    for _ in range(_MEAN_STEPS):
        logs = [logm(np.linalg.solve(mean, matrix)).real for matrix in matrices]
        mean = mean @ expm(np.mean(logs, axis=0))
    return [matrix @ np.linalg.inv(mean) for matrix in matrices]
