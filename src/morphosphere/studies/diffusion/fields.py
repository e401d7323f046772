"""The kinds of image that a diffusion study compares, and how each moves to a template."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, row_norm
from morphosphere.core.volume import Volume
from morphosphere.diffusion.blurring import blurred_samples
from morphosphere.diffusion.even_harmonics import UNIT_MASS
from morphosphere.diffusion.reorientation import reorient_odfs, reorient_tensors
from morphosphere.diffusion.square_roots import square_roots, squared
from morphosphere.diffusion.tensor import anisotropy, tensor_components, tensor_matrices
from morphosphere.manifolds.manifold import Euclidean, Manifold
from morphosphere.manifolds.spd import SPD
from morphosphere.manifolds.sphere import Sphere
from morphosphere.studies.diffusion.images import (
    read_evened_odfs,
    read_odfs,
    read_scalars,
    read_tensors,
)

Transform = Callable[[Floats], Floats]
_LEAST_EIGENVALUE = 1e-3
_BLOCK = 2048


class Kind(NamedTuple):
    """Functions of a file, or of values (voxels, channels) and their points on the manifold.

    ``contrast`` is a scalar that turning leaves alone, to register by.
    """

    read: Callable[[Path], Volume]
    read_to_compare: Callable[[Path], Volume]
    contrast: Callable[[Floats], Floats]
    reorient: Callable[[Floats, Floats], Floats]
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
        lambda values, _: values,
        Euclidean,
        np.asarray,
        np.asarray,
    ),
}


def warped(
    image: Volume, kind: Kind, region: Volume, transform: Transform, fwhm: float
) -> tuple[Booleans, Floats]:
    """Which voxels of a template's mask the image covers, and its reoriented values there."""
    points, steps = region.places(), region.affine[:3, :3].T / 2
    ends = transform(points + np.vstack([np.zeros(3), steps, -steps])[:, None])
    inside, values = blurred_samples(image, ends[0], fwhm)
    by_voxel = (ends[1:4] - ends[4:])[:, inside].transpose(1, 2, 0)
    jacobians = by_voxel @ np.linalg.inv(region.affine[:3, :3])
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        values[block] = kind.reorient(values[block], jacobians[block])
    return inside, values
