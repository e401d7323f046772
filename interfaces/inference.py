"""Read the maps of a study, and write the results of its test."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import some_of
from morphosphere.core.labels import Labels
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import patches
from morphosphere.interfaces.arguments import ALPHA
from morphosphere.interfaces.study import Study
from morphosphere.io.files import write_json
from morphosphere.io.gifti import write_map, write_mask
from morphosphere.io.surfaces import (
    hemisphere,
    read_labels,
    read_mask,
    read_single_map,
    read_surface,
)
from morphosphere.io.tables import write_table
from morphosphere.stats.result import PermutationTest
from morphosphere.surface.masks import without_wall

_COMMON, _LARGE_GAP, _LARGE_LOSS = 0.95, 0.0025, 0.03
_REGION_COLUMNS = ("name", "area_mm2", "share_positive", "share_negative", "effect", "t", "p_fwe")
_PEAK_COLUMNS = ("hemi", "vertices", "area_mm2", "vertex", "x", "y", "z", "effect", "t", "p_fwe")


@dataclass(frozen=True, eq=False)
class Sheet:
    """One of the meshes that a test covers; ``suffix`` ends the names of its outputs."""

    mesh: Mesh
    mask: Booleans | None
    hemi: str | None
    suffix: str
    labels: Labels | None

    @classmethod
    def read(cls, mesh: Path, mask: Path | None, suffix: str, labels: Path | None = None) -> Self:
        surface, side = read_surface(mesh, topology="any"), hemisphere(mesh, mask, labels)
        inside = read_mask(mask, surface.n_vertices, side) if mask else None
        return cls(
            surface,
            inside,
            side,
            suffix,
            read_labels(labels, surface.n_vertices) if labels else None,
        )


def read_data(study: Study, sheets: list[Sheet]) -> Floats:
    """One row per person, the mean of their scans, with the sheets side by side."""
    data = np.zeros((len(study.people), sum(s.mesh.n_vertices for s in sheets)), np.float32)
    for index, (sheet, part) in enumerate(zip(sheets, _split(data, sheets), strict=True)):
        hemisphere(*(scan[index] for scans in study.scans for scan in scans), given=sheet.hemi)
        for row, scans in zip(part, study.scans, strict=True):
            maps = (read_single_map(scan[index], len(row), sheet.hemi) for scan in scans)
            row[:] = np.mean([without_wall(sheet.mesh, one, sheet.mask) for one in maps], axis=0)
    return data


def write_results(
    out_dir: Path, study: Study, sheets: list[Sheet], data: Floats, test: PermutationTest
) -> dict[str, Any]:
    """Maps per sheet, the design, the significant patches and a summary, by output name."""
    paths: dict[str, Any] = {
        f"{n}_right": None for n in ("t", "p_fwe", "effect", "tested", "coverage")
    }
    paths["regions"], peaks = None, []
    coverage = np.isfinite(data).mean(axis=0)
    results = _split(np.array([test.effect, test.t, test.p_fwe, test.tested, coverage]), sheets)
    for sheet, (effect, t, p_fwe, tested, covered) in zip(sheets, results, strict=True):
        maps = {"t": (t, "t test"), "p_fwe": (p_fwe, "p value"), "effect": (effect, "estimate")}
        maps["coverage"] = covered, "none"
        for stem, (values, intent) in maps.items():
            name = stem + sheet.suffix
            paths[name] = write_map(out_dir / f"{name}.func.gii", values, sheet.hemi, intent)
        name = f"tested{sheet.suffix}"
        paths[name] = write_mask(out_dir / f"{name}.label.gii", tested > 0, sheet.hemi)
        peaks += _peaks(sheet, effect, t, p_fwe)
        if sheet.labels:
            table = _regions(sheet.mesh, sheet.labels, effect, t, p_fwe)
            paths["regions"] = write_table(out_dir / "regions.tsv", _REGION_COLUMNS, table)
    design = study.design
    rows = [
        [p, len(s), *x] for p, s, x in zip(study.people, study.scans, design.matrix, strict=True)
    ]
    summary = {
        "People": study.people,
        "LeftOut": study.left_out,
        "PeopleWithAveragedScans": sum(len(scans) > 1 for scans in study.scans),
        "Columns": design.columns,
        "TestedColumn": design.columns[design.tested],
        "PositiveMeans": design.meaning,
        "Levels": design.levels,
        "Variables": design.variables,
        "CoverageWarning": _coverage_warning(study, data, coverage),
        "DegreesOfFreedom": test.degrees_of_freedom,
        "Null": "sign flips" if test.sign_flips else "Freedman-Lane permutations",
        "CriticalT": float(np.quantile(test.null_maxima, 1 - ALPHA, method="higher")),
        "TestedVertices": int(test.tested.sum()),
        "SignificantVertices": int((test.p_fwe <= ALPHA).sum()),
    }
    return paths | {
        "design": write_table(out_dir / "design.tsv", ["person", "scans", *design.columns], rows),
        "peaks": write_table(
            out_dir / "peaks.tsv", _PEAK_COLUMNS, sorted(peaks, key=lambda r: -abs(r[-2]))
        ),
        "coverage_warning": summary["CoverageWarning"],
        "model": write_json(out_dir / "model.json", summary),
    }


def _coverage_warning(study: Study, data: Floats, coverage: Floats) -> str | None:
    """Name the people whose gaps keep vertices out of the test that nearly everyone else has."""
    common = coverage >= min(_COMMON, 1 - 1.5 / len(data))
    gaps = {p: int(np.isnan(row[common]).sum()) for p, row in zip(study.people, data, strict=True)}
    large = [person for person in gaps if gaps[person] > _LARGE_GAP * common.sum()]
    lost = int((coverage[common] < 1).sum())
    if not large and lost <= _LARGE_LOSS * common.sum():
        return None
    worst = sorted(large or filter(gaps.get, gaps), key=lambda person: -gaps[person])
    return (
        f"{lost} vertices that nearly everyone has are not tested, because they are missing in "
        f"{some_of(f'{person} ({gaps[person]})' for person in worst)}."
    )


def _split(array: Floats, sheets: list[Sheet]) -> list[Floats]:
    return np.split(
        array, np.cumsum([sheet.mesh.n_vertices for sheet in sheets[:-1]], dtype=int), 1
    )


def _peaks(sheet: Sheet, effect: Floats, t: Floats, p_fwe: Floats) -> list[list[Any]]:
    """A row for each connected patch of significant vertices of one sign."""
    rows = []
    for sign in (1, -1):
        numbers = patches(sheet.mesh, (p_fwe <= ALPHA) & (sign * t > 0))
        for number in range(numbers.max() + 1):
            members = np.flatnonzero(numbers == number)
            peak = members[np.abs(t[members]).argmax()]
            size = [len(members), sheet.mesh.vertex_areas[members].sum()]
            values = [effect[peak], t[peak], p_fwe[peak]]
            rows.append([sheet.hemi, *size, peak, *sheet.mesh.vertices[peak], *values])
    return rows


def _regions(
    mesh: Mesh, labels: Labels, effect: Floats, t: Floats, p_fwe: Floats
) -> list[list[Any]]:
    """For each region, the shares of its area that are significant, and its peak."""
    rows = []
    for key, region in sorted(labels.regions.items()):
        members = np.flatnonzero(labels.keys == key)
        if (areas := mesh.vertex_areas[members]).sum() > 0:
            signs = np.sign(t[members]) * (p_fwe[members] <= ALPHA)
            shares = [areas[signs == sign].sum() / areas.sum() for sign in (1, -1)]
            peak = members[np.abs(t[members]).argmax()]
            rows.append([region.name, areas.sum(), *shares, effect[peak], t[peak], p_fwe[peak]])
    return rows
