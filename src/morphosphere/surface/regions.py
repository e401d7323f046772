"""Summaries of per-vertex maps over the regions of a parcellation."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.labels import Labels
from morphosphere.core.mesh import Mesh
from morphosphere.surface.masks import is_cortex, usable_vertices


class RegionSummary(NamedTuple):
    """One region's size, and each map's area-weighted mean and standard deviation, and sum."""

    key: int
    name: str
    vertices: int
    area: float
    means: dict[str, float]
    deviations: dict[str, float]
    sums: dict[str, float]


def summarise_regions(
    mesh: Mesh, labels: Labels, maps: Mapping[str, Floats], mask: Booleans | None = None
) -> list[RegionSummary]:
    """Summarise every cortical region of the label table. NaN and masked vertices never enter.

    A region without vertices keeps its row, with NaN, so that all subjects' tables line up.
    """
    inside = usable_vertices(mesh, labels.keys.astype(float), mask)
    usable = {name: usable_vertices(mesh, values) for name, values in maps.items()}
    summaries = []
    for key, region in sorted(labels.regions.items()):
        if not is_cortex(region.name):
            continue
        members = np.flatnonzero(inside & (labels.keys == key))
        means, deviations, sums = {}, {}, {}
        for name, values in maps.items():
            known = members[usable[name][members]]
            means[name], deviations[name] = _moments(values[known], mesh.vertex_areas[known])
            sums[name] = float(values[known].sum())
        area = float(mesh.vertex_areas[members].sum())
        summaries.append(
            RegionSummary(key, region.name, len(members), area, means, deviations, sums)
        )
    return summaries


def _moments(values: Floats, areas: Floats) -> tuple[float, float]:
    if not (total := areas.sum()) > 0:
        return np.nan, np.nan
    mean = (values * areas).sum() / total
    return float(mean), float(np.sqrt(((values - mean) ** 2 * areas).sum() / total))


def anatomical_stats(
    mesh: Mesh,
    labels: Labels,
    *,
    thickness: Floats | None = None,
    volume: Floats | None = None,
    indices: Sequence[Floats] = (),
) -> dict[str, dict[int, float]]:
    """The columns of FreeSurfer's aparc.stats under aparcstats2table's names, each by region key.

    Means count every vertex of a region alike, whatever its area and even at zero thickness. NaN
    never enters. ``indices`` are the maps of ``folding_indices`` that give MeanCurv, GausCurv,
    FoldInd and CurvInd, in this order.
    """
    keys, places = np.unique(labels.keys, return_inverse=True)

    def total(values: Floats) -> Floats:
        return np.asarray(np.bincount(places, np.where(np.isnan(values), 0, values)), float)

    def mean(values: Floats) -> Floats:
        counts = total(1.0 - np.isnan(values))
        return total(values) / np.where(counts > 0, counts, np.nan)

    columns = {"numvert": np.bincount(places), "area": total(mesh.vertex_areas)}
    if volume is not None:
        columns["volume"] = total(volume)
    if thickness is not None:
        columns["thickness"] = means = mean(thickness)
        columns["thicknessstd"] = np.sqrt(mean((thickness - means[places]) ** 2))
    ways = {"meancurv": mean, "gauscurv": mean, "foldind": total, "curvind": total}
    columns |= {name: ways[name](values) for name, values in zip(ways, indices, strict=False)}
    return {
        name: dict(zip(keys.tolist(), own.tolist(), strict=True)) for name, own in columns.items()
    }
