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
}


def write_inputs(folder):
    found = {}
    rng, rows = np.random.default_rng(0), ["path\tgroup"]
    for person in range(8):
        write_map(folder / f"{person}.func.gii", rng.normal(size=SPHERE.n_vertices))
        rows.append(f"{person}.func.gii\t{'ab'[person % 2]}")
    found["table"] = folder / "table.tsv"
    found["table"].write_text("\n".join(rows))
    return found
