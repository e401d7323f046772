"""Register a cohort's images, all of one contrast, to their own average."""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from scipy.linalg import expm, logm
from scipy.ndimage import distance_transform_edt

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import ConvergenceError
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.registration.images import register_images
from morphosphere.registration.pyramid import resample_image

_MEAN_STEPS = 8
_AVERAGED, _ANCHORS = 40, 2
_USUAL_TURN, _CLEARLY_BETTER = np.radians(40), 1.2
_LEAST_INFORMATION = 0.1


def register_those_that_fit(
    read: Callable[[int], Volume], names: Sequence[str]
) -> list[Floats | ConvergenceError]:
    """Affine matrices from a template to each image, or the error where none can be found.

    Their mean logarithm is zero, so the template has the cohort's mean pose and size. It is the
    average of up to 40 images, registered to the first; everyone is then registered to that, so no
    one image is favoured. If most cannot be registered to the first, the second takes its place.
    """
    count = len(names)
    chosen = np.unique(np.linspace(0, count - 1, _AVERAGED).astype(int)).tolist()

    def registered(
        fixed: Volume, other: str, starts: dict[int, Floats], index: int
    ) -> Floats | ConvergenceError:
        try:
            return _registered(fixed, read(index), starts.get(index))
        except ConvergenceError as error:
            return ConvergenceError(f"{names[index]} cannot be registered to {other}: {error}")

    errors = []
    for anchor in chosen[:_ANCHORS]:
        first = read(anchor)
        found = threaded_map(partial(registered, first, names[anchor], {}), chosen)
        starts = _matrices(zip(chosen, found, strict=True))
        errors += [one for one in found if isinstance(one, ConvergenceError)]
        if 2 * len(starts) > len(chosen):
            break
    else:
        raise errors[0]
    average = _average(first, ((read(index), matrix) for index, matrix in starts.items()))
    found = threaded_map(partial(registered, average, "the others", starts), range(count))
    fitted = _matrices(enumerate(found))
    fitted = dict(zip(fitted, centred(list(fitted.values())) if fitted else [], strict=True))
    return [fitted.get(index, one) for index, one in enumerate(found)]


def _matrices(found: Iterable[tuple[int, Floats | ConvergenceError]]) -> dict[int, Floats]:
    return {index: one for index, one in found if not isinstance(one, ConvergenceError)}


def _average(first: Volume, placed: Iterable[tuple[Volume, Floats]]) -> Volume:
    """On a wider grid than the first image's, so that its field of view cuts nobody off.

    Where a field of view ends in tissue, it must leave no edge for others to be drawn to.
    """
    margin = np.array(first.grid) // 4
    grid, affine = tuple(first.grid + 2 * margin), first.affine.copy()
    affine[:3, 3] -= affine[:3, :3] @ margin
    total, seen = np.zeros((2, *grid), np.float32)
    for image, matrix in placed:
        view = Volume(np.ones(image.grid, np.float32), image.affine)
        total += resample_image(image, grid, affine, matrix).values
        seen += resample_image(view, grid, affine, matrix).values
    nearest = tuple(distance_transform_edt(seen == 0, return_distances=False, return_indices=True))
    return Volume(total[nearest] / seen[nearest], affine)


def _registered(fixed: Volume, moving: Volume, start: Floats | None = None) -> Floats:
    """People lie much alike in a scanner, so a far turn must fit clearly better than a near one."""
    register = partial(register_images, fixed, moving, model="affine", metric="cr")
    try:
        found = register(start=start)
    except ConvergenceError:
        found = register(start=np.eye(4))
    if start is None and np.trace(found.matrix[:3, :3]) < 1 + 2 * np.cos(_USUAL_TURN):
        with contextlib.suppress(ConvergenceError):
            near = register(start=np.eye(4))
            found = near if _CLEARLY_BETTER * near.evidence > found.evidence else found
    if found.information < _LEAST_INFORMATION:
        raise ConvergenceError("the images have almost nothing in common.")
    return found.matrix


def centred(matrices: list[Floats]) -> list[Floats]:
    """Move the template until the matrices' bi-invariant mean is the identity."""
    mean = matrices[0]
    for _ in range(_MEAN_STEPS):
        # SciPy warns of errors of 1e-13, which shifts in mm reach.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            logs = [logm(np.linalg.solve(mean, matrix)).real for matrix in matrices]
        mean = mean @ expm(np.mean(logs, axis=0))
    return [matrix @ np.linalg.inv(mean) for matrix in matrices]
