"""Linear models at every vertex, voxel or region, with p-values by permutation."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.stats.corrections import SpatialScores
from morphosphere.stats.domain import Domain
from morphosphere.stats.fit import complete_elements, fit_model
from morphosphere.stats.hypothesis import Contrast, Hypothesis, Sandwich, contrast_matrix
from morphosphere.stats.null import NullDistribution
from morphosphere.stats.result import PermutationTest
from morphosphere.stats.shuffles import Shuffler, blocks_of
from morphosphere.stats.spreads import expected_spreads
from morphosphere.stats.visits import arrange_visits, numbered

MAX_PERMUTATIONS = 1_000_000
_SAMPLED_ELEMENTS = 1000

Variance = Literal["auto", "equal", "unequal"]
Shuffle = Literal["auto", "permute", "flip"]


def permutation_test(
    data: Floats,
    design: Floats,
    column: Contrast,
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
    Vectors get Hotelling's T squared, or its general form for several columns. If they are too
    long for the sample, or ``components`` says so, only their leading principal components count.

    Freedman-Lane: the null model's residuals are shuffled and refitted, and p = (1 + shuffles at
    least as extreme) / (1 + permutations). When a mean is tested, signs are flipped instead.
    Elements with any NaN, or with no variance left to explain, are not tested.

    ``people`` labels the rows that belong together; without it, rows must be independent.
    People change places only within ``blocks``. The ``variance`` is pooled unless it is
    "unequal", the design varies within people, or their numbers of visits go with the contrast.
    Unless it is "equal", shuffled residuals are rescaled where people's spread is seen to differ.
    ``corrections`` may name "cluster-extent", "cluster-mass" and "tfce", which need a ``domain``.
    """
    data, design = np.asarray(data), np.asarray(design, np.float64)
    _check(data, design, people, blocks)
    check_draws(permutations, seed)
    if variance not in ("auto", "equal", "unequal") or shuffle not in ("auto", "permute", "flip"):
        raise InputError(
            "variance must be auto, equal or unequal, and shuffle auto, permute or flip; "
            f"not {variance!r} and {shuffle!r}."
        )
    if corrections and (domain is None or len(domain.sizes) != data.shape[1]):
        raise InputError(f"{corrections[0]} needs a mesh or mask of {data.shape[1]} elements.")
    values, contrast = np.atleast_3d(data), contrast_matrix(column, design.shape[1])
    person = np.arange(len(data)) if people is None else numbered(people)
    # BLAS sums in an order that depends on its threads.
    with threadpool_limits(1, "blas"):
        tests_a_mean = Hypothesis(design, contrast).tests_a_mean
        if tests_a_mean and shuffle == "permute":
            raise InputError("reordering people cannot test a mean. Leave shuffle at auto.")
        complete = complete_elements(values)
        step = 1 + complete.sum() * values.shape[2] // _SAMPLED_ELEMENTS
        sample = values[:, np.flatnonzero(complete)[::step]].reshape(len(data), -1)
        visits = arrange_visits(person, design, sample.astype(np.float64))
        hypothesis = Hypothesis(visits.recast @ design, contrast)
        if variance == "equal" and visits.correlation is not None:
            raise InputError("a model that varies within people cannot assume equal variances.")
        robust = variance == "unequal" or visits.correlation is not None
        robust = robust or (variance == "auto" and visits.are_confounded(hypothesis.tested))
        sandwich = Sandwich.of(hypothesis, visits.starts) if robust else None
        fit = fit_model(values, complete, visits, hypothesis, sandwich, components)
        flip = tests_a_mean or shuffle == "flip"
        groups = [] if flip else blocks_of(blocks, person, design @ contrast.T)
        alike = flip or variance == "equal"
        spreads = np.ones(len(visits.counts)) if alike else expected_spreads(fit, visits)
        spatial = None
        if domain and corrections:
            spatial = SpatialScores(corrections, domain.part(fit.tested), fit.reference, cluster_p)
        shuffler = Shuffler(visits, groups, flip, spreads, seed)
        null = NullDistribution(fit, shuffler, spatial, permutations)
    return PermutationTest.of(fit, null, shuffler)


def _check(data: Floats, design: Floats, *labels: ArrayLike | None) -> None:
    if data.ndim not in (2, 3) or design.ndim != 2 or len(data) != len(design) or not data.size:
        raise InputError(f"data {data.shape} and design {design.shape} must have a row per person.")
    if not np.isfinite(design).all():
        raise InputError("the design holds NaN or infinity. Leave those rows out.")
    if any(one is not None and np.shape(one) != (len(data),) for one in labels):
        raise InputError(f"people and blocks need one label for each of the {len(data)} rows.")


def check_draws(permutations: int, seed: int) -> None:
    if not 1 <= permutations <= MAX_PERMUTATIONS:
        raise InputError(f"permutations must be 1 to {MAX_PERMUTATIONS:,}, not {permutations}.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
