"""A study and files that release 0.2.0 made, with that release's own code from our history."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from datasets import bean, write_dataset, write_label_image, write_subject
from morphosphere.diffusion.models import csa_model
from morphosphere.io import fsaverage_map, read_coefficients, read_table
from morphosphere.io.tangent_modes import read_modes
from morphosphere.io.templates import template_at
from morphosphere.parcellation.model import Predictor
from morphosphere.segmentation import segment_image
from morphosphere.studies import load_segmentation_model, load_surface_model
from morphosphere.studies.diffusion.images import read_evened_odfs, read_tensors
from phantoms import overlap, phantom
from scans import crossings, values_of, write_scan
from slurm_stand_ins import write_stand_ins

RELEASE = "9a15fd0"
PEOPLE = [f"sub-{number}" for number in range(1, 7)]
DEGREES = ("--degree", 4, "--shape-degree", 6)
SCANS = ("participant", "--density", "10k", "--structures", 17, "--nprocs", 1, *DEGREES)
MODEL = ("group", "--formula", "age", "--contrast", "age", "--permutations", 20)
CORTEX = (*MODEL, "--analyses", "cortex")


def write_person(bids, name, rng, *, others):
    write_subject(bids / "derivatives/freesurfer" / name, "L", rng.uniform(2, 3, 642))
    if others:
        labels = bids / f"derivatives/labels/{name}/anat/{name}_desc-aseg_dseg.nii.gz"
        write_label_image(labels, {17: bean(rng.uniform(0.9, 1.1), rng.uniform(0, 3))})


@pytest.fixture(scope="module")
def earlier_python(tmp_path_factory):
    archive = subprocess.run(
        ["git", "archive", RELEASE, "src", "interfaces", "pipelines", "workflows"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        check=False,
    )
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip("the project's history is not available")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(code := tmp_path_factory.mktemp("code"), filter="tar")
    return lambda *words: subprocess.run(
        [sys.executable, *map(str, words)],
        env=os.environ | {"PYTHONPATH": str(code / "src")},
        check=True,
        capture_output=True,
    )


@pytest.fixture(scope="module")
def original(earlier_python, tmp_path_factory):
    """Age goes with site, and there are twins: today's model would refuse one and use the other."""
    rng, study = np.random.default_rng(5), tmp_path_factory.mktemp("earlier") / "study"
    rows = [f"{name}\t{20 + 5 * i}\t{'AB'[i > 2]}\tf{i // 2}\n" for i, name in enumerate(PEOPLE)]
    bids = write_dataset(study / "bids", "participant_id\tage\tsite\tfamily_id\n" + "".join(rows))
    for name in PEOPLE[:-1]:
        write_person(bids, name, rng, others=name in PEOPLE[:4])
    for words in (SCANS, (*MODEL, "--analyses", "cortex", "subcortex", "--model-name", "old")):
        earlier_python("-m", "morphosphere", bids, study / "out", *words)
    shutil.rmtree(study / "out/.work")
    assert list(study.glob("out/prov/sub-1/*_ent.json")), "today's code made the study"
    return study


@pytest.fixture
def study(original, tmp_path):
    copy = shutil.copytree(original, tmp_path / "study")
    return copy / "bids", copy / "out"


def test_its_shapes_are_mapped_again_and_its_cortices_gain_the_new_measures(study, run):
    bids, out = study
    assert "11 scans and models: all are as recorded" in run("verify", out)
    write_person(bids, PEOPLE[-1], np.random.default_rng(0), others=False)
    run(bids, out, *SCANS, "--participant-label", 6)
    assert "stale: model-old: it lacks sub-6" in run("verify", out, status=1)
    assert "9 processed, 1 up to date, 0 failed" in run(bids, out, *SCANS)
    assert len(list(out.glob("sub-*/anat/*hemi-L_gyrification.shape.gii"))) == 6
    assert "model-old: it rests on outdated results of sub-1" in run("verify", out, status=1)
    assert "for 6 people" in run(bids, out, *CORTEX, "--ignore-columns", "site", "family_id")


def test_its_models_rerun_as_they_were_asked_and_changed_numbers_are_named(study, run, tmp_path):
    out, new = study[1], tmp_path / "new"
    printed = run("rerun", out, new, "--nprocs", 1, status=1)
    assert "results of glm: revision 1, now revision 2" in printed
    table = read_table(new / "logs/rerun.tsv", "file")
    results = dict(zip(table["file"], table["result"], strict=True))
    assert "results of sphere-map: revision 1, now revision 2" in printed
    for name, difference in zip(table["file"], table["difference"], strict=True):
        if name.startswith("sub-") and ".png" not in name and results[name] == "different":
            # Only what follows from a mapped structure moves, and by under a thousandth.
            assert "spharm" in name or "subcortex_morph" in name
            assert "hemi-" not in name
            assert float(difference) < 1e-3
    assert "not repeated" not in results.values()

    def result(ending):
        (name,) = (n for n in results if n.startswith("group/model-old/") and n.endswith(ending))
        return results[name]

    # Least squares gives the estimate, as it did; the test of it is another.
    assert result("stat-effect_statmap.func.gii") != "different"
    assert result("stat-p_desc-fwe_statmap.func.gii") == "different"
    assert "all are as recorded" in run("verify", new)


def test_its_archives_open_and_its_models_give_what_they_gave(earlier_python, tmp_path):
    earlier_python(Path(__file__).parents[1] / "earlier_files.py", tmp_path)
    series = read_coefficients(tmp_path / "coefficients.npz")
    assert (series.coefficients.tolist(), series.bandwidth) == (list(range(9)), 0.01)
    modes = read_modes(tmp_path / "modes.npz")
    assert modes.modes.ravel().tolist() == list(range(9))
    assert modes.region.voxel_size.tolist() == [2, 2, 2]
    template = template_at("L", "10k", tmp_path / "template.npz")
    np.testing.assert_allclose(template.depth, fsaverage_map("sulc", "L", "10k"), atol=1e-5)

    expected = np.load(tmp_path / "expected.npz")
    found = segment_image(phantom(9)[0], load_segmentation_model(tmp_path / "segmentation"))
    assert all(overlap(found.labels.values == k, expected["labels"] == k) > 0.99 for k in (7, 300))
    unet = load_surface_model(tmp_path / "unet")
    assert [parcel.name for parcel in unet.definition.parcels["L"]] == ["a", "b"]
    answers = Predictor(unet.network)(expected["features"]).detach().numpy()
    np.testing.assert_allclose(answers, expected["answers"], atol=1e-4)


def test_its_odfs_and_tensors_open_and_its_header_gives_the_directions(earlier_python, tmp_path):
    signal, b, vectors, _ = crossings(np.random.default_rng(0), count=30)
    scan = write_scan(tmp_path / "scan", signal, b, vectors)
    files = (scan["dwi"], "--bval", scan["bval"], "--bvec", scan["bvec"])
    earlier_python("-m", "morphosphere", "odf", *files, "--degree", 4, "--out-dir", tmp_path)
    stored = values_of(tmp_path / "odf.nii.gz")
    evened = stored @ csa_model(vectors[b > 0], 4, 0.006).evening()
    assert np.abs(evened - stored).max() > 1e-3
    np.testing.assert_allclose(read_evened_odfs(tmp_path / "odf.nii.gz").values, evened, atol=1e-5)
    tensors = tmp_path / "tensor.nii.gz"
    np.testing.assert_array_equal(read_tensors(tensors).values, values_of(tensors))


def test_its_slurm_records_tell_how_a_job_ended(earlier_python, run, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(write_stand_ins(tmp_path / "bin")), prepend=os.pathsep)
    bids, out, script = write_dataset(tmp_path / "bids"), tmp_path / "out", tmp_path / "submit.sh"
    write_person(bids, "sub-1", np.random.default_rng(0), others=False)
    earlier_python("-m", "morphosphere", "submit", bids, out, "--script", script, "--job-time", 77)
    subprocess.run(["sh", script], check=True, capture_output=True)
    (out / "logs/slurm/0001/0.log").write_text(
        "slurmstepd: error: *** JOB 7 ON node CANCELLED AT 2026-01-01 DUE TO TIME LIMIT ***\n"
    )
    assert "reached its time limit of 77 min" in run("status", out, status=1)
