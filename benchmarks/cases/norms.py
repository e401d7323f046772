"""Norms and reliability of maps at 2 x 40,962 vertices, from 20 sites. Peers are far too slow."""

from pathlib import Path

import numpy as np

from harness.case import Case
from morphosphere import io, stats

PEOPLE = ("{:,} people", (100, 500, 2000))
FEW = (PEOPLE[0], (None, 100, None))


def lifespan(folder, people):
    """Thickness that falls with age, with a spread that rises, skew, and sites that differ."""
    rng, rows, count = np.random.default_rng(0), [], 40_962
    sites = rng.normal(0, 0.1, (20, 2, count)).astype(np.float32)
    wall = {h: np.resize(io.fsaverage_map("thickness", h) < 1, count) for h in "LR"}
    for k, age in enumerate(rng.uniform(8, 85, people).round(2)):
        noise = np.exp(0.2 * rng.standard_normal((2, count), np.float32)) * (0.7 + age / 200)
        maps = 1.5 + np.exp(-age / 25) + sites[k % 20] + noise + rng.normal(0, 0.1)
        names = [
            io.write_map(folder / f"{k}{h}.func.gii", np.where(wall[h], 0, own), h).name
            for h, own in zip("LR", maps, strict=True)
        ]
        rows.append([k, age, "FM"[k // 20 % 2], f"site{k % 20}", *names])
    header = ["participant_id", "age", "sex", "site", "path", "path_right"]
    meshes = {
        name: io.write_surface(folder / f"{h}.surf.gii", io.fsaverage_surface("white", h, "41k"), h)
        for name, h in (("mesh", "L"), ("mesh_right", "R"))
    }
    table = io.write_table(folder / "maps.tsv", header, rows)
    return {"table": table, "formula": "age + sex", "site": "site", **meshes}


def fitted(folder, people):
    from morphosphere.interfaces.nodes.fit_norms import fit_norms

    given = lifespan(folder, people)
    return given | {"model": fit_norms(out_dir=folder, **given).model}


def scored(folder, people):
    """The thickness stands in for z."""
    given = lifespan(folder, people)
    return given | {"surfaces": [given["mesh"], given["mesh_right"]], "threshold": 3.5}


def rescanned(folder, people):
    given = lifespan(folder, 2 * people)
    rows = [[k // 2, k % 2, f"{k}L.func.gii", f"{k}R.func.gii"] for k in range(2 * people)]
    header = ["participant_id", "session_id", "path", "path_right"]
    return given | {"table": io.write_table(Path(given["table"]), header, rows)}


def maps_of(table):
    """(scans, vertices) of both hemispheres, without the medial wall."""
    listed = io.read_table(table := Path(table), "path")
    pairs = zip(listed["path"], listed["path_right"], strict=True)
    maps = np.float32(
        [np.hstack([io.read_map(table.with_name(n)) for n in pair]) for pair in pairs]
    )
    return maps[:, maps.any(axis=0)]


def people_of(table):
    """Their maps, their columns in a norm, and the numbers of their sites."""
    listed = io.read_table(Path(table), "path")
    variables = {"age": np.array(listed["age"], float), "sex": np.array(listed["sex"])}
    rows = stats.NormBasis.of("age + sex", variables, "age").rows(variables, len(listed))
    return maps_of(table), rows, np.unique(listed["site"], return_inverse=True)[1]


def fit(clock, table, **_):
    people = people_of(table)
    clock(lambda: stats.fit_norm(*people))


def apply(clock, table, **_):
    norm = stats.fit_norm(*(people := people_of(table)))
    clock(lambda: (norm.scores(*people), norm.harmonised(*people)))


def calibrate(clock, table, **_):
    norm = stats.fit_norm(*(people := people_of(table)))
    clock(lambda: norm.effects_of(*people))


def cross_validate(clock, table, **_):
    from morphosphere.stats.norms.validation import assign_folds, fold_norms

    maps, rows, site = people_of(table)
    folds = assign_folds(np.arange(len(site)), site, rows.formula[:, 0])

    def score():
        for fold, norm, sites in fold_norms(maps, rows, site, folds):
            norm.scores(maps[held := folds == fold], rows.take(held), sites[site[held]])

    clock(score)


def mahalanobis(clock, table, **_):
    maps, rows, site = people_of(table)
    design = np.hstack([rows.formula, np.eye(site.max() + 1)[site]])
    clock(lambda: stats.mahalanobis_test(maps, design, np.ones(len(site), bool)))


def repeatability(clock, table, **_):
    maps = maps_of(table)
    clock(lambda: stats.intraclass_correlation(maps.reshape(len(maps) // 2, 2, -1)))


CASES = [
    Case("fit-norms", *PEOPLE, lifespan, fit, "fit_norms"),
    Case("apply-norms", *FEW, fitted, apply, "apply_norms"),
    Case("calibrate-norms", *FEW, fitted, calibrate, "calibrate_norms"),
    Case("cross-validate-norms", *FEW, lifespan, cross_validate, "cross_validate_norms"),
    Case("mahalanobis-test", *FEW, lifespan, mahalanobis, "mahalanobis_test"),
    Case("draw-scores", *FEW, scored, None, "draw_scores"),
    Case("reliability", *FEW, rescanned, repeatability, "reliability"),
]
