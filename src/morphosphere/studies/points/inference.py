"""Test a linear model of points on a manifold, and say what was found."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.io.tables import write_table
from morphosphere.manifolds.centres import frechet_mean
from morphosphere.manifolds.ladder import carry_change
from morphosphere.stats.design import Design
from morphosphere.stats.hypothesis import Contrast, contrast_matrix
from morphosphere.stats.permutation import permutation_test
from morphosphere.stats.result import PermutationTest
from morphosphere.studies.design.study import Study
from morphosphere.studies.glm.headline import p_text, with_limits
from morphosphere.studies.glm.poor_fit import poor_fits
from morphosphere.studies.glm.results import ALPHA
from morphosphere.studies.points.sets import Sample, usable
from morphosphere.studies.points.study import PointStudy


class PointInference(NamedTuple):
    """The test of whole points and, where the axes mean something, that of each coordinate.

    ``effect`` is a tangent vector at the ``mean``, or one for each tested column.
    """

    whole: PermutationTest
    each: PermutationTest | None
    finding: str
    mean: Floats
    effect: Floats
    people: set[str]
    poor_fit: list[str]


def infer_points(
    found: PointStudy, paired: bool, components: int | None, **draws: Any
) -> PointInference:
    """Resample the log maps at the mean. ``draws`` are passed on to ``permutation_test``."""
    study, sample = found
    design, tested, owners = study.design.matrix, study.design.tested, study.owners
    if not study.design.involved:
        raise InputError(
            "log maps at the mean average to zero, so test a column, not the intercept."
        )
    if paired:
        mean, vectors, owners, tested = _paired_changes(study, sample)
        design = np.ones((len(vectors), 1))
    else:
        mean = sample.mean(found.weights).point
        vectors = sample.manifold.chart(mean, sample.points)
    unit_of = dict(zip(study.owners, study.units, strict=True))
    draws["people"] = [unit_of[person] for person in owners]
    whole = permutation_test(vectors[:, None], design, tested, components=components, **draws)
    each, finding = None, _point_finding(study.design, whole)
    if names := sample.coordinate_names():
        each = permutation_test(vectors, design, tested, **draws)
        finding += f" {_coordinate_finding(study.design, names, each)}"
    steps = whole.effect.reshape(-1, vectors.shape[1])
    effect = sample.manifold.tangent(mean, steps if len(steps) > 1 else steps[0])
    poor = [] if paired else poor_fits(study, vectors[..., None])
    return PointInference(whole, each, finding, mean, effect, set(owners), poor)


def _paired_changes(study: Study, sample: Sample) -> tuple[Floats, Floats, list[str], Contrast]:
    """The mean, each person's change carried there, the people, and the contrast of the change.

    It runs from the reference level to the other. A person's scans at one level are averaged.
    """
    design, manifold = study.design, sample.manifold
    name = design.involved[0]
    if list(design.variables) != [name] or len(design.levels.get(name, [])) != 2:
        raise InputError("a paired test takes a formula of one column that has two levels.")
    rows = defaultdict(list)
    for row, key in enumerate(zip(study.owners, design.values[name], strict=True)):
        rows[key].append(row)
    paired = [p for p in study.people if all((p, level) in rows for level in design.levels[name])]
    if len(paired) < 2:
        raise InputError(
            f"{len(paired)} people have both levels of {name}; a paired test needs 2 or more."
        )
    before, after = (
        sample.group_means([rows[person, level] for person in paired])
        for level in design.levels[name]
    )
    mean = usable(frechet_mean(manifold, np.concatenate([before, after]))).point
    # Starting from each pair's middle makes a swap of the levels a change of sign.
    middles = manifold.unchart(before, manifold.chart(before, after) / 2)
    changes = 2 * manifold.coordinates(mean, carry_change(manifold, middles, after, mean))
    weights = contrast_matrix(design.tested, len(design.columns))
    if weights.shape != (1, 2) or weights[0, 0] or np.ptp(design.matrix[:, 0]):
        raise InputError(f"a paired test takes the formula {name}, and tests that column.")
    return mean, changes, paired, weights[:, 1:]


def _point_finding(design: Design, test: PermutationTest) -> str:
    """What a test of whole points found."""
    p = float(test.p_fwe[0])
    if p > ALPHA:
        return (
            f"Nothing is significant for {design.label} in the points as a whole; p is {p_text(p)}."
        )
    claim = f"there is an effect of {design.label}"
    if test.is_signed:
        claim = design.meaning if test.t[0] > 0 else design.negative_meaning
    size = with_limits(*(part[0] for part in test.effect_size()))
    return (
        f"In the points as a whole, {claim}; {test.effect_size_name} is {size} and p is "
        f"{p_text(p)}."
    )


def _coordinate_finding(
    design: Design, names: list[tuple[int, str, float]], test: PermutationTest
) -> str:
    """The clearest of the coordinates, if any is significant alone."""
    if not len(found := np.flatnonzero(test.p_fwe <= ALPHA)):
        return "No coordinate is significant alone."
    best = found[test.wald[found].argmax()]
    part, label, factor = names[best]
    place = f"{label} of part {part}" if part != names[0][0] or part != names[-1][0] else label
    claim, p = "", p_text(test.p_fwe[best])
    if test.is_signed:
        meaning = design.meaning if test.t[best] > 0 else design.negative_meaning
        effect = with_limits(*(factor * own[best] for own in test.interval()))
        claim = f"{meaning}, the effect is {effect} and "
    return (
        f"Taken alone, {len(found)} of {test.tested.sum()} coordinates show an effect; most "
        f"clearly {place}, where {claim}corrected p is {p}."
    )


def write_coordinates(
    path: Path, names: list[tuple[int, str, float]], test: PermutationTest
) -> Path:
    """A test of several columns has F, and no single effect."""
    parts, labels, factors = zip(*names, strict=True)
    found = {"effect": test.effect * factors, "t": test.t} if test.is_signed else {"f": test.f}
    columns = {"part": parts, "coordinate": labels, **found, "p_fwe": test.p_fwe}
    return write_table(path, list(columns), zip(*columns.values(), strict=True))
