import numpy as np

from datasets import SPHERE
from morphosphere.io import write_map

EXAMPLES = {
    "glm": {
        "table": "@table",
        "mesh": "@white",
        "formula": "group",
        "contrast": "group",
        "permutations": 50,
        "reference": ["group=b"],
    },
    "glm_regions": {
        "table": "@regional",
        "columns": ["lh_*"],
        "formula": "group",
        "contrast": "group",
        "permutations": 50,
    },
}


def write_inputs(folder):
    found = {}
    rng, rows = np.random.default_rng(0), ["path\tgroup"]
    for person in range(8):
        write_map(folder / f"{person}.func.gii", rng.normal(size=SPHERE.n_vertices))
        rows.append(f"{person}.func.gii\t{'ab'[person % 2]}")
    found["table"] = folder / "table.tsv"
    found["table"].write_text("\n".join(rows))
    rows = [f"{k}\t{'ab'[k % 2]}\t{rng.normal()}\t{rng.normal()}" for k in range(8)]
    found["regional"] = folder / "regional.tsv"
    found["regional"].write_text("\n".join(["participant_id\tgroup\tlh_front\tlh_back", *rows]))
    return found
