"""Linear models at every vertex, voxel or region, with p-values by resampling."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.stats.blocks import block_columns, block_numbers, people_by_block, resampled_units
from morphosphere.stats.corrections import SpatialScores
from morphosphere.stats.domain import Domain
from morphosphere.stats.effects import is_slope
from morphosphere.stats.fit import fit_model
from morphosphere.stats.hypothesis import (
    Contrast,
    Hypothesis,
    Sandwich,
    SinglePersonError,
    contrast_matrix,
)
from morphosphere.stats.linear_model import LinearModel
from morphosphere.stats.null import NullDistribution, NullSampler
from morphosphere.stats.result import PermutationTest
from morphosphere.stats.stack import Stack, as_stack
from morphosphere.stats.visits import Visits, arrange_visits, numbered

if TYPE_CHECKING:
    from morphosphere.stats.design import Design

MAX_PERMUTATIONS = 1_000_000
_SAMPLED_ELEMENTS = 1000

Variance = Literal["auto", "equal", "unequal"]
Shuffle = Literal["auto", "permute", "flip"]


def permutation_test(
    data: Floats | Stack,
    design: "Floats | Design",
    column: Contrast | None = None,
    *,
    permutations: int = 5000,
    seed: int = 0,
    people: ArrayLike | None = None,
    blocks: ArrayLike | None = None,
    variance: Variance = "auto",
    shuffle: Shuffle = "auto",
    components: int | None = None,
    domain: Domain | None = None,
    corrections: Sequence[str] = (),
    cluster_p: float = 0.001,
) -> PermutationTest:
    """Test a design (rows, k) at each element of data (rows, n), or (rows, n, d) for vectors.

    ``column`` is a column (t), a list of columns (F), or a matrix of weights with k columns.
    The result of ``build_design`` brings its own, and may stand for both arguments.
    Vectors get Hotelling's T squared, or its general form for several columns. If they are too
    long for the sample, or ``components`` says so, only their leading principal components count.

    By default people may differ in spread and skew. The statistic takes the larger of the pooled
    and the robust variance, and its null distribution is a bootstrap over people. A ``variance``
    of "equal", or a ``shuffle``, gives the classical statistic and Freedman and Lane's shuffles.
    So does a single case, whose own spread cannot be known.

    ``people`` labels the rows that belong together; without it, rows must be independent.
    People are compared only within ``blocks``. An element with NaN in up to a fifth of the people
    is tested among the others, and one with no variance left to explain is not tested.
    ``corrections`` may name "cluster-extent", "cluster-mass" and "tfce", which need a ``domain``.

    For data that are too large for memory, give a ``StoredStack``. The results are the same.
    """
    design, column = _matrix_and_contrast(data, design, column)
    data, design = data if isinstance(data, Stack) else np.asarray(data), np.asarray(design, float)
    _check(data.shape, design, people, blocks)
    check_draws(permutations, seed)
    if variance not in ("auto", "equal", "unequal") or shuffle not in ("auto", "permute", "flip"):
        raise InputError(
            "variance must be auto, equal or unequal, and shuffle auto, permute or flip; "
            f"not {variance!r} and {shuffle!r}."
        )
    if variance == "unequal" and shuffle != "auto":
        raise InputError("only a test of equal variances shuffles. Leave shuffle at auto.")
    if corrections and (domain is None or len(domain.sizes) != data.shape[1]):
        raise InputError(f"{corrections[0]} needs a mesh or mask of {data.shape[1]} elements.")
    values, contrast = as_stack(data), contrast_matrix(column, design.shape[1])
    person = np.arange(len(data)) if people is None else numbered(people)
    # BLAS sums in an order that depends on its threads.
    with threadpool_limits(1, "blas"):
        tests_a_mean = Hypothesis(design, contrast).tests_a_mean
        if tests_a_mean and shuffle == "permute":
            raise InputError("reordering people cannot test a mean. Leave shuffle at auto.")
        flip, block = tests_a_mean or shuffle == "flip", np.zeros(len(data), int)
        if blocks is not None and not flip:
            block = block_numbers(blocks, person, design @ contrast.T)
        are_independent = person.max() + 1 == len(person) and not block.any()
        sample = np.empty((len(data), 0)) if are_independent else _sample(values)
        found = None
        if variance != "equal" and shuffle == "auto":
            found = _robust(design, contrast, person, block, sample, variance == "auto")
        visits, model, units = found or _classical(design, contrast, person, sample)
        sizes = np.bincount(units[np.unique(person, return_index=True)[1]])
        candidates = np.flatnonzero(values.missing < len(data))
        fit = fit_model(values, candidates, visits, model, components, sizes)
        spatial = None
        if domain and corrections:
            spatial = SpatialScores(corrections, domain.part(fit.tested), fit.reference, cluster_p)
        resampler = NullSampler(model, [] if flip else people_by_block(block, person), seed)
        null = NullDistribution(fit, resampler, spatial, permutations)
    slope = is_slope(design, column)
    return PermutationTest.of(fit, null, resampler.method, visits.correlation, is_slope=slope)


def _robust(
    design: Floats,
    contrast: Floats,
    person: Integers,
    block: Integers,
    sample: Floats,
    allows_single_case: bool,
) -> tuple[Visits, LinearModel, Integers] | None:
    """The model for the bootstrap, and each row's unit in it; None for a single case."""
    units = person
    if block.any():
        units, means = resampled_units(block, person), block_columns(block, design)
        design, contrast = np.hstack([design, means]), np.pad(contrast, [(0, 0), (0, len(means.T))])
    visits = arrange_visits(units, design, sample)
    hypothesis = Hypothesis(visits.recast @ design, contrast)
    try:
        sandwich = Sandwich.of(hypothesis, visits.starts)
    except SinglePersonError:
        if allows_single_case and visits.correlation is None:
            return None
        raise
    return visits, LinearModel(hypothesis, visits.starts, sandwich), units


def _classical(
    design: Floats, contrast: Floats, person: Integers, sample: Floats
) -> tuple[Visits, LinearModel, Integers]:
    visits = arrange_visits(person, design, sample)
    if visits.correlation is not None:
        raise InputError(
            "a model that varies within people or families cannot assume equal variances, or "
            "shuffle them. Leave variance and shuffle at auto, or set a family column aside with "
            "--ignore-columns."
        )
    hypothesis = Hypothesis(visits.recast @ design, contrast)
    return visits, LinearModel(hypothesis, visits.starts, None), person


def _sample(values: Stack) -> Floats:
    """Some of the most complete elements (rows, columns), to judge the correlation of visits by."""
    best = np.flatnonzero(values.missing == values.missing.min())
    step = 1 + len(best) * values.shape[2] // _SAMPLED_ELEMENTS
    chosen = values.columns(best[::step]).reshape(len(values), -1)
    sample = np.ma.masked_invalid(chosen.astype(float), copy=False)
    return np.asarray((sample - sample.mean(axis=0)).filled(0))


def _matrix_and_contrast(
    data: object, design: "Floats | Design", column: Contrast | None
) -> tuple[Floats, Contrast]:
    if isinstance(design, np.ndarray) and column is not None:
        return design, column
    # These load pandas, which a test of plain arrays can do without.
    from morphosphere.core.data_frames import require_row_order
    from morphosphere.stats.design import Design

    if isinstance(design, Design):
        require_row_order(data, design.rows, design.ids)
        return design.matrix, design.tested if column is None else column
    if column is None:
        raise InputError("say which column of the design to test, or give what build_design made.")
    return design, column


def _check(shape: tuple[int, ...], design: Floats, *labels: ArrayLike | None) -> None:
    if len(shape) not in (2, 3) or design.ndim != 2 or shape[0] != len(design) or 0 in shape:
        raise InputError(f"data {shape} and design {design.shape} must have a row per person.")
    if not np.isfinite(design).all():
        raise InputError("the design holds NaN or infinity. Leave those rows out.")
    if any(one is not None and np.shape(one) != shape[:1] for one in labels):
        raise InputError(f"people and blocks need one label for each of the {shape[0]} rows.")


def check_draws(permutations: int, seed: int) -> None:
    """Refuse a number of resamples, or a seed, that cannot be used."""
    if not 1 <= permutations <= MAX_PERMUTATIONS:
        raise InputError(f"permutations must be 1 to {MAX_PERMUTATIONS:,}, not {permutations}.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
