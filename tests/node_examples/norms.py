import numpy as np

from datasets import SPHERE
from morphosphere.interfaces.nodes.fit_norms import fit_norms
from morphosphere.io import write_map, write_table

NORM = {"table": "@lifespan", "columns": ["lh_*"], "formula": "age", "site": "site"}
EXAMPLES = {
    "fit_norms": NORM,
    "apply_norms": {"table": "@lifespan", "model": "@norm"},
    "calibrate_norms": {"table": "@lifespan", "model": "@norm", "reference_group": ["site=b"]},
    "cross_validate_norms": NORM | {"curve": "formula", "distribution": "normal"},
    "mahalanobis_test": NORM,
    "draw_scores": {"table": "@z_maps", "surfaces": ["@white"], "threshold": 4.0},
    "reliability": {"table": "@rescans", "mesh": "@white"},
}


def write_inputs(folder):
    rng, folder = np.random.default_rng(0), folder / "norms"
    folder.mkdir()
    people = [[k, 20 + 2 * k, "ab"[k % 2], *rng.normal(k / 10, size=3)] for k in range(24)]
    header = ["participant_id", "age", "site", "lh_front", "lh_top", "lh_back"]
    table = write_table(folder / "lifespan.tsv", header, people)
    maps = [
        [
            k // 2,
            k % 2,
            write_map(folder / f"{k}.func.gii", rng.normal(k // 2, size=SPHERE.n_vertices)).name,
        ]
        for k in range(8)
    ]
    header = ["participant_id", "session_id", "path"]
    return {
        "lifespan": table,
        "norm": fit_norms(
            table, out_dir=folder, columns=["lh_*"], formula="age", site="site"
        ).model,
        "rescans": write_table(folder / "rescans.tsv", header, maps),
        "z_maps": write_table(folder / "z.tsv", header, maps[:1]),
    }
