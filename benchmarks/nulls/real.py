"""Null designs on real hippocampal shape maps, and on the real sites of fcon1000."""

from functools import cache

import numpy as np
import pandas as pd

from morphosphere.core.icosphere import icosphere
from morphosphere.io.volumes import read_label_map
from morphosphere.stats import Domain
from morphosphere.surface import sphere_map
from morphosphere.surface.meshing.mask_surface import mask_surface
from morphosphere.surface.shapes.cohort import align_shapes
from morphosphere.surface.shapes.maps import MeanSurface
from morphosphere.surface.shapes.series import fit_shape
from nulls.shared import SHARED, columns, through_tables


@cache
def hippocampi():
    """Each shape's maps about their mean, by measure, and the mean shape's domain."""
    folder, shapes = SHARED / "data/hippocampus", []
    for name in pd.read_table(folder / "cases.tsv")["labels"]:
        volume = read_label_map(folder / name)
        surface = mask_surface(volume.labels > 0, volume.affine).mesh
        shapes.append(fit_shape(surface, sphere_map(surface).sphere).series)
    cohort = align_shapes(shapes, size="keep")
    mean = MeanSurface(cohort.mean, icosphere(3))
    compared = [mean.compare(member.aligned) for member in cohort.members]
    maps = {
        n: np.array([getattr(c, n) for c in compared]) for n in ("dilatation", "mean_curvature")
    }
    return {n: own - own.mean(axis=0) for n, own in maps.items()}, Domain.of_mesh(mean.surface)


def _hippocampal(measure, rng):
    (maps, domain), group = hippocampi(), np.arange(60) < 15
    data = rng.choice(maps[measure], 60) * (1 + group[:, None])
    design = columns(group, rng.normal(size=60))
    return {"data": data, "design": design, "column": 1, "domain": domain}


def dilatation(maps, rng):
    """Real hippocampal dilatation, 15 v 45, the smaller with twice the spread"""
    return _hippocampal("dilatation", rng)


def curvature(maps, rng):
    """The same, of mean curvature"""
    return _hippocampal("mean_curvature", rng)


@cache
def _fcon1000():
    return pd.read_csv(SHARED / "data/fcon1000/thickness.csv")


def real_sites(maps, rng):
    """148 regions of 300 people from fcon1000's sites, of whom 5 to 60% are patients at each"""
    table = _fcon1000().sample(300, random_state=rng)
    regions = table.filter(regex=r"^[lr]h_(?!Mean).*_thickness$").to_numpy()
    site = np.unique(table["site"], return_inverse=True)[1]
    group = (rng.random(300) < rng.uniform(0.05, 0.6, site.max() + 1)[site]).astype(int)
    known = {name: table[name].to_numpy() for name in ("age", "sex", "site")}
    data = np.where(regions > 0, regions, np.nan)
    return through_tables(data, "group + age + sex", group=group, **known) | {"domain": None}


DESIGNS = [dilatation, curvature, real_sites]
