"""Summaries of chains of poses, in which each person counts once."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.io.tables import write_table
from morphosphere.manifolds.centres import frechet_mean
from morphosphere.manifolds.modes import TangentModes
from morphosphere.plotting.chains import MAX_CHAINS
from morphosphere.stats.columns import factor_of
from morphosphere.studies.points.chains import Chains
from morphosphere.studies.points.sets import Sample

_DRAWN_MODES, _DEVIATIONS = 6, 3


def people_means(chains: Chains, sample: Sample, rows: Iterable[int]) -> Floats:
    """One mean chain for each person among these rows."""
    by_person = defaultdict(list)
    for row in rows:
        by_person[chains.visits[row].person].append(row)
    return sample.group_means(list(by_person.values()))


def mode_ends(sample: Sample, model: TangentModes) -> dict[str, dict[str, Floats]]:
    """For each of the first modes, by title, the joints far out along it either way."""
    steps, panels = _DEVIATIONS * np.diag(np.sqrt(model.explained_variance_)), {}
    for index, step in enumerate(steps[:_DRAWN_MODES]):
        low, high = sample.as_stored(model.inverse_transform([-step, step]))
        title = f"Mode {index + 1}: {model.explained_variance_ratio_[index]:.0%}"
        panels[title] = {f"-{_DEVIATIONS} SD": low, f"+{_DEVIATIONS} SD": high}
    return panels


def means_by(chains: Chains, sample: Sample, column: str) -> dict[str, Floats]:
    """The mean joints of each level of a column, under a label for the legend."""
    cells = Table(chains.cells, [])[column]
    rows = np.flatnonzero([cell is not None for cell in cells])
    values, levels = factor_of([str(cells[row]) for row in rows])
    if not 1 <= len(levels) <= MAX_CHAINS:
        raise InputError(f"{column} has {len(levels)} levels; 1 to {MAX_CHAINS} can be drawn.")
    groups = {
        level: people_means(chains, sample, rows[np.array(values) == level]) for level in levels
    }
    return {
        f"{level[:20]} (n = {len(own)})": sample.as_stored(frechet_mean(sample.manifold, own).point)
        for level, own in groups.items()
    }


def write_joints(path: Path, chains: Chains, sample: Sample, mean: Floats, people: Floats) -> Path:
    """Each mean joint as a rotation vector and a shift, and their deviations between people."""
    _, names, factors = zip(*sample.coordinate_names()[: sample.part.dimension], strict=True)
    deviations = sample.part.chart(mean, sample.as_stored(people)).std(axis=0, ddof=1)
    values = np.hstack([sample.part.chart(np.eye(4), mean) * factors, deviations * factors])
    joints = zip(itertools.pairwise(chains.levels), values.tolist(), strict=True)
    header = ["from", "to", *names, *(f"sd_{name}" for name in names)]
    return write_table(path, header, ([*ends, *own] for ends, own in joints))
