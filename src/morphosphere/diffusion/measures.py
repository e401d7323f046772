"""Numbers that sum up an ODF."""

from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.threads import in_blocks
from morphosphere.diffusion.even_harmonics import FINE_BLOCK, FINE_LEVEL, fine_samples, hemisphere
from morphosphere.diffusion.peaks import sampled_peaks

_LEAST, _LOG_OF_TWO = np.float32(1e-20), np.float32(np.log(2))
_ROOT_OF_HALF = np.float32(0.5**0.5).view(np.int32)
_ATANH = tuple(np.float32(2 / power) for power in (7, 5, 3, 1))


def generalised_fa(coefficients: Floats) -> Floats:
    """The ODF's standard deviation over the sphere, as a share of its root mean square."""
    varying = row_dot(coefficients[..., 1:], coefficients[..., 1:])
    return np.asarray(np.sqrt(varying / (varying + coefficients[..., 0] ** 2)))


def odf_entropy(coefficients: Floats) -> Floats:
    """The integral of -f ln f for series (..., k); ln(4 pi) if uniform. Dips count as zero."""
    rows = coefficients.reshape(-1, coefficients.shape[-1])
    entropy = np.empty(len(rows), np.float32)

    def find(start: int, stop: int) -> None:
        entropy[start:stop] = _entropy(fine_samples(rows[start:stop]))

    in_blocks(find, len(rows), block=FINE_BLOCK)
    return entropy.reshape(coefficients.shape[:-1])


def entropy_and_peaks(odfs: Floats, sizes: Floats, threshold: float) -> tuple[Floats, Floats]:
    """``odf_entropy`` of ODFs, and three ``odf_peaks`` of each times its size, sampled once."""

    def both(start: int, stop: int) -> tuple[Floats, Floats]:
        block, own = odfs[start:stop], sizes[start:stop].astype(np.float32)
        entropy = _entropy(samples := fine_samples(block))
        samples *= own
        return entropy, sampled_peaks(block * own[:, None], samples, 3, threshold)

    entropies, peaks = zip(*in_blocks(both, len(odfs), block=FINE_BLOCK), strict=True)
    return np.concatenate(entropies), np.concatenate(peaks)


def _entropy(samples: Floats) -> Floats:
    entropy = np.zeros(samples.shape[1])
    _integrate(samples, hemisphere(FINE_LEVEL).weights.astype(np.float32), entropy)
    return entropy.astype(np.float32)


@kernel
def _integrate(samples: Floats, weights: Floats, entropy: Floats) -> None:
    for point in range(len(samples)):
        for voxel in range(len(entropy)):
            value = max(samples[point, voxel], _LEAST)
            entropy[voxel] -= weights[point] * value * _logarithm(value)


@inlined
def _logarithm(value: np.float32) -> Any:
    """From the exponent's bits and the series of atanh, in a third of NumPy's time with AVX2."""
    bits = np.int32(np.float32(value).view(np.int32) - _ROOT_OF_HALF)
    fraction = np.int32((bits & 0x7FFFFF) + _ROOT_OF_HALF).view(np.float32)
    ratio = (fraction - np.float32(1)) / (fraction + np.float32(1))
    series = np.float32(0)
    for term in _ATANH:
        series = series * ratio * ratio + term
    return np.float32(np.int32(bits >> 23)) * _LOG_OF_TWO + ratio * series
