"""Expand a cohort's shapes in their modes of variation, and write and draw the result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats, row_dot
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm
from morphosphere.core.icosphere import icosphere
from morphosphere.core.processes import forked_map
from morphosphere.io.tables import write_records
from morphosphere.plotting.colours import signed_scale
from morphosphere.plotting.surfaces import Panel, write_sheet
from morphosphere.stats.modes import PrincipalModes, karhunen_loeve
from morphosphere.stats.people import visit_of
from morphosphere.studies.listed_files import read_listed
from morphosphere.studies.shapes.tables import file_label, read_shape
from morphosphere.surface.shapes.placing import as_series, shape_vectors
from morphosphere.surface.spharm.scattered import evaluate_spharm

_DRAWN, _DEVIATIONS, _PANEL = 3, 2, 200
_MOST_BY_DEFAULT, _PEOPLE_PER_MODE = 10, 4


@dataclass(frozen=True)
class ShapeMember:
    """A scan's shapes by structure and side. ``cells`` are its columns, to pass on to a model."""

    cells: dict[str, str | None]
    shapes: dict[tuple[str, str], Spharm]


def read_shape_members(path: Path) -> list[ShapeMember]:
    """In order of ID. ``shape-align`` names a scan PERSON[_SESSION][_side-L]."""
    (table, rows), members = read_listed(path, "coefficients"), dict[Any, ShapeMember]()
    shapes = forked_map(read_shape, [row.file("coefficients") for row in rows])
    for row, shape in zip(rows, shapes, strict=True):
        cells, side = row.cells_but("coefficients", "structure"), ""
        if table.find("flip_margin") or not table.find("participant_id"):
            scan, _, side = row["scan"].partition("_side-")
            cells = dict(zip(("participant_id", "session_id"), scan.split("_"), strict=False))
            # The name has lost an ID's punctuation.
            cells |= {name: row.get(name) for name in cells if table.find(name)}
        key = [cell or "" for name, cell in cells.items() if name.casefold().endswith("_id")]
        member = members.setdefault(tuple(key), ShapeMember(cells, {}))
        if (part := (row.get("structure") or "shape", side)) in member.shapes:
            raise InputError(f"{row.place} repeats a scan. Tell scans apart by session_id.")
        member.shapes[part] = shape
    if len({frozenset(member.shapes) for member in members.values()}) != 1:
        raise InputError(f"{path} needs the same structures for every scan.")
    return [members[key] for key in sorted(members)]


class Expansion:
    """Each structure's modes. Where scans have two sides, they are those of left minus right."""

    def __init__(self, members: list[ShapeMember], count: int | None) -> None:
        self._members = members
        people = [_person(member) for member in members]
        self._means: dict[str, Floats] = {}
        self.modes: dict[str, PrincipalModes] = {}
        for name in sorted({name for name, _ in members[0].shapes}):
            sides = sorted(side for own, side in members[0].shapes if own == name)
            vectors = shape_vectors(
                [member.shapes[name, side] for side in sides for member in members]
            )
            self._means[name], (first, *right) = vectors.mean(axis=0), np.split(vectors, len(sides))
            self.modes[name] = karhunen_loeve(first - sum(right), people, centre=not right)
        available = min(len(modes.axes) for modes in self.modes.values())
        usual = int(np.clip(len(set(people)) // _PEOPLE_PER_MODE, 1, _MOST_BY_DEFAULT))
        self.count = min(usual, available) if count is None else count
        if not 1 <= self.count <= available:
            raise InputError(
                f"these shapes have {available} modes, so {self.count} cannot be kept."
            )

    def write_scores(self, out_dir: Path) -> tuple[Path, Path]:
        """All scores in one table; and a table for ``glm``, which lists one for each scan."""
        tidy, listed = [], []
        for index, member in enumerate(self._members):
            own = {
                name: {f"mode_{k + 1}": modes.scores[index, k] for k in range(self.count)}
                for name, modes in self.modes.items()
            }
            tidy += [member.cells | {"structure": name} | scores for name, scores in own.items()]
            rows = [{"name": name} | scores for name, scores in own.items()]
            file = write_records(out_dir / f"scores_{index + 1}.tsv", rows)
            listed.append(member.cells | {"path": file.name})
        scores_file = write_records(out_dir / "scores.tsv", tidy)
        return scores_file, write_records(out_dir / "scans.tsv", listed)

    def write_variances(self, out_dir: Path) -> Path:
        """modes.tsv, with all modes and not only those that are kept."""
        rows = [
            {"structure": name, "mode": k + 1, "sd_mm": variance**0.5, "share": variance / total}
            | {"cumulative_share": modes.variances[: k + 1].sum() / total}
            for name, modes in self.modes.items()
            for total in [modes.variances.sum()]
            for k, variance in enumerate(modes.variances)
        ]
        return write_records(out_dir / "modes.tsv", rows)

    def write_pictures(self, out_dir: Path) -> Path:
        """A picture for each structure, and the table that lists them."""
        rows = [{"structure": n, "path": self._draw(out_dir, n).name} for n in self.modes]
        return write_records(out_dir / "pictures.tsv", rows)

    def _draw(self, out_dir: Path, name: str) -> Path:
        """The mean shape moved both ways along each mode, from above and from the left."""
        sphere, modes, moves = icosphere(4), self.modes[name], dict[str, Floats]()
        mean = sphere.with_vertices(evaluate_spharm(as_series(self._means[name]), sphere.vertices))
        for k, (axis, variance) in enumerate(
            zip(modes.axes[:_DRAWN], modes.variances, strict=False)
        ):
            move = _DEVIATIONS * variance**0.5 * evaluate_spharm(as_series(axis), sphere.vertices)
            title = f"mode {k + 1} ({variance / modes.variances.sum():.0%})"
            moves |= {f"{title}, {sign * _DEVIATIONS:+} SD": sign * move for sign in (-1, 1)}
        outward = {title: row_dot(move, mean.vertex_normals) for title, move in moves.items()}
        scale = signed_scale(np.abs(list(outward.values())).max(), "Outward movement (mm)")
        panels = [
            Panel(
                title if eye[2] else "from the left",
                mean.with_vertices(mean.vertices + move),
                scale.colours(outward[title]),
                eye,
            )
            for eye in ((0.0, 0.0, 1.0), (-1.0, 0.0, 0.0))
            for title, move in moves.items()
        ]
        path = out_dir / f"label-{file_label(name)}_modes.png"
        return write_sheet(path, panels, len(moves), _PANEL, scale)


def _person(member: ShapeMember) -> str:
    cell = next(cell for name, cell in member.cells.items() if name.casefold() == "participant_id")
    return visit_of(cell or "").person
