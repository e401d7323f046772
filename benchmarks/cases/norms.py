"""Norms and reliability of maps at 2 x 40,962 vertices, from 20 sites. Peers are far too slow."""

from pathlib import Path

import numpy as np

from harness.case import Case
from morphosphere import io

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


CASES = [
    Case("fit-norms", *PEOPLE, lifespan, None, "fit_norms"),
    Case("apply-norms", *FEW, fitted, None, "apply_norms"),
    Case("calibrate-norms", *FEW, fitted, None, "calibrate_norms"),
    Case("cross-validate-norms", *FEW, lifespan, None, "cross_validate_norms"),
    Case("mahalanobis-test", *FEW, lifespan, None, "mahalanobis_test"),
    Case("draw-scores", *FEW, scored, None, "draw_scores"),
    Case("reliability", *FEW, rescanned, None, "reliability"),
]
