"""Small datasets on disk, and a way to call the installed command."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import nibabel
import numpy as np
from nibabel.freesurfer import io as freesurfer

from launcher import launch
from morphosphere.core.icosphere import icosphere
from morphosphere.io import fsaverage_map, fsaverage_surface
from morphosphere.pipelines.simulation.beans import bean as bean
from morphosphere.pipelines.simulation.beans import write_label_image as write_label_image

COMMAND = Path(sys.executable).with_name("morphosphere")
SPHERE = icosphere(3)
WALL = fsaverage_map("thickness", "L")[: SPHERE.n_vertices] < 1
# The steps that need a pial surface take over a third of a scan's time, however few its vertices.
PIAL = ("*.pial",)


def morphosphere(*arguments, status=0, **environment):
    """Run the command, and return all that it printed."""
    words = [COMMAND, *map(str, arguments)]
    # Libraries read some variables only as they load, and the launcher serves one at a time.
    if environment or threading.current_thread() is not threading.main_thread():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(words, env=os.environ | environment, check=False, **pipes)
        ended, printed = done.returncode, done.stdout
    else:
        ended, printed = launch(words)
    assert ended == status, printed
    assert "Traceback" not in printed, printed
    return printed


def write_dataset(folder, participants="participant_id\nsub-01\n"):
    folder.mkdir(parents=True, exist_ok=True)
    description = {"Name": "Test", "BIDSVersion": "1.10.1"}
    (folder / "dataset_description.json").write_text(json.dumps(description))
    (folder / "participants.tsv").write_text(participants)
    return folder


def write_subject(folder, hemis="LR", thickness=2.5, without=()):
    """A FreeSurfer subject: fsaverage at 642 vertices, with zeros on the medial wall."""
    size = SPHERE.n_vertices
    for part in ("surf", "label"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for hemi in hemis:
        prefix = f"{hemi.lower()}h"
        surfaces = {n: fsaverage_surface(n, hemi).vertices[:size] for n in ("white", "pial")}
        for name, vertices in (surfaces | {"sphere.reg": 100 * SPHERE.vertices}).items():
            freesurfer.write_geometry(folder / f"surf/{prefix}.{name}", vertices, SPHERE.faces, "")
        wall = fsaverage_map("thickness", hemi)[:size] < 1
        maps = {"thickness": thickness * ~wall, "sulc": fsaverage_map("sulc", hemi)[:size]}
        for name, values in maps.items():
            freesurfer.write_morph_data(folder / f"surf/{prefix}.{name}", values)
        keys = np.where(wall, 0, 1 + (surfaces["white"][:, 1] > 0))
        colours = np.array([[25, 5, 25, 0], [200, 50, 50, 0], [50, 50, 200, 0]])
        names = ["unknown", "back", "<b>front</b>"]
        freesurfer.write_annot(folder / f"label/{prefix}.aparc.annot", keys, colours, names)
    for pattern in without:
        for path in folder.glob(f"*/{pattern}"):
            path.unlink()
    return folder


def write_aparc_aseg(path, hemis="LR"):
    """For ``write_subject``, in 4 mm voxels: cuneus at the back, and insula in front."""
    affine = np.array([[4.0, 0, 0, -90], [0, 4, 0, -118], [0, 0, 4, -70], [0, 0, 0, 1]])
    x, y, _ = np.indices((46, 52, 42)) * 4 + affine[:3, 3, None, None, None]
    offsets = np.where(x < 0, 1000, 2000) if len(hemis) > 1 else 1000 + 1000 * (hemis == "R")
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.MGHImage((offsets + np.where(y < 0, 5, 35)).astype(np.int32), affine).to_filename(path)
    return path


def copy_study(study, destination):
    """A processed study that a test may change."""
    shutil.copytree(study, destination, symlinks=True)
    return destination / "bids", destination / "out"


def activities(out_dir, label="sub01"):
    """Each step's provenance record, by step."""
    (path,) = out_dir.glob(f"prov/*/prov-{label}_act.json")
    return {activity["Step"]: activity for activity in json.loads(path.read_text())["Activities"]}


def workbench_information(wb_command, path):
    """What Workbench says of a file, which it must open without a complaint."""
    done = subprocess.run([wb_command, "-file-information", path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), path
    return done.stdout


def bids_errors(folder):
    validator = COMMAND.with_name("bids-validator-deno")
    done = subprocess.run([validator, folder, "--format", "json"], capture_output=True, text=True)
    return [i for i in json.loads(done.stdout)["issues"]["issues"] if i["severity"] == "error"]
