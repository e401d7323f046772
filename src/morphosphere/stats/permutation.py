"""t maps, with the family-wise error controlled by permutation."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.threads import in_blocks

MAX_PERMUTATIONS = 1_000_000
_VERTEX_BLOCK = 2048
_PERMUTATION_BLOCK = 64
# Permutations run in float32; one that reproduces the data must still count as a tie.
_TIE = 1e-5


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """Per-vertex results. Where ``tested`` is false, effect and t are 0 and p is 1."""

    effect: Floats
    t: Floats
    p_fwe: Floats
    tested: Booleans
    null_maxima: Floats
    degrees_of_freedom: int
    sign_flips: bool


def permutation_test(
    data: Floats, design: Floats, column: int, *, permutations: int = 5000, seed: int = 0
) -> PermutationTest:
    """Two-sided test of one column of a design (people, k) at each vertex of data (people, n).

    Freedman-Lane: residuals from the other columns are shuffled and refitted, and the largest |t|
    over all vertices forms the null distribution; p = (1 + maxima at least as large) /
    (1 + permutations). When a mean is tested, signs are flipped instead. Vertices with any NaN,
    or with no variance left to explain, are not tested. Rows must be independent people.
    """
    design = np.asarray(design, np.float64)
    _check(data, design, permutations, seed)
    people, width = design.shape
    basis, triangle = np.linalg.qr(
        np.column_stack([np.delete(design, column, 1), design[:, column]])
    )
    basis[:, -1] *= np.sign(triangle[-1, -1])
    freedom = people - width
    effect, t = np.zeros((2, data.shape[1]))
    tested = np.zeros(data.shape[1], bool)

    def fit(start: int, stop: int) -> Floats:
        """Fit a block of vertices, and return its unit residuals from the other columns."""
        values = np.nan_to_num(data[:, start:stop].astype(np.float64), posinf=0, neginf=0)
        residuals = values - basis[:, :-1] @ (basis[:, :-1].T @ values)
        along = basis[:, -1] @ residuals
        error = ((residuals - np.outer(basis[:, -1], along)) ** 2).sum(axis=0)
        usable = np.isfinite(data[:, start:stop]).all(axis=0)
        usable &= (residuals**2).sum(axis=0) > 1e-13 * (values**2).sum(axis=0)
        usable &= np.ptp(values, axis=0) > 0
        along, error = along[usable], np.maximum(error, 1e-24 * along**2)[usable]
        tested[start:stop] = usable
        effect[start:stop][usable] = along / abs(triangle[-1, -1])
        t[start:stop][usable] = along / np.sqrt(error / freedom)
        return np.asarray(residuals[:, usable] / np.sqrt(error + along**2), np.float32, order="C")

    blocks = [block for block in in_blocks(fit, len(t), block=_VERTEX_BLOCK) if block.size]
    if not blocks:
        raise InputError(
            "no vertex can be tested: each is missing in someone, or equal in everyone."
        )
    # Shuffling cannot disturb a mean, unless the other columns have already removed it.
    sign_flips = not np.isclose((basis[:, :-1].sum(axis=0) ** 2).sum(), people, rtol=1e-9)
    arguments = (blocks, basis if sign_flips else _without_constant(basis), sign_flips, seed)
    shares = np.concatenate(in_blocks(_maxima, permutations, *arguments, block=_PERMUTATION_BLOCK))
    observed = t**2 / (t**2 + freedom)
    as_large = permutations - np.searchsorted(np.sort(shares), observed * (1 - _TIE))
    maxima = np.sqrt(freedom * shares / np.maximum(1 - shares, 1e-12))
    p_fwe = (1 + as_large) / (1 + permutations)
    return PermutationTest(effect, t, p_fwe, tested, maxima, freedom, sign_flips)


def _without_constant(basis: Floats) -> Floats:
    """Shuffled residuals still sum to zero, so the constant direction need not be fitted."""
    others = basis[:, :-1] - basis[:, :-1].mean(axis=0)
    return np.column_stack([np.linalg.svd(others, False)[0][:, :-1], basis[:, -1]])


def _maxima(
    start: int, stop: int, blocks: list[Floats], basis: Floats, sign_flips: bool, seed: int
) -> Floats:
    """For each permutation of a block, the largest squared partial correlation, t^2/(t^2 + df)."""
    generator, count = np.random.default_rng([seed, start]), stop - start
    people, width = basis.shape
    if sign_flips:
        moved = basis.T[:, None, :] * generator.choice([-1, 1], (count, people))
    else:
        moved = basis.T[:, generator.permuted(np.tile(np.arange(people), (count, 1)), axis=1)]
    stacked = moved.reshape(-1, people).astype(np.float32)
    largest = np.zeros(count)
    for residuals in blocks:
        squares = stacked @ residuals
        squares = np.square(squares, out=squares).reshape(width, count, -1)
        if width > 1:
            squares[-1] /= np.maximum(1 - squares[:-1].sum(axis=0), 1e-6)
        largest = np.maximum(largest, squares[-1].max(axis=1))
    return np.minimum(largest, 1.0)


def _check(data: Floats, design: Floats, permutations: int, seed: int) -> None:
    if data.ndim != 2 or design.ndim != 2 or len(data) != len(design):
        raise InputError(f"data {data.shape} and design {design.shape} must have a row per person.")
    scaled = design / (np.linalg.norm(design, axis=0) + 1e-300)
    if len(design) <= design.shape[1] or np.linalg.matrix_rank(scaled) < design.shape[1]:
        raise InputError("the design needs independent columns, and more people than columns.")
    if not 1 <= permutations <= MAX_PERMUTATIONS:
        raise InputError(f"permutations must be 1 to {MAX_PERMUTATIONS:,}, not {permutations}.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
