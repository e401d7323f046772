"""One image from many overlapping 2D frames."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.images import NibabelImage, as_volume
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.registration.consensus import Consensus, bronze_standard, components
from morphosphere.registration.frames import LEAST_OVERLAP, Frame, FrameMatch, refined, searched
from morphosphere.registration.graph import moved
from morphosphere.registration.images import laid_flat

MAX_FRAMES = 1000
MAX_PIXELS = 200_000_000
_LEAST_SIDE = 24
_FOLLOWING = 3
_MOST_STRANGERS = 100
_MOST_NEIGHBOURS = 12
# A match that a search found must stand out more than one that the consensus foretold.
_LEAST_SIGNIFICANCE, _LEAST_CORRELATION = 0.58, 0.5
_PLANE = np.ix_([0, 1, 3], [0, 1, 3])

Matches = dict[tuple[int, int], FrameMatch]


class Mosaic(NamedTuple):
    """The blended image, on the first placed frame's grid, and how many frames cover each pixel.

    ``transforms`` (frames, 4, 4) take points of the mosaic to each frame; they are NaN for a frame
    that is not ``placed``. ``consensus`` counts only the placed frames, in their plane, and
    ``pairs`` gives the frames of each of its registrations.
    """

    image: Volume
    coverage: Volume
    transforms: Floats
    placed: Booleans
    pairs: Integers
    consensus: Consensus


def build_mosaic(slices: Sequence[Volume | NibabelImage]) -> Mosaic:
    """Register overlapping frames, take the consensus of those registrations, and blend.

    Frames may be turned by any angle. The order of a video speeds the search up. NaN, and pixels
    that never change, are outside the field of view. The largest connected group is placed.
    """
    if not 2 <= len(slices) <= MAX_FRAMES:
        raise InputError(f"a mosaic takes 2 to {MAX_FRAMES:,} frames, not {len(slices):,}.")
    volumes = [as_volume(image) for image in slices]
    for index, image in enumerate(volumes):
        if image.values.ndim != 3 or min(image.grid) > 1 or sorted(image.grid)[1] < _LEAST_SIDE:
            raise InputError(
                f"frame {index + 1} has shape {image.values.shape}, where a slice of at least "
                f"{_LEAST_SIDE} x {_LEAST_SIDE} is needed."
            )
    flat, backs = zip(*(laid_flat(image.upright()) for image in volumes), strict=True)
    width = max(float((image.voxel_size * image.grid)[:2].max()) for image in flat)
    frames = threaded_map(lambda image: Frame(image, width), _within_view(list(flat)))
    matches = _discovered(frames)
    chosen, _, consensus = _agreed(matches, len(frames))
    matches |= _confirmed(frames, chosen, _in_space(consensus.transforms))
    chosen, pairs, consensus = _agreed(matches, len(frames))
    poses = _in_space(consensus.transforms)
    image, coverage = _blended([frames[index].image for index in chosen], poses)
    back, transforms = backs[chosen[0]], np.full((len(frames), 4, 4), np.nan)
    transforms[chosen] = np.array(backs)[chosen] @ poses @ np.linalg.inv(back)
    images = (Volume(each.values, back @ each.affine) for each in (image, coverage))
    return Mosaic(
        next(images), next(images), transforms, np.isfinite(transforms[:, 0, 0]), pairs, consensus
    )


def _within_view(images: list[Volume]) -> list[Volume]:
    """Blank the pixels that never change, such as those around a round field of view."""
    if len(images) < 3 or len({image.grid for image in images}) > 1:
        return images
    still = np.ones(images[0].grid, bool)
    for image in images[1:]:
        still &= image.values == images[0].values
    return [Volume(np.where(still, np.nan, image.values), image.affine) for image in images]


def _discovered(frames: list[Frame]) -> Matches:
    """Matches near in the sequence, then between the groups that those leave apart."""
    count, tried, matches = len(frames), set[frozenset[int]](), Matches()

    def search(index: int, others: Iterable[int]) -> None:
        new = [other for other in others if {index, other} not in tried]
        tried.update(frozenset((index, other)) for other in new)
        found = searched(frames[index], [frames[other] for other in new]) if new else []
        for other, match in zip(new, found, strict=True):
            if match and match.significance >= _LEAST_SIGNIFICANCE:
                matches[index, other] = match

    threaded_map(lambda i: search(i, range(i + 1, min(i + 1 + _FOLLOWING, count))), range(count))
    for index in range(count):
        groups = components(np.array(list(matches), int).reshape(-1, 2), count)
        if (groups == groups[index]).sum() <= count / 2:
            strangers = np.flatnonzero(groups != groups[index])
            search(index, strangers[:: 1 + len(strangers) // _MOST_STRANGERS].tolist())
    if not matches:
        raise InputError(
            "no two frames match. Neighbours should share a third or more of their area."
        )
    return dict(sorted(matches.items()))


def _agreed(matches: Matches, count: int) -> tuple[Integers, Integers, Consensus]:
    """The frames of the largest group, its pairs, and their consensus."""
    pairs = np.array(list(matches))
    groups = components(pairs, count)
    chosen = np.flatnonzero(groups == np.bincount(groups).argmax())
    pairs = pairs[np.isin(pairs[:, 0], chosen)]
    used = [matches[fixed, moving] for fixed, moving in pairs.tolist()]
    matrices, centres = [m.matrix[_PLANE] for m in used], [m.centre[:2] for m in used]
    return chosen, pairs, bronze_standard(np.searchsorted(chosen, pairs), matrices, centres=centres)


def _confirmed(frames: list[Frame], chosen: Integers, poses: Floats) -> Matches:
    """Register the frames that now appear to overlap, which closes the loops."""
    to_mosaic, members = np.linalg.inv(poses), [frames[index] for index in chosen]
    middles = moved(to_mosaic, np.array([frame.middle for frame in members]))

    def around(own: int) -> Matches:
        gaps = np.linalg.norm(middles - middles[own], axis=1)
        near = [other for other in np.flatnonzero(gaps < members[own].width) if other != own]
        near = [
            o
            for o in near
            if members[own].shared(members[o], poses[o] @ to_mosaic[own]).mean() > LEAST_OVERLAP
        ]
        found = {
            (int(chosen[own]), int(chosen[o])): refined(
                members[own], members[o], poses[o] @ to_mosaic[own]
            )
            for o in near[:: 1 + len(near) // _MOST_NEIGHBOURS]
        }
        return {
            pair: match
            for pair, match in found.items()
            if match and match.correlation >= _LEAST_CORRELATION
        }

    return dict(
        itertools.chain(*(each.items() for each in threaded_map(around, range(len(chosen)))))
    )


def _in_space(transforms: Floats) -> Floats:
    matrices = np.tile(np.eye(4), (len(transforms), 1, 1))
    matrices[:, _PLANE[0], _PLANE[1]] = transforms
    return matrices


def _blended(images: list[Volume], poses: Floats) -> tuple[Volume, Volume]:
    """Cubic interpolation, weighted by the distance from each frame's edge, to hide seams."""
    affine = images[0].affine.copy()
    to_pixels = [
        np.linalg.solve(image.affine, pose @ affine)[_PLANE]
        for image, pose in zip(images, poses, strict=True)
    ]
    corners = [
        moved(
            np.linalg.inv(matrix),
            np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]) * (np.array(image.grid[:2]) - 1),
        )
        for image, matrix in zip(images, to_pixels, strict=True)
    ]
    lows, highs = (
        np.rint(np.min(corners, axis=1)).astype(int),
        np.rint(np.max(corners, axis=1)).astype(int) + 1,
    )
    origin = lows.min(axis=0)
    if (shape := highs.max(axis=0) - origin).prod() > MAX_PIXELS:
        raise InputError(
            f"the mosaic would have {shape.prod():,} pixels; the limit is {MAX_PIXELS:,}."
        )
    total, weights, coverage = np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int16)
    for image, matrix, low, high in zip(images, to_pixels, lows, highs, strict=True):
        seen, box = (
            np.isfinite(image.values[..., 0]),
            tuple(map(slice, low - origin, high - origin)),
        )
        nearest = ndimage.distance_transform_edt(~seen, return_distances=False, return_indices=True)
        where = {"matrix": matrix[:2, :2], "offset": moved(matrix, low), "output_shape": high - low}
        values = ndimage.affine_transform(
            image.values[..., 0][*nearest], mode="nearest", output=float, **where
        )
        depth = ndimage.distance_transform_edt(np.pad(seen, 1))[1:-1, 1:-1]
        weight = (
            ndimage.affine_transform(depth, order=1, mode="grid-constant", **where) - 0.5
        ).clip(0)
        total[box] += weight * values
        weights[box] += weight
        coverage[box] += weight > 0
    affine[:3, 3] = moved(affine, np.array([*origin, 0.0]))
    blend = total / np.where(weights > 0, weights, 1)
    return Volume(blend[..., None].astype(np.float32), affine), Volume(coverage[..., None], affine)
