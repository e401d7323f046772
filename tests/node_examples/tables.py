from datasets import write_aparc_aseg
from morphosphere.io.tables import write_table

EXAMPLES = {
    "export_cifti": {"maps": ["@sulc"], "masks": ["@thickness"]},
    "sample_labels": {"image": "@aparc+aseg", "white": "@white", "pial": "@pial", "hemi": "L"},
    "unsmooth": {"surface": "@white", "averages": 2},
    "gather_globals": {"table": "@globals", "names": ["eTIV"]},
    "global_values": {
        "segmentation": "@aseg",
        "masks": ["@thickness"],
        "thickness": ["@thickness"],
    },
}


def write_inputs(folder):
    for k in (1, 2):
        write_table(folder / f"{k}.tsv", ["name", "value", "source"], [["eTIV", k * 1e6, "x"]])
    rows = [[f"sub-{k}", f"{k}.tsv"] for k in (1, 2)]
    return {
        "aparc+aseg": write_aparc_aseg(folder / "aparc+aseg.mgz", "L"),
        "globals": write_table(folder / "globals.tsv", ["participant_id", "path"], rows),
    }
