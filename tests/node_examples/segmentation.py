from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.train_segmentation import train_segmentation
from phantoms import write_cohort

_QUICK = {"folds": 2, "samples": 2000}
EXAMPLES = {
    "train_segmentation": {"table": "@labelled_scans", "labels": ["7", "300"], **_QUICK},
    "segment": {"image": "@labelled_slice", "model": "@segmentation_model"},
}


def write_inputs(folder):
    table = write_cohort(folder / "labelled", 4, shape=(26, 34, 1))
    execute(train_segmentation, table=table, out_dir=folder / "model", **_QUICK)
    return {
        "labelled_scans": table,
        "labelled_slice": table.with_name("scan0.nii.gz"),
        "segmentation_model": folder / "model",
    }
