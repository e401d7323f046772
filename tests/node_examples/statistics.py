import shutil
from pathlib import Path

import numpy as np

from datasets import SPHERE
from morphosphere.core.harmonics import Spharm
from morphosphere.interfaces.nodes.glm_regions import glm_regions
from morphosphere.io import write_coefficients, write_map, write_surface
from morphosphere.surface import fit_spharm

MODEL = {"formula": "group", "contrast": "group", "permutations": 50}
EXAMPLES = {
    "correct_jointly": {"resamples": "@resamples", "others": ["@other_resamples"], "p": "@p"},
    "glm": {"table": "@table", "mesh": "@white", "reference": ["group=b"], **MODEL},
    "glm_regions": {"table": "@table", "columns": ["lh_*"], **MODEL},
    "group_atlas": {"labels": ["@aparc.annot"], "spheres": ["@sphere.reg"], "density": "10k"},
    "plot_clusters": {"model": "@summary", "values": "@cluster_values"},
    "plot_regions": {"model": "@summary", "regions": "@tested_regions"},
    "shape_modes": {"table": "@table"},
    "shape_predict": {"table": "@series", "target": "group", "registered": True, "folds": 2},
    "shape_vectors": {"table": "@table", "mean": "@white"},
}


def write_inputs(folder):
    rng, rows, series = np.random.default_rng(0), [], ["participant_id\tgroup\tpath"]
    ball = fit_spharm(SPHERE.vertices * [9, 12, 20], SPHERE.vertices, degree=3).series.coefficients
    for person in range(8):
        files = [
            write_map(folder / f"{person}.func.gii", rng.normal(size=SPHERE.n_vertices)),
            write_surface(
                folder / f"{person}.surf.gii", SPHERE.with_vertices(person + SPHERE.vertices)
            ),
            write_coefficients(folder / f"{person}.npz", Spharm(rng.normal(ball, 0.5))),
        ]
        rows.append([person, "ab"[person % 2], *rng.normal(size=2), *(file.name for file in files)])
        series.append(f"{person}\t{'ab'[person % 2]}\t{person}.npz")
    header = ["participant_id", "group", "lh_front", "lh_back", "path", "surface", "coefficients"]
    found = {"table": folder / "table.tsv", "series": folder / "series.tsv"}
    found["table"].write_text("\n".join("\t".join(map(str, row)) for row in [header, *rows]))
    found["series"].write_text("\n".join(series))
    tested = glm_regions(found["table"], out_dir=folder, columns=["lh_*"], **MODEL)
    found["resamples"] = tested.resamples
    found["other_resamples"] = Path(shutil.copy(tested.resamples, folder / "other_resamples.json"))
    found["p"] = write_map(folder / "p.func.gii", rng.integers(1, 52, SPHERE.n_vertices) / 51)
    return found | {
        "summary": tested.model,
        "cluster_values": tested.values,
        "tested_regions": tested.regions,
    }
