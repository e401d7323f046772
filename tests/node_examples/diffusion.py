import numpy as np

from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from scans import crossings, write_scan

SCAN = {"dwi": "@dwi", "bval": "@bval", "bvec": "@bvec"}
EXAMPLES = {
    "odf": SCAN | {"model": "csd", "degree": 6},
    "odf_convert": {"odf": "@odf", "basis": "tournier07-legacy"},
    "odf_picture": {"odf": "@odf", "tensor": "@tensor", "centre": [6.0, -4.0, -4.0]},
    "tensor": SCAN,
}


def write_inputs(folder):
    scan = write_scan(folder / "dwi/scan", *crossings(np.random.default_rng(0))[:3])
    fit = execute(odf, out_dir=folder / "dwi/fit", **scan)
    return scan | {"odf": fit.odf, "tensor": fit.tensor}
