import numpy as np
from scipy import ndimage

from morphosphere.core import Volume
from morphosphere.io import write_image
from morphosphere.io.itk import write_affine
from morphosphere.io.tables import write_table
from morphosphere.manifolds import SPD
from registrations import all_pairs, simulated
from spaces import cloud

TENSORS = {"points": "@tensor points", "manifold": "spd"}
STUDY = {"table": "@tensor study", "manifold": "spd"}
EXAMPLES = {
    "frechet_mean": TENSORS,
    "manifold_pca": TENSORS | {"method": "geodesic", "modes": 2},
    "carry_change": {"before": "@tensor points", "after": "@later points", "manifold": "spd"},
    "geodesic_regression": STUDY | {"formula": "age + group"},
    "manifold_test": STUDY | {"formula": "age + group", "contrast": "group", "permutations": 50},
    "manifold_predict": STUDY | {"target": "group", "folds": 2, "permutations": 20},
    "import_connectomes": {"table": "@correlations", "columns": ["r*"]},
    "articulated_model": {"table": "@vertebrae", "modes": 1},
    "image_register": {"fixed": "@blobs0", "moving": "@blobs1", "model": "affine"},
    "average_runs": {"images": ["@blobs0", "@blobs1"]},
    "register_pairs": {"images": ["@blobs0", "@blobs1"], "metrics": ["cr"]},
    "bronze_standard": {"table": "@registrations"},
    "mosaic": {"frames": ["@frame0", "@frame1"]},
}


def write_inputs(folder):
    found, rng = {}, np.random.default_rng(0)

    def table(name, header, rows):
        found[name] = write_table(folder / f"{name}.tsv", header.split(), rows)

    for name in ("tensor points", "later points"):
        found[name] = folder / f"{name}.npy"
        np.save(found[name], cloud(SPD(3), rng, 0.5, 12))
    rows = [[n, "tensor points.npy", n, 20 + 3 * n, "ab"[n % 2]] for n in range(12)]
    table("tensor study", "participant_id path index age group", rows)
    table("correlations", "participant_id r12 r13 r23", [["a", 0.1, 0.2, 0.3], ["b", 0.5, 0, 0]])
    vertebra = np.array([[0, 0, 0], [-15, -22, 0], [15, -22, 0]])
    rows = [
        [person, f"L{level}", *(vertebra - [0, 0, 30 * level] + rng.normal(size=(3, 3))).flat]
        for person in range(5)
        for level in (1, 2, 3)
    ]
    places = " ".join(f"{name}_{axis}" for name in ("body", "left", "right") for axis in "xyz")
    table("vertebrae", f"participant_id level {places}", rows)
    matrices = simulated(rng, all_pairs(4))[1]
    files = [write_affine(folder / f"{n}_xfm.txt", own).name for n, own in enumerate(matrices)]
    table("registrations", "fixed moving path", zip(*all_pairs(4).T, files, strict=True))
    blobs = ndimage.gaussian_filter(rng.normal(size=(60, 60, 24)), 2)
    for index in range(2):
        part = blobs[4 * index :, 2 * index :]
        for name, values in (("blobs", part[:24, :24]), ("frame", part[:48, :48, :1])):
            path = folder / f"{name}{index}.nii.gz"
            found[f"{name}{index}"] = write_image(path, Volume(values, np.eye(4)))
    return found
