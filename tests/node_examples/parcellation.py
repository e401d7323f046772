from hemispheres import write_cohort
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.train_unet import train_unet

_SUBJECT = {"surface": "@posed_white", "sphere": "@posed_sphere", "hemi": "L"}
EXAMPLES = {
    "train_unet": {"table": "@hemispheres", "target": "labels", "epochs": 1, "work_dir": "@kept"},
    "parcellate": {**_SUBJECT, "model": "@labels_model"},
    "predict_map": {**_SUBJECT, "model": "@values_model"},
}


def write_inputs(folder):
    table, work = write_cohort(folder / "hemispheres", "L"), folder / "kept"
    models = {target: folder / f"{target}_model" for target in ("labels", "values")}
    for target, model in models.items():
        execute(train_unet, table=table, target=target, epochs=1, work_dir=work, out_dir=model)
    return {
        "hemispheres": table,
        "kept": str(work),
        "posed_white": table.parent / "2L/white.surf.gii",
        "posed_sphere": table.parent / "2L/sphere.surf.gii",
        **{model.name: model for model in models.values()},
    }
