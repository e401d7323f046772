"""A study whose scans are points on a manifold."""

from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.io.arrays import read_array
from morphosphere.io.tables import read_table, write_table
from morphosphere.manifolds.centres import frechet_mean
from morphosphere.manifolds.ladder import carry_change
from morphosphere.stats.design import Design
from morphosphere.stats.hypothesis import Contrast, contrast_matrix
from morphosphere.stats.result import PermutationTest
from morphosphere.studies.design.listing import listing_of
from morphosphere.studies.design.study import Question, Study, read_study
from morphosphere.studies.glm.headline import p_text, with_limits
from morphosphere.studies.glm.results import ALPHA
from morphosphere.studies.points.sets import Sample, points_named, usable


class PointStudy(NamedTuple):
    """``sample`` has a point for each row of the study's design."""

    study: Study
    sample: Sample

    @property
    def weights(self) -> Floats:
        """Each person counts once, however many scans they have."""
        counts = Counter(self.study.owners)
        return np.array([1 / counts[owner] for owner in self.study.owners])

    def log_maps(self, training: Booleans) -> Floats:
        """Everyone's coordinates at the mean of the training rows."""
        mean = self.sample.mean(self.weights * training).point
        return self.sample.manifold.chart(mean, self.sample.points)


class Pairs(NamedTuple):
    """Each person's change (people, dimension), carried to the mean, and the contrast of it."""

    mean: Floats
    changes: Floats
    people: list[str]
    tested: Contrast


def read_point_study(
    path: Path, manifold: str, length: float, question: Question, covariates: Path | None
) -> PointStudy:
    table, read = read_table(path, "path"), cache(read_array)
    indices = table["index"] if table.find("index") else [None] * len(table)
    places = list(zip(table["path"], indices, strict=True))
    names = [f"{file}[{index}]" if file and index else file for file, index in places]
    listing = listing_of(
        Table(table.columns | {str(table.find("path")): names}, table.places), ["path"]
    )
    study, where = (
        read_study(listing, covariates, None, question),
        dict(zip(names, places, strict=True)),
    )
    used, points = [str(scan.data[0]) for scan in study.scans], list[Floats]()
    for name in used:
        file, index = where[name]
        array = read(path.parent / str(file))
        if index and not (index.isdecimal() and array.ndim and int(index) < len(array)):
            raise InputError(
                f"{file} has shape {array.shape}, and so no index {index}; they count from 0."
            )
        points.append(array[int(index)] if index else array)
        if points[-1].shape != points[0].shape:
            raise InputError(
                f"{name} has shape {points[-1].shape}, but {used[0]} has {points[0].shape}."
            )
    with points_named(used):
        return PointStudy(study, Sample.of(manifold, np.array(points), length))


def paired_changes(study: Study, sample: Sample) -> Pairs:
    """From the reference level to the other. A person's scans at one level are averaged."""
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
    return Pairs(mean, changes, paired, weights[:, 1:])


def point_finding(design: Design, test: PermutationTest) -> str:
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


def coordinate_finding(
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
