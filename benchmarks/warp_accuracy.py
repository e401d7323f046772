"""Label overlap between people after diffeomorphic registration, beside ANTs on one thread.

    python benchmarks/warp_accuracy.py ANTS_BIN KEPT_DIR

ANTs takes minutes a pair, so its results stay in KEPT_DIR and are used again. It also applies our
files, to show that it reads them as we do. No setting was chosen on these pairs.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from morphosphere.io import read_image
from morphosphere.io.volumes import read_label_map
from timing import COMMAND, DATA, heading, row

PAIRS = (("1003", "1018"), ("1005", "1119"), ("1011", "1036"))
LEAST_VOXELS = 100
ants, kept = map(Path, sys.argv[1:])
os.environ |= {"PATH": f"{ants}:{os.environ['PATH']}", "ANTS_RANDOM_SEED": "1"}
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"), "1")


def cpu_seconds(*words):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def dice(fixed, moving, folder, *transforms):
    """The mean over the labels that both people have, which ANTs moves."""
    own, other = (DATA / f"miccai2012/{name}_glm.nii.gz" for name in (fixed, moving))
    words = ["-i", other, "-r", own, "-o", folder / "moved.nii", "-n", "NearestNeighbor"]
    cpu_seconds("antsApplyTransforms", *words, *(w for path in transforms for w in ("-t", path)))
    a, b, before = (read_label_map(p).values.ravel() for p in (own, folder / "moved.nii", other))
    sizes = [np.bincount(labels, minlength=256) for labels in (a, b, before, a[a == b])]
    shared = (np.minimum(sizes[0], sizes[2]) >= LEAST_VOXELS) & (np.arange(256) > 0)
    return float(np.mean(2 * sizes[3][shared] / (sizes[0] + sizes[1])[shared]))


def least_jacobian(warp, folder):
    """By ANTs' own finite differences, over the whole field."""
    cpu_seconds("CreateJacobianDeterminantImage", 3, warp, folder / "jacobian.nii")
    return float(read_image(folder / "jacobian.nii").values.min())


columns = ("Dice: affine", "ANTs", "ours", "ours, backwards", "CPU s: ANTs", "ours")
heading("antsRegistrationSyNQuick.sh", "Pair", *columns, "Least Jacobian: ours")
for fixed, moving in PAIRS:
    images = [DATA / f"miccai2012-t1w/{name}_T1w.nii.gz" for name in (fixed, moving)]
    stem = kept / f"{fixed}-{moving}_"
    if not (record := Path(f"{stem}seconds.txt")).exists():
        words = ("-d", 3, "-n", 1, "-f", images[0], "-m", images[1], "-o", stem)
        record.write_text(str(cpu_seconds("antsRegistrationSyNQuick.sh", *words)))
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        ours = ("image-register", *images, "--model", "diffeomorphic", "--out-dir", out)
        seconds = cpu_seconds(COMMAND, *ours)
        row(
            f"{moving} to {fixed}",
            dice(fixed, moving, out, out / "xfm.txt"),
            dice(fixed, moving, out, f"{stem}1Warp.nii.gz", f"{stem}0GenericAffine.mat"),
            dice(fixed, moving, out, out / "warp.nii.gz", out / "xfm.txt"),
            dice(moving, fixed, out, out / "inverse_xfm.txt", out / "inverse_warp.nii.gz"),
            float(record.read_text()),
            seconds,
            least_jacobian(out / "warp.nii.gz", out),
        )
