from datasets import SPHERE
from morphosphere.io import fsaverage_map, write_map, write_sphere

EXAMPLES = {
    "asymmetry": {
        "left": "@thick-L",
        "right": "@thick-R",
        "left_sphere": "@symmetric-L",
        "right_sphere": "@symmetric-R",
        "relative": True,
        "density": "10k",
    },
    "folding_indices": {"surface": "@white"},
    "grey_volume": {"white": "@white", "pial": "@pial"},
    "gyrification": {"pial": "@pial", "radius": 20.0},
    "sulcal_depth": {"surface": "@pial"},
    "symmetric_register": {"surface": "@white", "sphere": "@sphere.reg", "hemi": "L"},
}


def write_inputs(folder):
    found = {}
    for hemi in "LR":
        values = fsaverage_map("thickness", hemi)[: SPHERE.n_vertices]
        found[f"thick-{hemi}"] = write_map(folder / f"thick{hemi}.shape.gii", values, hemi)
        path = folder / f"symmetric{hemi}.surf.gii"
        found[f"symmetric-{hemi}"] = write_sphere(path, SPHERE, hemi, to="symmetric")
    return found
