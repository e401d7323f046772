"""Images at several resolutions, and their values between voxels."""

from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import InputError
from morphosphere.core.images import NibabelImage, as_volume
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.threads import in_blocks
from morphosphere.core.vectors import dot, plus, row, set_row, times
from morphosphere.core.volume import Volume

_MARGIN = 0.1
_CLIPPED_PERCENT = 0.2
_PERCENTILE_SAMPLE = 200_000
_LEAST_VOXELS = 4
_BACKWARDS = (2, 1, 0, 3)


class Sampled(NamedTuple):
    """Values (n,), their gradients (n, 3) in mm, and which points lie inside the image."""

    values: Floats
    gradients: Floats
    inside: Booleans


def prepared(volume: Volume, name: str) -> Volume:
    """Values from 0 to 1, without the empty border, in an axis order that storage cannot change.

    The extremes are clipped, and NaN counts as background.
    """
    if volume.values.ndim != 3 or sum(size >= _LEAST_VOXELS for size in volume.grid) < 2:
        raise InputError(
            f"the {name} image has shape {volume.values.shape}; a slice or a volume is needed."
        )
    volume = volume.upright()
    values = volume.values.astype(np.float32, copy=False)
    if not np.isfinite(values).all():
        values = np.nan_to_num(values, posinf=0, neginf=0)
    least = values.min()
    if not (filled := values > least).any():
        raise InputError(f"the {name} image is constant, so nothing in it can be matched.")
    box = []
    for used in bounding_box(filled):
        margin = 2 + round(_MARGIN * (used.stop - 1 - used.start))
        box.append(slice(max(0, used.start - margin), used.stop + margin))
    values = _in_c_order(values[tuple(box)])
    sample = values[values > least]
    sample = sample[:: 1 + len(sample) // _PERCENTILE_SAMPLE]
    low, high = np.percentile(sample, [_CLIPPED_PERCENT, 100 - _CLIPPED_PERCENT]).tolist()
    # A background keeps its contrast with the darkest tissue, but no more than the tissue's range.
    low = max(float(least), 2 * low - high) if high > low else float(least)
    values.clip(low, high, out=values)
    values -= np.float32(low)
    values /= np.float32(high - low)
    return Volume(values, volume.affine @ _index_map([1, 1, 1], [part.start for part in box]))


def pyramid(volume: Volume, spacings: list[float]) -> list[Volume]:
    """The image with voxels near each rising spacing, blurred by 0.7 voxels."""
    levels = []
    for spacing in spacings:
        for axis in range(3):
            while (
                volume.voxel_size[axis] < 0.7 * spacing and volume.grid[axis] >= 2 * _LEAST_VOXELS
            ):
                volume = _halved(volume, axis)
        levels.append(Volume(_blurred(np.ascontiguousarray(volume.values)), volume.affine))
    return levels


def least_width(*images: Volume) -> float:
    """The geometric mean of the sides of the smallest image, in mm."""
    sides = ((image.voxel_size * image.grid)[np.array(image.grid) > 1] for image in images)
    return float(min(np.exp(np.log(own).mean()) for own in sides))


def moments(image: Volume) -> tuple[Floats, Floats]:
    """The centre of mass, and the standard deviation along each world axis."""
    profiles = [image.values.sum(axis=tuple({0, 1, 2} - {axis}), dtype=float) for axis in range(3)]
    means = [np.average(range(len(p)), weights=p) for p in profiles]
    variances = [
        np.average((np.arange(len(p)) - m) ** 2, weights=p)
        for p, m in zip(profiles, means, strict=True)
    ]
    return (image.affine @ [*means, 1])[:3], np.sqrt(image.affine[:3, :3] ** 2 @ variances)


def sample(volume: Volume, points: Floats, matrix: Floats) -> Sampled:
    """Interpolate linearly at ``matrix`` times points (n, 3). Gradients are by the points."""
    return Sampled(*_sample(volume.values, points, np.linalg.solve(volume.affine, matrix)))


def resample_image(
    moving: Volume | NibabelImage, grid: tuple[int, ...], affine: Floats, matrix: Floats
) -> Volume:
    """``moving`` on a fixed grid, given the matrix from fixed to moving points; 0 outside it."""
    moving = as_volume(moving)
    # Both images are taken in the order of their files, in which the first index runs fastest.
    source, values = np.ascontiguousarray(moving.values.T, np.float32), np.empty(grid[::-1], "f4")
    to_index = np.linalg.solve(moving.affine, matrix @ affine)[np.ix_(_BACKWARDS, _BACKWARDS)]
    in_blocks(_resample, len(values), source, np.ascontiguousarray(to_index), values, block=8)
    return Volume(values.T, affine)


def _in_c_order(values: Floats) -> Floats:
    """A copy, made plane by plane so that what is read stays in the cache."""
    copy = np.empty(values.shape, values.dtype)
    for plane in range(values.shape[1]):
        copy[:, plane] = values[:, plane]
    return copy


def _index_map(steps: Floats | list[int], starts: Floats | list[int]) -> Floats:
    matrix = np.diag([*steps, 1.0])
    matrix[:3, 3] = starts
    return matrix


def _halved(volume: Volume, axis: int) -> Volume:
    values, chosen = np.moveaxis(volume.values, axis, 0), np.eye(3)[axis]
    means = np.moveaxis(values[:-1:2] + values[1::2], 0, axis)
    means *= 0.5
    return Volume(means, volume.affine @ _index_map(1 + chosen, chosen / 2))


@kernel
def _blurred(values: Floats) -> Floats:
    """Weights 1, 2, 1 along each axis."""
    first, second, third = values.shape
    result, plane, line = (
        np.empty_like(values),
        np.empty_like(values[0]),
        np.empty_like(values[0, 0]),
    )
    for i in range(first):
        before, after = max(i - 1, 0), min(i + 1, first - 1)
        for j in range(second):
            for k in range(third):
                plane[j, k] = values[before, j, k] + 2 * values[i, j, k] + values[after, j, k]
        for j in range(second):
            before, after = max(j - 1, 0), min(j + 1, second - 1)
            for k in range(third):
                line[k] = plane[before, k] + 2 * plane[j, k] + plane[after, k]
            for k in range(third):
                result[i, j, k] = (
                    line[max(k - 1, 0)] + 2 * line[k] + line[min(k + 1, third - 1)]
                ) / 64
    return result


@inlined
def _cell(index: float, size: int) -> tuple[np.uint64, np.uint64, float, bool]:
    """The voxels on either side, the share of the second, and whether the image reaches here."""
    clamped = min(max(index, 0.0), size - 1.0)
    low = int(clamped)
    high = low if clamped != index else min(low + 1, size - 1)
    # An index without a sign needs no test for counting from the end.
    return (
        np.uint64(low),
        np.uint64(high),
        clamped - low,
        abs(clamped - index) <= (0.5 if size == 1 else 1e-6),
    )


@inlined
def _between(low: float, high: float, share: float) -> float:
    return low + share * (high - low)


@kernel
def _sample(image: Floats, points: Floats, to_index: Floats) -> tuple[Floats, Floats, Booleans]:
    """Past its edge, an image keeps the value at the edge."""
    values, gradients, inside = (
        np.empty(len(points)),
        np.empty(points.shape),
        np.empty(len(points), np.bool_),
    )
    first, second, third = row(to_index, 0), row(to_index, 1), row(to_index, 2)
    for n in range(len(points)):
        point = row(points, n)
        i, i1, u, in_i = _cell(dot(first, point) + to_index[0, 3], image.shape[0])
        j, j1, v, in_j = _cell(dot(second, point) + to_index[1, 3], image.shape[1])
        k, k1, w, in_k = _cell(dot(third, point) + to_index[2, 3], image.shape[2])
        a, b, c, d = image[i, j, k], image[i, j1, k], image[i1, j, k], image[i1, j1, k]
        da, db = image[i, j, k1] - a, image[i, j1, k1] - b
        dc, dd = image[i1, j, k1] - c, image[i1, j1, k1] - d
        near, far = _between(a + w * da, b + w * db, v), _between(c + w * dc, d + w * dd, v)
        by_j = _between(b - a + w * (db - da), d - c + w * (dd - dc), u)
        by_k = _between(_between(da, db, v), _between(dc, dd, v), u)
        values[n], inside[n] = _between(near, far, u), in_i and in_j and in_k
        in_plane = plus(times(far - near, first), times(by_j, second))
        set_row(gradients, n, plus(in_plane, times(by_k, third)))
    return values, gradients, inside


@kernel
def _resample(start: int, stop: int, image: Floats, to_index: Floats, out: Floats) -> None:
    """Fill some planes of ``out``, whose indices ``to_index`` takes to the image's."""
    first, second, third = row(to_index, 0), row(to_index, 1), row(to_index, 2)
    for x in range(start, stop):
        for y in range(out.shape[1]):
            for z in range(out.shape[2]):
                point = (float(x), float(y), float(z))
                i, i1, u, in_i = _cell(dot(first, point) + to_index[0, 3], image.shape[0])
                j, j1, v, in_j = _cell(dot(second, point) + to_index[1, 3], image.shape[1])
                k, k1, w, in_k = _cell(dot(third, point) + to_index[2, 3], image.shape[2])
                value = 0.0
                if in_i and in_j and in_k:
                    a = _between(image[i, j, k], image[i, j, k1], w)
                    b = _between(image[i, j1, k], image[i, j1, k1], w)
                    c = _between(image[i1, j, k], image[i1, j, k1], w)
                    d = _between(image[i1, j1, k], image[i1, j1, k1], w)
                    value = _between(_between(a, b, v), _between(c, d, v), u)
                out[x, y, z] = value
