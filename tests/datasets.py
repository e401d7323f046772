"""Small datasets on disk, and a way to call the installed command."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.freesurfer import io as freesurfer

from morphosphere.core.icosphere import icosphere
from morphosphere.io import fsaverage_map, fsaverage_surface

COMMAND = Path(sys.executable).with_name("morphosphere")
SPHERE = icosphere(3)
WALL = fsaverage_map("thickness", "L")[: SPHERE.n_vertices] < 1


def morphosphere(*arguments, status=0, **environment):
    """Run the command, and return all that it printed."""
    done = subprocess.run(
        [COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | environment,
        check=False,
    )
    assert done.returncode == status, done.stdout
    assert "Traceback" not in done.stdout
    return done.stdout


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


def copy_study(study, destination):
    """A processed study that a test may change."""
    shutil.copytree(study, destination, symlinks=True)
    return destination / "bids", destination / "out"


def activities(out_dir, label="sub01"):
    """Each step's provenance record, by step."""
    (path,) = out_dir.glob(f"prov/*/prov-{label}_act.json")
    return {activity["Step"]: activity for activity in json.loads(path.read_text())["Activities"]}


def bean(scale=1.0, bump=0.0, side=1):
    """A test of positions (..., 3) for a bent, twisted, tapering body 15 mm from the midline."""

    def inside(points):
        x, y, z = np.moveaxis((points * [side, 1, 1] - [-15, 0, 0]) / scale, -1, 0)
        x, z = x - 0.03 * y**2, z - 0.0015 * y**3
        body = (x / (5 + 0.12 * y)) ** 2 + (y / 13) ** 2 + (z / (3.6 + 0.1 * y)) ** 2 < 1
        return body | (x**2 + y**2 + (z - 3.6) ** 2 < bump**2)

    return inside


def write_label_image(path, bodies):
    """A 1 mm label map, stored in LIA order as FreeSurfer's are."""
    affine = np.array([[-1, 0, 0, 28], [0, 0, 1, -20], [0, -1, 0, 14], [0, 0, 0, 1.0]])
    points = nib.affines.apply_affine(affine, np.moveaxis(np.indices((56, 28, 40)), 0, -1))
    labels = sum(number * inside(points) for number, inside in bodies.items()).astype(np.int32)
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(labels, affine), path)
    return path


def workbench_information(wb_command, path):
    """What Workbench says of a file, which it must open without a complaint."""
    done = subprocess.run([wb_command, "-file-information", path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), path
    return done.stdout


def bids_errors(folder):
    validator = COMMAND.with_name("bids-validator-deno")
    done = subprocess.run([validator, folder, "--format", "json"], capture_output=True, text=True)
    return [i for i in json.loads(done.stdout)["issues"]["issues"] if i["severity"] == "error"]
