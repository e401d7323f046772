"""Plans for the trees of bids-examples and QSIPrep. What to expect is read off the file names."""

import re
import shutil
import tarfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from datasets import SPHERE, write_dataset, write_subject
from morphosphere.diffusion.simulation import spread_directions
from morphosphere.io import write_surface
from morphosphere.pipelines.analyses.discovery import make_plans
from morphosphere.pipelines.analyses.odf.transforms import routes
from morphosphere.pipelines.cli import main
from morphosphere.pipelines.options.parsing import parse_options

DATASETS = ("ds000001-fmriprep", "ds000117", "ds114", "dwi_deriv", "eeg_rest_fmri")
QSIPREP = ("dsdti_topup", "forrest_gump", "intramodal_template", "maternal_brain_project")
INPUTS = {
    "cortex": ("[lr]h.white", "*_smoothwm.surf.gii"),
    "subcortex": ("aseg.mgz", "anat/*_desc-aseg_dseg.nii.gz"),
    "odf": ("*_dwi.nii*",),
}
RAW = "*_T1w.nii*"


@pytest.fixture(scope="module")
def trees(data, tmp_path_factory):
    """As published, with empty images, and again with contents."""
    folder = tmp_path_factory.mktemp("trees")
    with tarfile.open(data / "bids-examples.tar.gz") as archive:
        for state in ("empty", "filled"):
            archive.extractall(folder / state, filter="data")
    assert {path.name for path in folder.glob("empty/*")} == {
        *DATASETS,
        "7t_trt",
        "qsiprep-filelists",
    }
    for name in QSIPREP:
        for line in (folder / f"empty/qsiprep-filelists/{name}_outputs.txt").read_text().split():
            if "." in line:
                path = folder / "filled" / name / "derivatives/qsiprep" / line
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
        write_dataset(folder / "filled" / name, "participant_id\n")
    fill(folder / "filled", write_subject(folder / "subject"))
    return folder


def fill(folder, subject):
    for path in (path for path in sorted(folder.rglob("*.*")) if not path.stat().st_size):
        if (
            path.name[:3] in ("lh.", "rh.")
            and (like := subject / path.parent.name / path.name).exists()
        ):
            path.write_bytes(like.read_bytes())
        elif path.name.endswith(".surf.gii"):
            write_surface(path, SPHERE)
        elif path.name.endswith("_dwi.b"):
            np.savetxt(path, [[0, 0, 0, 0], *([*v, 1000] for v in spread_directions(30))])
        elif path.match("*_dwi.nii*"):
            tables = (
                path.with_name(path.name.split(".")[0] + ".bval"),
                path.parents[3] / "dwi.bval",
            )
            count = len(next(filter(Path.exists, tables)).read_text().split()) or 31
            nib.save(nib.Nifti1Image(np.ones((2, 2, 2, count), "f4"), np.eye(4)), path)
        elif any(map(path.match, (*INPUTS["subcortex"], RAW))):
            nib.save(nib.Nifti1Image(np.ones((9, 9, 9), "u1"), np.eye(4)), path)


def inputs_of(tree, analysis):
    """By scan, going by the folders that they lie in."""
    found, paths = {}, [path for pattern in INPUTS[analysis] for path in tree.rglob(pattern)]
    if analysis == "subcortex" and not paths:
        paths = tree.glob(f"sub-*/**/{RAW}")
    for path in paths:
        folders = [part for part in path.parent.parts if re.match("sub-|ses-", part)]
        found.setdefault("_".join(folders), set()).add(path)
    return found


def planned_files(scan):
    if scan.analysis == "cortex":
        return {inputs.white for inputs in scan.hemispheres}
    if scan.analysis == "odf":
        return {s.dwi for s in scan.series}
    return {*scan.label_maps, *scan.images}


@pytest.mark.parametrize("name", DATASETS + QSIPREP)
def test_every_input_is_planned_and_nothing_else(name, trees):
    tree = trees / "filled" / name
    for plan in make_plans(parse_options([str(tree), str(trees / "out"), "participant"])):
        if (name, plan.analysis) == ("eeg_rest_fmri", "subcortex"):
            assert ["2 T1w images" in scan.problems[0] for scan in plan.scans] == [True] * 3
            continue
        assert [scan.problems for scan in plan.scans if scan.problems] == []
        assert {c.scan.label: planned_files(c) for c in plan.scans} == inputs_of(
            tree, plan.analysis
        )
        is_qsiprep = name in QSIPREP and plan.analysis == "odf"
        for series in (series for scan in plan.scans if is_qsiprep for series in scan.series):
            stem = str(series.dwi).removesuffix("preproc_dwi.nii.gz")
            assert series.grad == Path(f"{stem}preproc_dwi.b")
            assert series.mask == Path(f"{stem}brain_mask.nii.gz")
            (transform,) = tree.rglob("*_from-ACPC_to-MNI152NLin2009cAsym_*")
            assert routes(series.dwi.parent, series.entities) == {"MNI152NLin2009cAsym": transform}


@pytest.mark.parametrize("name", DATASETS)
def test_every_empty_input_is_named(name, trees, capsys):
    tree = trees / "empty" / name
    assert main([str(tree), str(trees / "out"), "participant", "--dry-run"]) == 1
    said = capsys.readouterr().out
    paths = [
        path
        for analysis in INPUTS
        for own in inputs_of(tree, analysis).values()
        for path in own
        if not path.match("*_acq-y2??_T1w.nii.gz")  # Those are refused as rivals, unread.
    ]
    assert paths
    assert [path for path in paths if f"{path} is empty" not in said] == []
    assert not (trees / "out").exists()


def test_a_dataset_without_anatomy_is_told_what_it_lacks(trees, tmp_path, capsys):
    tree = shutil.copytree(
        trees / "empty/7t_trt", tmp_path / "bids", ignore=shutil.ignore_patterns(RAW)
    )
    assert not any(inputs_of(tree, analysis) for analysis in INPUTS)
    assert main([str(tree), str(trees / "out"), "participant", "--dry-run"]) == 2
    (said,) = capsys.readouterr().err.splitlines()
    for lacking in ("surfaces", "label maps", "diffusion scans"):
        assert f"sub-01, sub-02, sub-03 and 19 more: no {lacking} were found" in said
