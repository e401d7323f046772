"""Average repeated scans of one head, without favouring any of them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats, row_norm
from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.core.limits import MAX_VOXELS
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.manifolds.rotations import Rotations
from morphosphere.registration.cohort import centred
from morphosphere.registration.images import register_images

# Finer detail is mostly noise, and coarser is mostly shading.
_DETAIL_MM = (2.0, 6.0)
# Real rescans gave 0.98, and different people 0.2 to 0.4.
_LEAST_CORRELATION = 0.75


class RunAverage(NamedTuple):
    """``matrices`` take points of the average to each run, and move the head by ``shifts`` mm.

    ``correlation`` is the least between two runs' detail, once they are aligned.
    """

    image: Volume
    matrices: list[Floats]
    shifts: Floats
    correlation: float


def average_runs(runs: Sequence[Volume], names: Sequence[str] = ()) -> RunAverage:
    """In the runs' mean pose, at their finest voxel size, and whatever their order.

    Every run is registered rigidly to every other, and is interpolated once, by cubic splines.
    Each is scaled to the same brightness. Refuses runs that do not show the same head alike.
    """
    names = names or [f"run {k + 1}" for k in range(len(runs))]
    if len(runs) < 2 or any(1 in run.grid or run.values.ndim != 3 for run in runs):
        raise InputError("averaging needs two or more images, each with three dimensions.")
    runs = [run.upright() for run in runs]
    matrices = [_from_the_mean(k, runs, names) for k in range(len(runs))]
    grid, affine = _shared_grid(runs, matrices)
    moved = threaded_map(lambda k: _resampled(runs[k], matrices[k], grid, affine), range(len(runs)))
    values, seen = (np.array(part) for part in zip(*moved, strict=True))
    sample, common = values[:, ::2, ::2, ::2], seen[:, ::2, ::2, ::2].all(axis=0)
    head = common & np.any([one > one.mean() for one in sample], axis=0)
    correlation = _least_correlation(sample, Volume(head, affine @ np.diag([2, 2, 2, 1])), names)
    levels = np.abs(sample[:, head]).mean(axis=1)
    values *= (levels.mean() / levels)[:, None, None, None]
    image = Volume(values.sum(axis=0) / seen.sum(axis=0, dtype=np.float32).clip(1), affine)
    points = np.column_stack([image.points_at(2 * np.argwhere(head)), np.ones(head.sum())])
    shifts = np.array([row_norm(points @ (matrix - np.eye(4)).T).mean() for matrix in matrices])
    return RunAverage(image, matrices, shifts, correlation)


def _from_the_mean(own: int, runs: Sequence[Volume], names: Sequence[str]) -> Floats:
    """The matrix from the mean pose to one run, by its own registrations to all the others."""
    matrices = []
    for other, run in enumerate(runs):
        try:
            matrices.append(np.eye(4) if other == own else register_images(runs[own], run).matrix)
        except (InputError, ConvergenceError) as error:
            raise InputError(f"{names[other]} cannot be moved onto {names[own]}: {error}") from None
    return centred(matrices)[own]


def _shared_grid(runs: Sequence[Volume], matrices: list[Floats]) -> tuple[tuple[int, ...], Floats]:
    """With the runs' mean axes and centre, their shortest voxel edges and their longest sides."""
    pairs = zip(runs, matrices, strict=True)
    posed = [
        Volume(run.values, np.linalg.solve(matrix, run.affine)).upright() for run, matrix in pairs
    ]
    size = np.min([run.voxel_size for run in posed], axis=0)
    grid = np.rint(np.max([run.voxel_size * run.grid for run in posed], axis=0) / size).astype(int)
    if grid.prod(dtype=float) > MAX_VOXELS:
        raise InputError(f"the average would have more than {MAX_VOXELS:,} voxels. Crop the runs.")
    centre = np.mean([run.points_at((np.array(run.grid) - 1) / 2) for run in posed], axis=0)
    affine = np.eye(4)
    affine[:3, :3] = Rotations(3).nearest(np.sum([run.axes for run in posed], axis=0)) * size
    affine[:3, 3] = centre - affine[:3, :3] @ (grid - 1) / 2
    return tuple(grid.tolist()), affine


def _resampled(
    run: Volume, matrix: Floats, grid: tuple[int, ...], affine: Floats
) -> tuple[Floats, Booleans]:
    """Its values, and where it has any. Linear interpolation would blur it."""
    to_run, defined = np.linalg.solve(run.affine, matrix @ affine)[:3], np.isfinite(run.values)
    values = np.where(defined, run.values, 0)
    moved = ndimage.affine_transform(values, to_run, 0, grid, np.float32, mode="mirror")
    seen = ndimage.affine_transform(defined, to_run, 0, grid, order=0, mode="grid-constant")
    return np.where(seen, moved.clip(values.min(), values.max()), 0), seen


def _least_correlation(images: Floats, mask: Volume, names: Sequence[str]) -> float:
    """Only inside the head, whose outline would match between people too."""
    head, widths = mask.values, [width / mask.voxel_size for width in _DETAIL_MM]
    masked = np.concatenate([images * head, head[None]], dtype=np.float32)
    fine, coarse = (ndimage.gaussian_filter(masked, w, axes=(1, 2, 3))[:, head] for w in widths)
    detail = fine[:-1] / fine[-1] - coarse[:-1] / coarse[-1]
    detail /= np.linalg.norm(detail, axis=1, keepdims=True).clip(1e-30)
    pairs = itertools.combinations(range(len(names)), 2)
    least, first, second = min((float(detail[a] @ detail[b]), a, b) for a, b in pairs)
    if least < _LEAST_CORRELATION:
        raise InputError(
            f"{names[first]} and {names[second]} do not show the same head alike: once aligned, "
            f"their detail correlates by {least:.2f}, where {_LEAST_CORRELATION} is needed. One "
            "may be of another person or contrast, or spoiled by motion. Leave it out."
        )
    return least
