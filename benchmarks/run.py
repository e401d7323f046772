"""Run every benchmark. Comparisons run on one thread and on two, the same for us and the peer."""

import os
import subprocess
import sys
from pathlib import Path

RUNS = [
    ("spharm_fit", 1),
    ("spharm_fit", 2),
    ("mesh_methods", 1),
    ("mesh_methods", 2),
    ("sphere_mapping", 2),
    ("label_meshing", 1),
    ("shape_analysis", 1),
    ("odf_speed", 2),
    ("odf_methods", 1),
    ("odf_study", 2),
    ("group_statistics", 1),
    ("manifold_statistics", 1),
    ("image_registration", 1),
    ("consensus_accuracy", 1),
    ("segmentation_speed", 1),
    ("unet_speed", 1),
    ("commands", 2),
]

for script, threads in RUNS:
    limits = dict.fromkeys(("OMP_NUM_THREADS", "IGL_NUM_THREADS"), str(threads))
    environment = os.environ | limits | {"OPENBLAS_NUM_THREADS": "1"}
    path = Path(__file__).with_name(f"{script}.py")
    subprocess.run([sys.executable, path], env=environment, check=True)
