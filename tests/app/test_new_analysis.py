"""A fourth analysis takes one folder and one line, and then has all that the app offers."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import morphosphere as package
from datasets import morphosphere, write_dataset
from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import Mesh
from morphosphere.io.gifti import write_map, write_surface
from morphosphere.io.surfaces import read_map
from morphosphere.io.tables import read_table

AGES = {"a": 20, "b": 30, "c": 50, "d": 55, "e": 70, "holed": 40}
GLOW = {"a": 3.0, "b": 2.9, "c": 2.4, "d": 2.45, "e": 2.1, "holed": 9.0}
MODEL = ("--formula", "age", "--contrast", "age", "--permutations", 20, "--model-name", "m")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """The command of a copy of the app that has the toy analysis."""
    copy = tmp_path_factory.mktemp("app") / "morphosphere"
    installed = Path(package.__file__).parent
    shutil.copytree(installed / "pipelines", copy / "pipelines")
    for entry in installed.iterdir():
        if entry.name != "pipelines":
            (copy / entry.name).symlink_to(entry)
    shutil.copytree(Path(__file__).with_name("toy_analysis"), copy / "pipelines/analyses/toy")
    registry = copy / "pipelines/registry.py"
    registry.write_text(registry.read_text().replace('    "odf",\n', '    "odf",\n    "toy",\n'))
    return partial(morphosphere, PYTHONPATH=str(copy.parent))


@pytest.fixture(scope="module")
def study(app, tmp_path_factory):
    table = "participant_id\tage\n" + "".join(f"{name}\t{age}\n" for name, age in AGES.items())
    bids, ball = write_dataset(tmp_path_factory.mktemp("toy") / "bids", table), icosphere(3)
    write_surface(bids / "ball.surf.gii", Mesh(50 * ball.vertices, ball.faces))
    for name, glow in GLOW.items():
        values = np.full(ball.n_vertices, glow)
        values[:3] = np.nan if name == "holed" else glow
        (folder := bids / f"sub-{name}/anat").mkdir(parents=True)
        write_map(folder / f"sub-{name}_glow.shape.gii", values)
    (config := bids.parent / "study.toml").write_text("toy-fwhm = 8")
    said = app(bids, bids.parent / "out", "participant", "--config", config, "--nprocs", 1)
    assert "Analysis: toy, for 6 scan(s)" in said
    return bids, bids.parent / "out"


def test_its_option_has_the_nodes_default_and_its_own_bounds(app):
    inputs = {entry["id"]: entry for entry in json.loads(app("--bids-exec-spec"))["inputs"]}
    assert inputs["ToyFwhm"]["maximum"] == 30
    assert inputs["ToyFwhm"]["description"].endswith("in mm. Default: 10.0.")
    assert "toy" in inputs["Analyses"]["value-choices"]
    assert "glow" in inputs["Measure"]["value-choices"]
    assert "must be 0 to 30" in app("b", "o", "participant", "--toy-fwhm", 31, status=2)


def test_its_scans_get_provenance_reports_and_quality_control(study):
    out = study[1]
    sidecar = json.loads((out / "sub-a/anat/sub-a_desc-blurred_glow.json").read_text())
    assert "bids:raw:sub-a/anat/sub-a_glow.shape.gii" in sidecar["Sources"]
    assert "This ball has 3 holes." in (out / "sub-holed.html").read_text()
    assert "Glowing balls" in (out / "qc.html").read_text()
    table = read_table(out / "qc/toy.tsv", "participant_id")
    assert (table["participant_id"][0], table["status"][0]) == ("sub-holed", "unusable")


def test_its_model_leaves_out_a_faulty_scan_and_verifies(app, study):
    assert "Blur (mm): 8.0" in app(*study, "group", *MODEL, "--toy-fwhm", 4, status=2)
    assert "Left out: sub-holed has holes" in app(*study, "group", *MODEL)
    effect = read_map(study[1] / "group/model-m/model-m_stat-effect_statmap.func.gii")
    slope = np.polyfit(list(AGES.values())[:5], list(GLOW.values())[:5], 1)[0]
    np.testing.assert_allclose(effect, slope, rtol=1e-4)  # Smoothing leaves a constant as it is.
    app("verify", study[1])
    (study[1] / "group/model-m/model-m_peaks.tsv").write_text("altered")
    assert "model-m_peaks.tsv" in app("verify", study[1], status=1)


def test_its_cost_decides_what_slurm_is_asked_for(app, study, tmp_path):
    said = app("submit", study[0], tmp_path / "out", *MODEL, "--dry-run", PATH="")  # Without Slurm.
    # 10 min + 5 times 600 s; and 300 + 1.5 times 5000 MB, rounded up.
    assert "6 job(s) for 6 subject(s), with 60 min, 8000 MB" in said
    assert "Would submit the group level" in said
