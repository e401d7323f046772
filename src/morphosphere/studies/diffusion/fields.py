"""The kinds of image that a diffusion study compares, and how each moves to a template."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, row_norm
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.diffusion.blurring import (
    SPLINE_VARIANCE,
    blurred_samples,
    sharp_samples,
    smoothed_within,
    variances_of,
)
from morphosphere.diffusion.even_harmonics import UNIT_MASS
from morphosphere.diffusion.reorientation import reorient_odfs, reorient_tensors
from morphosphere.diffusion.square_roots import square_roots, squared
from morphosphere.diffusion.tensor import anisotropy, tensor_components, tensor_matrices
from morphosphere.io.image_spaces import reached_space
from morphosphere.io.images import read_header, write_image
from morphosphere.io.itk import read_transform
from morphosphere.manifolds.manifold import Euclidean, Manifold
from morphosphere.manifolds.spd import SPD
from morphosphere.manifolds.sphere import Sphere
from morphosphere.registration.warping.warp import Warp
from morphosphere.studies.diffusion.images import (
    read_evened_odfs,
    read_odfs,
    read_scalars,
    read_tensors,
)

Transform = Callable[[Floats], Floats]
_LEAST_EIGENVALUE = 1e-3
_BLOCK = 2048
_MOST_PARTS = 3
# Where a scan is larger than the template, its finest detail would alias at one point in a voxel.
_TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / 4
# So much of a uniform ODF outweighs the rounding in a turn, where an ODF all but touches zero.
_ROUNDING_MARGIN = 2e-5


class Kind(NamedTuple):
    """Functions of a file, or of values (voxels, channels) and their points on the manifold.

    ``contrast`` is a scalar that turning leaves alone, to register by.
    """

    read: Callable[[Path], Volume]
    read_to_compare: Callable[[Path], Volume]
    contrast: Callable[[Floats], Floats]
    reorient: Callable[[Floats, Floats], Floats] | None
    manifold: Callable[[int], Manifold]
    to_points: Callable[[Floats], Floats]
    to_values: Callable[[Floats], Floats]

    def moved(self, points: Floats, steps: Floats) -> Floats:
        """The values that steps in tangent coordinates lead to, from each voxel's point."""
        return self.to_values(self.manifold(points.shape[1]).unchart(points.astype(float), steps))


def _odf_contrast(values: Floats) -> Floats:
    """The share of degree 2, which noise disturbs least."""
    return np.asarray(row_norm(values[:, 1:6]) / np.maximum(values[:, 0], 1e-6 * UNIT_MASS))


def _definite(components: Floats) -> Floats:
    """Tensors from other programs can have eigenvalues of zero or below."""
    matrices = tensor_matrices(components).astype(float)
    values = np.linalg.eigvalsh(matrices)
    lift = np.maximum(_LEAST_EIGENVALUE * np.abs(values).max(axis=1) - values[:, 0], 0)
    return np.asarray(matrices + lift[:, None, None] * np.eye(3))


IMAGE_KINDS = {
    "odf": Kind(
        lambda path: read_odfs(path)[0],
        read_evened_odfs,
        _odf_contrast,
        reorient_odfs,
        Sphere,
        square_roots,
        squared,
    ),
    "tensor": Kind(
        read_tensors,
        read_tensors,
        lambda values: anisotropy(np.linalg.eigvalsh(tensor_matrices(values))),
        reorient_tensors,
        lambda _: SPD(3),
        _definite,
        tensor_components,
    ),
    "scalar": Kind(
        read_scalars,
        read_scalars,
        np.ravel,
        None,
        Euclidean,
        np.asarray,
        np.asarray,
    ),
}
# Its images are only registered; what is compared is their transforms.
IMAGE_KINDS["jacobian"] = IMAGE_KINDS["scalar"]


def warped(
    image: Volume, kind: Kind, region: Volume, transform: Transform, fwhm: float, *, sharp: bool
) -> tuple[Booleans, Floats]:
    """Which voxels of a template's mask the image covers, and its reoriented values there.

    They are smoothed in the template, within that mask. A blur in the scan's own space would reach
    further in the template wherever the scan is smaller, and so would show anatomy. If ``sharp``,
    none at all is left there; otherwise as much is left as keeps every weight positive.
    """
    variances, points = variances_of(fwhm, region.voxel_size), region.places()
    # A template's large voxels hold several of the scan's, and none must be skipped.
    parts = min(max(round(region.voxel_size.min() / image.voxel_size.min()), 1), _MOST_PARTS)
    offsets = (np.indices([parts] * 3).reshape(3, -1).T + 0.5) / parts - 0.5
    # A warp of our own was fitted at the centres, and has made up for the aliasing there.
    if sharp and parts == 1 and not isinstance(transform, Warp):
        offsets = _TETRAHEDRON
    own_mask, centres = image.support(), transform(points)
    inside = own_mask.covers(centres)
    ends = transform(points[inside] + (offsets @ region.affine[:3, :3].T)[:, None]).reshape(-1, 3)
    # At a corner of the scan's mask, a voxel's centre may be all that lies within.
    missed = ~own_mask.covers(ends).reshape(len(offsets), -1).any(axis=0)
    ends[np.tile(missed, len(offsets))] = np.tile(centres[inside][missed], (len(offsets), 1))
    values = np.zeros((inside.sum(), image.values.shape[3]), np.float32)
    found, samples = sharp_samples(image, ends) if sharp else blurred_samples(image, ends, 0)
    counts = found.reshape(len(offsets), -1)
    for own, part in zip(counts, np.split(samples, counts.sum(axis=1).cumsum()), strict=False):
        values[own] += part
    values /= counts.sum(axis=0, dtype=np.float32)[:, None]
    covered = region.filled(inside).support()
    if kind.reorient:
        jacobians = _jacobians(transform, points[inside], region.affine)
        for start in range(0, len(values), _BLOCK):
            block = slice(start, start + _BLOCK)
            values[block] = kind.reorient(values[block], jacobians[block])
    spent = offsets[:, 0].var()
    if not sharp:
        spent += SPLINE_VARIANCE * np.cbrt(image.voxel_volume) ** 2 / region.voxel_size**2
    return inside, smoothed_within(covered, values, np.maximum(variances - spent, 0))


def volume_ratios(transform: Transform, points: Floats, affine: Floats) -> Floats:
    """The Jacobian determinant across a voxel: the scan's volume for a unit of the template's.

    It is negative where a transform folds, but not where the whole of it mirrors.
    """
    ratios = np.linalg.det(_jacobians(transform, points, affine))
    return np.asarray(ratios * np.sign(np.median(ratios)))


def log_jacobians(
    image: Volume, region: Volume, transform: Transform, fwhm: float
) -> tuple[Booleans, Floats]:
    """As ``warped``, for the logarithm of ``volume_ratios``. Folds count as not covered."""
    ratios = volume_ratios(transform, region.places(), region.affine)
    inside = image.support().covers(transform(region.places())) & (ratios > 0)
    logs, variances = np.log(ratios[inside, None]), variances_of(fwhm, region.voxel_size)
    return inside, smoothed_within(region.filled(inside).support(), logs, variances)


def write_warped(
    path: Path, image: Path, template: Path, transforms: list[Path], kind: str, fwhm: float
) -> int:
    """Move one file to the grid of another. Returns how many of those voxels it covers."""
    reached_space(image, transforms)
    grid, moved = read_header(template, channels=True), read_transform(*transforms)
    source, whole = IMAGE_KINDS[kind].read(image), Volume(np.ones(grid.grid, bool), grid.affine)
    if not source.values.any():
        raise InputError(f"{image} holds nothing but zeros.")
    inside, values = warped(source, IMAGE_KINDS[kind], whole, moved, fwhm, sharp=False)
    if not inside.any():
        raise InputError(f"{image} lands outside {template}. Is the transform the inverse one?")
    if kind == "odf":
        values[:, 1:] *= 1 - _ROUNDING_MARGIN
    covered = whole.filled(inside).support()
    write_image(path, covered.filled(values[:, 0] if kind == "scalar" else values))
    return len(values)


def _jacobians(transform: Transform, points: Floats, affine: Floats) -> Floats:
    """(voxels, 3, 3), across the width of each voxel."""
    steps = affine[:3, :3].T / 2
    ends = transform(points + np.vstack([steps, -steps])[:, None])
    return np.asarray((ends[:3] - ends[3:]).transpose(1, 2, 0) @ np.linalg.inv(2 * steps.T))
