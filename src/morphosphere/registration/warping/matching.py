"""Diffeomorphic registration of two images, by their local correlation.

Small smooth steps are composed, from coarse to fine. Each is a Gauss-Newton step on the squared
correlation in a window about each voxel, which shading does not disturb. A window whose
correlation has the wrong sign for the two contrasts is no match, and has no say.
"""

import math
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.core.images import NibabelImage, as_volume
from morphosphere.core.volume import Volume
from morphosphere.registration.pyramid import prepared
from morphosphere.registration.warping.climbing import Schedule, climb
from morphosphere.registration.warping.contrast import (
    Turns,
    likely_turns,
    shared_information,
    turned,
)
from morphosphere.registration.warping.lattice import (
    blurred_where_known,
    doubled,
    pulled,
    still,
)
from morphosphere.registration.warping.warp import Warp, closed_warp, unfolded

_USUAL_VOXELS, _MOST_VOXELS = 1_000_000, 40_000_000
_COARSEST_SIDE, _VOTING_SIDE, _MARGIN = 12, 48, 2
_BLUR, _REFINED_FROM = 0.45, 0.8


class Matched(NamedTuple):
    """``correlation`` is the RMS local correlation, and ``residual`` the last step's RMS, in mm."""

    warp: Warp
    correlation: float
    residual: float


def register_diffeomorphic(
    fixed: Volume | NibabelImage,
    moving: Volume | NibabelImage,
    matrix: Floats,
    *,
    spacing: float | None = None,
    masked: bool = False,
    schedule: Schedule = Schedule(),  # noqa: B008
) -> Matched:
    """Refine an affine ``matrix``, as from ``register_images``, to a warp that has no folds.

    ``spacing`` is that of the warp's lattice in mm: by default the coarser image's, or as fine as
    a million voxels allow. Zeros and NaN in ``masked`` images are unknown; in others they are
    background, and outlines are matched too. Storage order and threads do not change the result.
    """
    fixed, moving = as_volume(fixed), as_volume(moving)
    target, source = (_scaled(*own, masked) for own in ((fixed, "fixed"), (moving, "moving")))
    finest = _spacing(target, source, spacing)
    side = float(np.median(target.voxel_size * target.grid))
    levels = min(len(schedule.rounds), 1 + int(math.log2(max(side / finest / _COARSEST_SIDE, 1))))
    pair = _Pair(target, source, matrix, schedule)
    lattices = [_Lattice.around(target, finest * 2**level) for level in range(levels)]
    turns, steps = pair.best_start(lattices, pair.relations(side, levels))
    # A turn merges tissues, so the finest level sees the images as they are.
    steps, correlation, last = pair.refined(
        lattices[0], steps, 0, turns if turns == Turns() else None
    )
    return Matched(closed_warp(matrix, lattices[0].affine, steps), correlation, last * finest)


class _Lattice(NamedTuple):
    grid: tuple[int, ...]
    affine: Floats
    size: float

    @classmethod
    def around(cls, image: Volume, size: float) -> "_Lattice":
        """Cubic voxels along the image's axes, around what it shows."""
        box = bounding_box(image.values > 0)
        ends = np.array([[part.start, part.stop - 1] for part in box]).T
        grid = np.ceil(np.ptp(ends, axis=0) * image.voxel_size / size - 1e-3) + 1 + 2 * _MARGIN
        grid[np.array(image.grid) == 1] = 1
        linear = image.axes * size
        corner = image.points_at(ends.mean(axis=0)) - linear @ (grid - 1) / 2
        affine = np.vstack([np.column_stack([linear, corner]), [0, 0, 0, 1]])
        return cls(tuple(map(int, grid)), affine, size)

    def values(
        self, image: Volume, matrix: Floats | None = None, steps: Floats | None = None
    ) -> Floats:
        """The image at the lattice's points, after any steps and then any matrix."""
        placed = self.affine if matrix is None else matrix @ self.affine
        steps = still(self.grid) if steps is None else steps
        to_image = np.linalg.solve(image.affine, placed)
        return np.asarray(pulled(image.values[None], to_image, steps, bounded=True)[0])


class _Pair(NamedTuple):
    """Images from 0 to 1. Their relation is ``Turns``, or None if either sign is a match."""

    fixed: Volume
    moving: Volume
    matrix: Floats
    schedule: Schedule

    def relations(self, side: float, levels: int) -> list[Turns | None]:
        """Backgrounds do not vote, since two outlines agree whatever lies within them."""
        if self.schedule.same_contrast:
            return [Turns()]
        if levels == 1:  # There is no coarse level on which to try any.
            return [None]
        size = max(side / _VOTING_SIDE, _spacing(self.fixed, self.moving, None))
        fixed, moving = (
            _for_lattice(one.with_values(np.where(one.values > 0, one.values, np.nan)), size)
            for one in (self.fixed, self.moving)
        )
        lattice = _Lattice.around(self.fixed, size)
        return likely_turns(lattice.values(fixed), lattice.values(moving, self.matrix))

    def best_start(
        self, lattices: list[_Lattice], rivals: list[Turns | None]
    ) -> tuple[Turns | None, Floats]:
        """The relation whose coarse levels leave the images with most in common, and its steps."""
        starts, failures = {}, []
        for turns in rivals:
            try:
                starts[turns] = self._start(lattices, turns)
            except (ConvergenceError, InputError) as error:
                # A wrong relation can fold a warp beyond repair, or turn a binary image blank.
                failures.append(error)
        if not starts:
            raise failures[0]
        if len(starts) == 1:
            return starts.popitem()
        # Neither image is blurred, since a mixture of tissues has no one counterpart.
        values = lattices[0].values
        wanted = values(self.fixed)
        return max(
            starts.items(),
            key=lambda own: shared_information(wanted, values(self.moving, self.matrix, own[1])),
        )

    def refined(
        self, lattice: _Lattice, steps: Floats, level: int, turns: Turns | None
    ) -> tuple[Floats, float, float]:
        """The results of one level's climb."""
        model, image = (
            _for_lattice(turned(*own), lattice.size)
            for own in zip((self.fixed, self.moving), turns or Turns(), strict=True)
        )
        to_image = np.linalg.solve(image.affine, self.matrix @ lattice.affine)
        schedule = self.schedule._replace(same_contrast=turns is not None)
        return climb(lattice.values(model), image.values[None], to_image, steps, level, schedule)

    def _start(self, lattices: list[_Lattice], turns: Turns | None) -> Floats:
        """The steps of all coarser levels, on the finest lattice."""
        steps = still(lattices[-1].grid)
        for level in range(len(lattices) - 1, 0, -1):
            own, finer = lattices[level], lattices[level - 1]
            steps = unfolded(self.refined(own, steps, level, turns)[0], closed=False)
            steps = 2 * pulled(steps, np.linalg.solve(own.affine, finer.affine), still(finer.grid))
        return steps


def _scaled(image: Volume, name: str, masked: bool) -> Volume:
    """From 0 to 1, with NaN for what is unknown."""
    scaled = prepared(image, name)
    if masked:
        known = image.with_values(np.nan_to_num(image.values) != 0).upright()
        corner = np.rint(known.indices_of(scaled.affine[None, :3, 3])[0]).astype(int)
        scaled.values[~known.values[*map(slice, corner, corner + scaled.grid)]] = np.nan
    return scaled


def _spacing(fixed: Volume, moving: Volume, asked: float | None) -> float:
    sides = (fixed.voxel_size * fixed.grid)[np.array(fixed.grid) > 1]
    if asked is None:
        own = max(one.voxel_size[np.array(one.grid) > 1].min() for one in (fixed, moving))
        return float(max(own, (sides.prod() / _USUAL_VOXELS) ** (1 / len(sides))))
    least = (sides.prod() / _MOST_VOXELS) ** (1 / len(sides))
    if not least <= asked <= sides.max() / 4:
        raise InputError(
            f"spacing must be {least:.2g} to {sides.max() / 4:.3g} mm for this image, not {asked}."
        )
    return asked


def _for_lattice(image: Volume, size: float) -> Volume:
    """Blurred where the lattice is coarser than the image, and else refined.

    A blur before the warp reaches further where the image is smaller, and that biases the warp.
    So there is as little as may be, even of the kind that linear interpolation adds.
    """
    widths = _BLUR * np.sqrt(np.maximum((size / image.voxel_size) ** 2 - 1, 0))
    image = image.with_values(blurred_where_known(image.values, widths))
    for axis in np.flatnonzero(image.voxel_size > _REFINED_FROM * size).tolist():
        image = doubled(image, axis)
    return image
