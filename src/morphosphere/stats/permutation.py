"""Linear models at every vertex, voxel or region, with p-values by permutation."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.threads import in_blocks
from morphosphere.stats.corrections import Corrected, SpatialScores, exceedance
from morphosphere.stats.domain import Domain
from morphosphere.stats.fit import Fit, complete_elements, fit_model
from morphosphere.stats.hypothesis import Contrast, Hypothesis, Sandwich, contrast_matrix
from morphosphere.stats.result import PermutationTest
from morphosphere.stats.shuffles import Shuffler, blocks_of, expected_spreads
from morphosphere.stats.visits import arrange_visits, numbered
from morphosphere.stats.wald import ShuffledModel

MAX_PERMUTATIONS = 1_000_000
_PERMUTATION_BLOCK = 64
_SAMPLED_ELEMENTS = 1000
# Shuffles run in float32; one that reproduces the data must still count as a tie.
_TIE = 1e-5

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
    "unequal", or people differ in their visits, or the design varies within them.
    ``corrections`` may name "cluster-extent", "cluster-mass" and "tfce", which need a ``domain``.
    """
    data, design = np.asarray(data), np.asarray(design, np.float64)
    _check(data, design, permutations, seed, people, blocks)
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
        uneven = visits.correlation is not None or len(set(visits.counts)) > 1
        robust = variance == "unequal" or (variance == "auto" and uneven)
        sandwich = Sandwich.of(hypothesis, visits.starts) if robust else None
        fit = fit_model(values, complete, visits, hypothesis, sandwich, components)
        flip = tests_a_mean or shuffle == "flip"
        spreads: Floats = np.ones(len(visits.counts))
        if robust:
            spreads = expected_spreads(fit.residuals, visits, hypothesis.basis)
        groups = [] if flip else blocks_of(blocks, person, design @ contrast.T)
        shuffler = Shuffler(visits, groups, flip, spreads, seed)
        spatial = None
        if domain and corrections:
            spatial = SpatialScores(corrections, domain.part(fit.tested), fit.reference, cluster_p)
        shares = fit.roots**2 / (fit.roots**2 + hypothesis.freedom) * (1 - _TIE)
        floors = np.sqrt(hypothesis.freedom * shares / (1 - shares))
        null = _Null(fit, floors.astype(np.float32), hypothesis, sandwich, shuffler, spatial)
        maxima = np.vstack(in_blocks(null.maxima, permutations, block=_PERMUTATION_BLOCK))
    corrected = {"max": Corrected(fit.roots, exceedance(floors, maxima[:, 0]), maxima[:, 0])}
    if spatial:
        corrected |= spatial.corrected(fit.roots, maxima[:, 1:])
    uncorrected = (1 + null.as_large) / (1 + permutations)
    return PermutationTest.of(fit, uncorrected, corrected, flip, robust, visits.correlation)


@dataclass(eq=False)
class _Null:
    """Runs blocks of shuffles, and counts how often each element reaches its ``floors``."""

    fit: Fit
    floors: Floats
    hypothesis: Hypothesis
    sandwich: Sandwich | None
    shuffler: Shuffler
    spatial: SpatialScores | None

    def __post_init__(self) -> None:
        self.as_large: Integers = np.zeros(len(self.floors), int)
        self._lock = threading.Lock()

    def maxima(self, start: int, stop: int) -> Floats:
        """For each shuffle, the largest statistic and then the largest of each spatial score."""
        shuffles = self.shuffler.draw(start, stop)
        model = ShuffledModel(self.hypothesis, self.sandwich, shuffles, np.float32)
        maps, counts, largest, offset = [], [], np.zeros(stop - start), 0
        for residuals in self.fit.residuals:
            sizes = np.abs(roots := model.roots(residuals))
            reached: Booleans = sizes >= self.floors[offset : (offset := offset + sizes.shape[1])]
            counts.append(reached.sum(axis=0, dtype=np.uint8))
            largest = np.maximum(largest, sizes.max(axis=1))
            maps += [roots] if self.spatial else []
        with self._lock:
            self.as_large += np.concatenate(counts)
        others = [self.spatial.maxima(np.hstack(maps))] if self.spatial else []
        return np.column_stack([largest, *others])


def _check(
    data: Floats, design: Floats, permutations: int, seed: int, *labels: ArrayLike | None
) -> None:
    if data.ndim not in (2, 3) or design.ndim != 2 or len(data) != len(design) or not data.size:
        raise InputError(f"data {data.shape} and design {design.shape} must have a row per person.")
    if not np.isfinite(design).all():
        raise InputError("the design holds NaN or infinity. Leave those rows out.")
    if any(one is not None and np.shape(one) != (len(data),) for one in labels):
        raise InputError(f"people and blocks need one label for each of the {len(data)} rows.")
    if not 1 <= permutations <= MAX_PERMUTATIONS:
        raise InputError(f"permutations must be 1 to {MAX_PERMUTATIONS:,}, not {permutations}.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
