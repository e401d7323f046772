"""Read chains of poses, such as spines, from a table of landmarks."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.io.tables import read_table
from morphosphere.manifolds.articulated import impossible_joints, joints_of, landmark_poses
from morphosphere.stats.columns import numbers
from morphosphere.stats.covariates import Cell, agreed
from morphosphere.stats.people import ID_COLUMNS, SESSION_COLUMNS, Visit, first_column, visits_of
from morphosphere.studies.points.sets import points_named

_VERTEBRAE = [
    f"{region}{n + 1}" for region, count in (("C", 7), ("T", 12), ("L", 5)) for n in range(count)
]
_SCAN_COLUMNS = ("scan", "scan_id")


@dataclass(frozen=True, eq=False)
class Chains:
    """Complete chains, in order of ID. ``landmarks`` (levels, 3, 3) are the mean ones, each in
    its own part's frame. ``cells`` are the columns that never change within a scan.
    """

    levels: list[str]
    visits: list[Visit]
    joints: Floats
    landmarks: Floats
    cells: dict[str, list[str | None]]
    left_out: dict[str, str]


def read_chains(path: Path, landmarks: Sequence[str], levels: Sequence[str] | None) -> Chains:
    """Scans that lack a level, or have an impossible joint, are left out."""
    table = read_table(path, "level")
    if not len(table):
        raise InputError(f"{path} has no rows.")
    if len(landmarks) != 3:
        raise InputError(
            f"name 3 landmarks: the centre, the left and the right; not {len(landmarks)}."
        )
    names = [f"{landmark}_{axis}" for landmark in landmarks for axis in "xyz"]
    places = np.column_stack([numbers(name, table[name], table.places) for name in names])
    scans = _rows_by_scan(table, names, np.isfinite(places.sum(axis=1)))
    levels = [level.upper() for level in levels] if levels else _commonest_chain(scans)
    if not 2 <= len(set(levels)) == len(levels):
        raise InputError("a chain needs 2 or more levels, each named once.")
    lacking = {
        visit: [level for level in levels if level not in own] for visit, own in scans.items()
    }
    left_out = {
        str(visit): f"lacks {some_of(absent)}" for visit, absent in lacking.items() if absent
    }
    if len(visits := [visit for visit, absent in lacking.items() if not absent]) < 3:
        known = some_of(dict.fromkeys(level for own in scans.values() for level in own), 30)
        raise InputError(
            f"{len(visits)} scans have all of {some_of(levels)}; 3 are needed. "
            f"The levels are {known}."
        )
    rows = np.array([[scans[visit][level] for level in levels] for visit in visits])
    points = places[rows].reshape(*rows.shape, 3, 3)
    with points_named([table.places[row] for row in rows.flat]):
        poses = landmark_poses(points.reshape(-1, 3, 3)).reshape(*rows.shape, 4, 4)
    wrong = impossible_joints(joints := joints_of(poses))
    for scan, joint in np.argwhere(wrong):
        left_out[str(visits[scan])] = f"has an impossible joint {levels[joint]}-{levels[joint + 1]}"
    if len(kept := np.flatnonzero(~wrong.any(axis=1))) < len(visits) / 2:
        raise InputError("most scans have an impossible joint. Check the order of the landmarks.")
    local = (points - poses[..., None, :3, 3]) @ poses[..., :3, :3]
    used = {"level", *ID_COLUMNS, *SESSION_COLUMNS, *_SCAN_COLUMNS, *map(str.casefold, names)}
    columns = {
        name: np.array(own)[rows[kept]]
        for name, own in table.columns.items()
        if name.casefold() not in used
    }
    cells = {name: own[:, 0].tolist() for name, own in columns.items() if (own == own[:, :1]).all()}
    visits = [visits[scan] for scan in kept]
    return Chains(levels, visits, joints[kept], local[kept].mean(axis=0), cells, left_out)


def _rows_by_scan(
    table: Table, names: list[str], complete: Booleans
) -> dict[Visit, dict[str, int]]:
    people, labels = first_column(table, ID_COLUMNS), first_column(table, _SCAN_COLUMNS)
    if not (ids := people or labels):
        raise InputError("the table needs a column participant_id, or scan, to tell chains apart.")
    visits, scans = visits_of(table, table[ids]), dict[Visit, dict[str, int]]()
    for row, (visit, level) in enumerate(zip(visits, table["level"], strict=True)):
        if people and labels:
            visit = Visit(visit.person, table[labels][row] or visit.session)
        own = scans.setdefault(visit, {})
        if level and complete[row] and (first := own.setdefault(level.upper(), row)) != row:
            for name in names:
                cells = [Cell(table[name][r], table.places[r]) for r in (first, row)]
                agreed(f"{level} of {visit}", name, cells)
    return dict(sorted(scans.items()))


def _commonest_chain(scans: dict[Visit, dict[str, int]]) -> list[str]:
    """The run of vertebrae that gives the most joints in complete scans."""
    patterns = Counter(frozenset(own) for own in scans.values())

    def joints(run: list[str]) -> int:
        return (len(run) - 1) * sum(n for present, n in patterns.items() if present.issuperset(run))

    ends = itertools.combinations(range(len(_VERTEBRAE)), 2)
    if not joints(best := max((_VERTEBRAE[first : last + 1] for first, last in ends), key=joints)):
        raise InputError(
            "the levels are not vertebrae such as T12 and L1. Give their order with --levels."
        )
    return best
