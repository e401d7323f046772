"""The diffusion tensor."""

import math
from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, row_norm, unit
from morphosphere.core.errors import InputError
from morphosphere.core.kernels import kernel
from morphosphere.core.threads import in_blocks
from morphosphere.diffusion import small_matrices as small
from morphosphere.diffusion.attenuation import require_attenuation
from morphosphere.diffusion.even_harmonics import parity_basis
from morphosphere.diffusion.models import LEAST_ATTENUATION, MOST_ATTENUATION
from morphosphere.diffusion.shells import nominal_b

# MRtrix's order: xx, yy, zz, xy, xz, yz.
_ROWS, _COLUMNS = (0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)
_REWEIGHTINGS = 2
_ENOUGH_DIRECTIONS, _SHARE_RIDGE = 40, 0.03
_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class TensorFit:
    """Tensors (voxels, 6) in mm^2/s, their eigenvalues (voxels, 3), largest first, and the axis
    (voxels, 3) of the largest. ``raised`` marks those whose eigenvalues were lifted above zero.
    """

    components: Floats
    eigenvalues: Floats
    direction: Floats
    raised: Booleans

    @property
    def md(self) -> Floats:
        """Mean diffusivity (voxels,), in mm^2/s."""
        return np.asarray(self.eigenvalues.mean(axis=1))

    @property
    def ad(self) -> Floats:
        """Axial diffusivity (voxels,): the largest eigenvalue."""
        return self.eigenvalues[:, 0]

    @property
    def rd(self) -> Floats:
        """Radial diffusivity (voxels,): the mean of the other two."""
        return np.asarray(self.eigenvalues[:, 1:].mean(axis=1))

    @property
    def fa(self) -> Floats:
        """Fractional anisotropy (voxels,), from 0 to 1."""
        return anisotropy(self.eigenvalues)


def anisotropy(eigenvalues: Floats) -> Floats:
    """FA from eigenvalues (..., 3); 0 for a zero tensor."""
    scaled = unit(eigenvalues)
    return row_norm(1.5**0.5 * (scaled - scaled.mean(axis=-1, keepdims=True)))


def tensor_matrices(components: Floats) -> Floats:
    """(..., 3, 3) from (..., 6) in the order xx, yy, zz, xy, xz, yz."""
    return components[..., [[0, 3, 4], [3, 1, 5], [4, 5, 2]]]


def tensor_components(matrices: Floats) -> Floats:
    """Components (..., 6) in MRtrix's order: xx, yy, zz, xy, xz, yz."""
    return matrices[..., _ROWS, _COLUMNS]


def fit_tensor(
    attenuation: Floats, b: Floats, directions: Floats, unweighted: int = 1
) -> TensorFit:
    """Fit ln(S/S0) = const - b g'Dg to S/S0 (voxels, n), where S0 is the mean of some volumes.

    Residuals are weighted by the signal, and then twice by its prediction. Eigenvalues below
    0.001 / b, the least decay that is kept, are raised to it, so every tensor is positive definite.
    """
    if attenuation.shape[1:] != b.shape or not np.isfinite(attenuation).all():
        raise InputError(f"the signal must be finite, with a column for each of {len(b)} b-values.")
    require_attenuation(attenuation)
    g, highest = unit(directions), b.max()
    decay = (b / highest)[:, None] * g[:, _ROWS] * g[:, _COLUMNS] * [1, 1, 1, 2, 2, 2]
    design = np.column_stack([np.vstack([np.zeros(6), -decay]), np.ones(len(b) + 1)])
    products = (design[:, :, None] * design[:, None]).reshape(len(design), -1)
    counts, floor = np.r_[unweighted, _shares(b, g)], (1 - MOST_ATTENUATION) / highest

    def fit(start: int, stop: int) -> tuple[Floats, ...]:
        clipped = np.clip(attenuation[start:stop], LEAST_ATTENUATION, MOST_ATTENUATION)
        logs = np.column_stack([np.zeros(stop - start), np.log(clipped, dtype=np.float64)])
        expected = logs
        for _ in range(1 + _REWEIGHTINGS):
            weights = counts * np.exp(2 * expected)
            solution = (weights * logs) @ design
            _solve_each((weights @ products).reshape(-1, 7, 7), solution)
            expected = np.clip(solution @ design.T, math.log(LEAST_ATTENUATION), 1)
        values, vectors = np.linalg.eigh(tensor_matrices(solution[:, :6] / highest))
        raised, values = values[:, 0] < floor, np.maximum(values, floor)
        components = tensor_components(vectors * values[:, None] @ vectors.transpose(0, 2, 1))
        upward = vectors[..., 2] * np.where(vectors[:, 2:, 2] < 0, -1, 1)
        return components, values[:, ::-1], upward, raised

    parts = zip(*in_blocks(fit, len(attenuation), block=_BLOCK), strict=True)
    return TensorFit(*map(np.concatenate, parts))


def _shares(b: Floats, directions: Floats) -> Floats:
    """Weights of about 1 that make up for each shell's uneven directions.

    Crossing fibres leave a misfit, which would otherwise tilt the tensor towards crowded directions
    and so make it depend on how the head lay.
    """
    shares, shells = np.ones(len(b)), np.array([nominal_b(value) for value in b])
    for own in (shells == shell for shell in np.unique(shells)):
        if own.sum() >= _ENOUGH_DIRECTIONS:
            uneven = parity_basis(directions[own], 8)[:, 1:] * math.sqrt(4 * math.pi / own.sum())
            normal = uneven @ uneven.T + _SHARE_RIDGE * np.eye(own.sum())
            shares[own] = np.linalg.solve(normal, np.full(own.sum(), _SHARE_RIDGE))
            shares[own] = np.clip(shares[own] / shares[own].mean(), 0.2, 5)
    return shares


@kernel
def _solve_each(matrices: Floats, vectors: Floats) -> None:
    for index in range(len(vectors)):
        small.factorise(matrices[index])
        small.solve(matrices[index], vectors[index])
