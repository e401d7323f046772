"""How a linear model is tested, and what the test gives. This module loads without NumPy."""

from pathlib import Path
from typing import Literal, NamedTuple

# The family-wise level that summaries, pictures and reports call significant.
ALPHA = 0.05
SUMMARY_VERSION = 2
# Ends the name of a variable that an output table would confuse with a column of its own.
VARIABLE_ENDING = "_variable"
CorrectionName = Literal["max", "tfce", "cluster-extent", "cluster-mass", "fdr", "rft"]


class InferenceSettings(NamedTuple):
    """How a model is tested."""

    permutations: int = 5000
    seed: int = 0
    correction: CorrectionName = "max"
    variance: Literal["auto", "equal", "unequal"] = "auto"
    shuffle: Literal["auto", "permute", "flip"] = "auto"
    cluster_p: float = 0.001
    components: int | None = None


class Inference(NamedTuple):
    """``statistic`` is the map of t or else F, and ``p_corrected`` the chosen correction's.

    Each largest value is the one furthest from zero, with its sign. ``mesh`` and ``structures``
    are written for a table with a column of meshes, and the maps then lie on them.
    """

    finding: str
    design: Path
    peaks: Path
    values: Path
    model: Path
    resamples: Path
    people: int
    left_out: str
    variables: str
    positive_means: str
    components: int
    largest_t: float | None
    largest_f: float | None
    largest_statistic: float
    largest_effect: float
    largest_effect_size: float
    effect_size_name: str
    least_p_fwe: float
    least_p_corrected: float
    notes: str | None = None
    poor_fit: str | None = None
    coverage_warning: str | None = None
    visits: Path | None = None
    regions: Path | None = None
    mesh: Path | None = None
    structures: Path | None = None
    statistic: Path | None = None
    t: Path | None = None
    f: Path | None = None
    t_squared: Path | None = None
    tfce: Path | None = None
    p_corrected: Path | None = None
    p_fwe: Path | None = None
    p_fdr: Path | None = None
    p_uncorrected: Path | None = None
    effect: Path | None = None
    effect_low: Path | None = None
    effect_high: Path | None = None
    effect_size: Path | None = None
    effect_size_low: Path | None = None
    effect_size_high: Path | None = None
    tested: Path | None = None
    coverage: Path | None = None
    counts: Path | None = None
    statistic_right: Path | None = None
    t_right: Path | None = None
    f_right: Path | None = None
    t_squared_right: Path | None = None
    tfce_right: Path | None = None
    p_corrected_right: Path | None = None
    p_fwe_right: Path | None = None
    p_fdr_right: Path | None = None
    p_uncorrected_right: Path | None = None
    effect_right: Path | None = None
    effect_low_right: Path | None = None
    effect_high_right: Path | None = None
    effect_size_right: Path | None = None
    effect_size_low_right: Path | None = None
    effect_size_high_right: Path | None = None
    tested_right: Path | None = None
    coverage_right: Path | None = None
    counts_right: Path | None = None
