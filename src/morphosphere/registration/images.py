"""Rigid and affine registration of two images."""

import math
from typing import get_args

import numpy as np

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.core.images import NibabelImage, as_volume
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.manifolds.rotations import Rotations
from morphosphere.registration.interior.review import reviewed
from morphosphere.registration.pyramid import least_width, prepared, pyramid
from morphosphere.registration.refinement import ImageLevel, Model, Registration
from morphosphere.registration.similarity import Metric
from morphosphere.registration.starts import distinct, searched, stretches

_COARSEST_VOXELS = 16
_SAMPLES = (2_000, 8_000, 20_000)
_FINEST_SAMPLES = 80_000
_KEPT = 4
_ROUGH, _FINE = 0.02, 0.002
# Of 30% more along one axis, and as much less along another.
_MOST_STRETCH = 1.3**2
_FAR_TURN = math.radians(45)


def register_images(
    fixed: Volume | NibabelImage,
    moving: Volume | NibabelImage,
    *,
    model: Model = "rigid",
    metric: Metric = "mi",
    start: Floats | None = None,
) -> Registration:
    """Find the matrix that takes points of ``fixed`` to the same anatomy in ``moving``.

    ``metric`` is mutual information, the correlation ratio of moving given fixed, or its bivariate
    form, which also uses the fixed image's gradient. Without a ``start``, the headers' own
    alignment competes with a search over all rotations. Two slices are registered in their plane.
    One image may be skull-stripped, since the detail within the outlines has the last word.
    The result never mirrors, and does not depend on storage order or threads.
    """
    fixed, moving = as_volume(fixed), as_volume(moving)
    for value, kind in ((model, Model), (metric, Metric)):
        if value not in get_args(kind):
            raise InputError(f"{value!r} is not one of {', '.join(get_args(kind))}.")
    fixed, moving = prepared(fixed, "fixed"), prepared(moving, "moving")
    if (1 in fixed.grid) != (1 in moving.grid):
        raise InputError("one image is a slice and the other a volume; both must be the same kind.")
    from_fixed: Floats = np.eye(4)
    from_moving = from_fixed
    if 1 in fixed.grid:
        (fixed, from_fixed), (moving, from_moving) = laid_flat(fixed), laid_flat(moving)
    given = np.linalg.solve(from_moving, (np.eye(4) if start is None else start) @ from_fixed)
    stages = levels(fixed, moving, metric)
    rivals = [_within_model(given, stages[0].size, model)]
    if start is None:
        rivals += searched(stages[0], fixed, moving)
    best = climb(stages, rivals, model)
    if not best.overlap:
        raise ConvergenceError(
            "the images have almost nothing in common at any pose that was tried."
        )
    best = reviewed(best, (fixed, moving), stages, rivals[0], model, search=start is None)
    _refuse_collapse(best.matrix, rivals[0])
    matrix = from_moving @ best.matrix @ np.linalg.inv(from_fixed)
    return best._replace(matrix=np.vstack([matrix[:3], [0, 0, 0, 1]]))


def levels(fixed: Volume, moving: Volume, metric: Metric) -> list[ImageLevel]:
    """Prepared images from coarse to fine. The finest is the resolution of the coarser image."""
    finest = max(v.voxel_size[np.array(v.grid) > 1].min() for v in (fixed, moving))
    width = least_width(fixed, moving)
    halvings = max(1, round(math.log2(width / _COARSEST_VOXELS / finest)))
    spacings = [float(finest * 2**level) for level in range(halvings + 1)]
    samples = [*(_SAMPLES[min(level, 2)] for level in range(halvings)), _FINEST_SAMPLES][::-1]
    stages = zip(
        pyramid(fixed, spacings), pyramid(moving, spacings), spacings, samples, strict=True
    )
    return [ImageLevel(f, m, spacing, metric, count) for f, m, spacing, count in stages][::-1]


def climb(stages: list[ImageLevel], rivals: list[Floats], model: Model) -> Registration:
    """Refine all starts coarsely, a few distinct ones at the next level, then only the best.

    A head on its side can win while it is a blur, and draw a right start away. So the first two
    always get a second look, also as they were given.
    Rivals are compared as rigid motions: an affine map could shrink its way into a larger overlap.
    """
    coarse, second = stages[:2]
    results = threaded_map(lambda start: coarse.refined(start, "rigid", _ROUGH), rivals)
    ranked = distinct(sorted(results, key=lambda result: -result.evidence), coarse)
    finalists = distinct([*ranked[:_KEPT], *results[:2]], coarse)
    results = threaded_map(lambda each: second.refined(each.matrix, "rigid", _ROUGH), finalists)
    unblurred = threaded_map(lambda start: second.refined(start, "rigid", _ROUGH), rivals[:2])
    best = max(results, key=lambda result: result.evidence)
    best = max(distinct([best, *unblurred], second), key=lambda result: result.evidence)
    for stage in stages[1:]:
        tolerance = _FINE if stage is stages[-1] else _ROUGH
        found = stage.refined(best.matrix, model, tolerance)
        if stage is not stages[-1] and _stretch(found.matrix, best.matrix) > _MOST_STRETCH:
            found = stage.refined(best.matrix, "rigid", tolerance)  # A blur cannot hold it.
        best = found
    return best


def _stretch(matrix: Floats, start: Floats) -> float:
    """The greatest change of length from the start, over the least."""
    return math.exp(np.ptp(stretches(matrix, start)))


def _refuse_collapse(matrix: Floats, start: Floats) -> None:
    """A wrong voxel size stretches, and a wrong header turns. Both together mean a lost search."""
    turn = Rotations(3).nearest(matrix[:3, :3] @ np.linalg.inv(start[:3, :3]))
    angle, stretch = np.arccos(np.clip((np.trace(turn) - 1) / 2, -1, 1)), _stretch(matrix, start)
    if angle > _FAR_TURN and stretch > _MOST_STRETCH:
        raise ConvergenceError(
            f"the best match turns by {np.degrees(angle):.0f} degrees and stretches one axis "
            f"{stretch:.1f} times as much as another, so it is unlikely to be right. Strip the "
            "skull from both images or from neither, or give a transform to start from."
        )


def laid_flat(image: Volume) -> tuple[Volume, Floats]:
    """A prepared slice moved into the plane z = 0, and the rigid matrix that takes it back."""
    order = np.argsort(np.array(image.grid) == 1, kind="stable")
    first, second = image.affine[:3, order[:2]].T
    normal, back = unit(np.cross(first, second)), np.eye(4)
    back[:3, :3] = np.column_stack([unit(first), np.cross(normal, unit(first)), normal])
    back[:3, 3] = normal * (normal @ image.affine[:3, 3])
    affine = np.linalg.solve(back, image.affine[:, [*order, 3]])
    affine[2], affine[:, 2] = np.eye(4)[2], np.eye(4)[2]
    return Volume(np.ascontiguousarray(image.values.transpose(order)), affine), back


def _within_model(matrix: Floats, size: int, model: Model) -> Floats:
    linear, result = matrix[:size, :size], np.eye(4)
    if model == "rigid" or np.linalg.det(linear) <= 1e-6:
        linear = Rotations(size).nearest(linear)
    result[:size, :size], result[:size, 3] = linear, matrix[:size, 3]
    return result
