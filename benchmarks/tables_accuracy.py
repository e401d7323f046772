"""Regional tables against FreeSurfer's, fsLR against Workbench, and `tables` at scale.

python benchmarks/tables_accuracy.py WORK_DIR [regions] [fslr] [scale]
"""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from morphosphere.io import read_map
from morphosphere.io.templateflow import fslr_sphere
from timing import COMMAND, DATA, heading, row, timed_command

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from templateflow_folder import lay_out

COLUMNS = ("numvert", "area", "volume", "thickness", "thicknessstd")
COLUMNS += ("meancurv", "gauscurv", "foldind", "curvind")


def processed(work, name, label, *words):
    """The output folder of one real subject."""
    (bids := work / name / "bids").mkdir(parents=True, exist_ok=True)
    description = {"Name": name, "BIDSVersion": "1.10.1"}
    (bids / "dataset_description.json").write_text(json.dumps(description))
    (bids / "participants.tsv").write_text(f"participant_id\nsub-{label}\n")
    out = work / name / "out"
    scans = [bids, out, "participant", "--analyses", "cortex", "--nprocs", "1", *words]
    for arguments in (scans, ["tables", out]):
        subprocess.run([COMMAND, *arguments], check=True, stdout=subprocess.DEVNULL)
    return out


def aomic(work):
    inputs = ("--derivatives", DATA / "aomic/fmriprep", "--output-spaces", "fsLR")
    return processed(work, "aomic", "0001", *inputs)


def regions(work):
    (subjects := work / "subject1/freesurfer").mkdir(parents=True, exist_ok=True)
    if not (subjects / "sub-1").exists():
        (subjects / "sub-1").symlink_to(DATA / "subject1")
    own = processed(work, "subject1", "1", "--fs-subjects-dir", subjects)
    cases = [("subject1", own, DATA / "subject1/stats", "lh")]
    cases += [("aomic", aomic(work), DATA / "aomic/freesurfer-values", h) for h in ("lh", "rh")]
    heading(
        "Against aparc.stats", "Subject", "Column", "Median error (%)", "Largest (%)", "Bias (%)"
    )
    for name, out, stats, side in cases:
        file = stats / f"{side}.aparc.stats"
        theirs = pd.read_csv(file, comment="#", sep=r"\s+", names=["name", *COLUMNS], index_col=0)
        for column in COLUMNS:
            if (table := out / f"tables/atlas-aparc_{column}.tsv").exists():
                ours = pd.read_csv(table, sep="\t").iloc[0]
                found = np.array([ours[f"{side}_{region}_{column}"] for region in theirs.index])
                errors = 100 * (found / theirs[column] - 1)
                sizes = (errors.abs().median(), errors.abs().max(), errors.median())
                row(f"{name} {side}", column, *(f"{size:.2f}" for size in sizes))


def fslr(work):
    """Workbench gets the same native maps, with the cortex as its ROI, as fMRIPrep gives them."""

    def workbench(*words):
        subprocess.run(["wb_command", *map(str, words)], check=True, stdout=subprocess.DEVNULL)

    anat, theirs = aomic(work) / "sub-0001/anat", work / "wb.shape.gii"
    heading("Against ADAP_BARY_AREA", "Map", "Left r", "Right r")
    for desc, suffix in (
        ("", "thickness"),
        ("", "sulc"),
        ("desc-mean_", "curv"),
        ("", "gyrification"),
    ):
        found = []
        for hemi in "LR":
            own, grid = f"{anat}/sub-0001_hemi-{hemi}_", "space-fsLR_den-32k_"
            native, roi = f"{own}{desc}{suffix}.shape.gii", work / "roi.shape.gii"
            workbench("-gifti-label-to-roi", f"{own}desc-cortex_mask.label.gii", roi, "-key", 1)
            spheres = (f"{own}space-fsaverage_desc-reg_sphere.surf.gii", fslr_sphere().file(hemi))
            middle, coarse = f"{own}midthickness.surf.gii", work / "middle.surf.gii"
            workbench("-surface-resample", middle, *spheres, "BARYCENTRIC", coarse)
            weights = ("-area-surfs", middle, coarse, "-current-roi", roi)
            workbench("-metric-resample", native, *spheres, "ADAP_BARY_AREA", theirs, *weights)
            ours = read_map(f"{own}{grid}{desc}{suffix}.shape.gii")
            both = np.isfinite(ours) & np.isfinite(other := read_map(theirs))
            found.append(f"{np.corrcoef(ours[both], other[both])[0, 1]:.5f}")
        row(suffix, *found)
    for path in (files := list(anat.glob("*.dscalar.nii"))):
        workbench("-file-information", path)
    print(f"\nWorkbench opened all {len(files)} CIFTI files.")


def scale(work):
    """Every scan's status is a link to one real scan's, so its tables come from the page cache."""
    source = aomic(work)
    heading("morphosphere tables", "Scans", "CPU seconds", "Peak MB", "Again: CPU s", "Written MB")
    for count in (2_000, 20_000):
        (out := work / f"scans-{count}").mkdir()
        (out / "sub-0001").symlink_to(source / "sub-0001")
        for k in range(count):
            (folder := out / f"prov/sub-{k}").mkdir(parents=True)
            os.link(source / "prov/sub-0001/sub-0001_status.json", folder / f"sub-{k}_status.json")
        runs = []
        for _ in range(2):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            megabytes = timed_command(COMMAND, "tables", out)[1]
            runs.append((sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, megabytes))
        written = sum(path.stat().st_size for path in out.glob("tables/**/*.*")) / 1e6
        row(count, *runs[0], runs[1][0], written)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).absolute()
    if not (home := folder / "templateflow").exists():
        lay_out(home, DATA)
    os.environ["TEMPLATEFLOW_HOME"] = str(home)
    for part in sys.argv[2:] or ("regions", "fslr", "scale"):
        {"regions": regions, "fslr": fslr, "scale": scale}[part](folder)
