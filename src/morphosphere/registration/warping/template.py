"""The sharp average of a cohort's masked images, in their mean shape."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.boxes import bounding_box
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.registration.warping.climbing import Schedule
from morphosphere.registration.warping.lattice import doubled, pulled, still
from morphosphere.registration.warping.matching import register_diffeomorphic
from morphosphere.registration.warping.warp import Warp

_AVERAGED = 40
# The lattice of each pass, in voxels of the template.
_PASSES = (2, 1.5)
_ROUGH = Schedule((8, 15, 15), window=2.5, fluid=1.5, elastic=0.25, same_contrast=True)
# The coarsest level is stiff, or it would bend to the ragged edges of real scans. The next bends
# freely, since a ventricle that it leaves too large is slow to shrink. The last windows are small,
# so that a local change of FA counts as contrast and not as shape. Sharpness differs from tract to
# tract, but on the coarsest level a match of it would hide the misfit between people.
_CLOSE = Schedule(
    (40, 30, 30),
    window=(1.8, 3, 2.5),
    fluid=(2, 1.25, 2.5),
    elastic=0,
    sharpness=(2, 2, 0),
    same_contrast=True,
)


def sharp_average(
    read: Callable[[int], Volume], matrices: Sequence[Floats], grid: tuple[int, ...], affine: Floats
) -> Volume:
    """Average up to 40 images through their affine matrices, and then twice through their warps.

    They are drawn by lot, since a cohort's order may follow its groups. Zeros are unknown.
    """
    chosen = sorted(np.random.default_rng(0).permutation(len(matrices))[:_AVERAGED].tolist())
    images = threaded_map(lambda index: _known(read(index)), chosen)
    starts = [Warp(matrices[index], np.eye(4), still((1, 1, 1))) for index in chosen]
    average = _mean(images, starts, grid, affine)

    def matched(target: Volume, spacing: float, index: int) -> Warp:
        own = images[index], starts[index].matrix
        found = register_diffeomorphic(target, *own, spacing=spacing, masked=True, schedule=_ROUGH)
        return found.warp

    for voxels in _PASSES:
        spacing = voxels * float(average.voxel_size.min())
        warps = threaded_map(partial(matched, average, spacing), range(len(images)))
        finer = (reduce(doubled, range(3), image) for image in images)
        average = _mean(finer if voxels == _PASSES[-1] else images, _centred(warps), grid, affine)
    return average


def warp_to(average: Volume, image: Volume, matrix: Floats) -> Warp:
    """Everyone starts afresh from their matrix, whether or not they are part of the average."""
    return register_diffeomorphic(average, image, matrix, masked=True, schedule=_CLOSE).warp


def _centred(warps: list[Warp]) -> list[Warp]:
    """Without their mean displacement, which is how far the average is from the mean shape."""
    lattice, grid = warps[0].lattice, warps[0].steps.shape[1:]
    steps = [pulled(w.steps, np.linalg.solve(w.lattice, lattice), still(grid)) for w in warps]
    mean = sum(steps[1:], steps[0]) / np.float32(len(steps))
    return [Warp(warp.matrix, lattice, own - mean) for warp, own in zip(warps, steps, strict=True)]


def _known(image: Volume) -> Volume:
    """Without its empty border, and with NaN for zeros."""
    part = image.cropped(bounding_box(image.values != 0))
    return part.with_values(np.ascontiguousarray(np.where(part.values != 0, part.values, np.nan)))


def _mean(
    images: Iterable[Volume], warps: list[Warp], grid: tuple[int, ...], affine: Floats
) -> Volume:
    """Where half or more of the images have a value; 0 elsewhere."""
    total, seen = np.zeros((2, *grid), np.float32)
    for image, warp in zip(images, warps, strict=True):
        values = warp.known_values(image, grid, affine)
        total += np.where(is_known := ~np.isnan(values), values, 0)
        seen += is_known
    return Volume(np.where(2 * seen >= len(warps), total / np.maximum(seen, 1), 0), affine)
