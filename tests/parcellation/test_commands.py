"""train-unet, parcellate and predict-map, as they are typed."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from nibabel import freesurfer

from hemispheres import write_cohort, write_hemisphere
from morphosphere.core.icosphere import icosphere
from morphosphere.core.labels import Labels, Region
from morphosphere.io import read_labels, read_map, read_surface, write_map, write_surface
from morphosphere.io.freesurfer import write_annotation
from morphosphere.io.models import open_model, write_model
from morphosphere.parcellation.training import Training
from morphosphere.pipelines.cli import main

QUICK = ("--target", "labels", "--epochs", 3)


def run(*words, status=0):
    assert main(list(map(str, words))) == status


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The models ``labels``, and ``values``, which is given its own answer as a map."""
    folder = tmp_path_factory.mktemp("unet")
    table = write_cohort(folder)
    write_hemisphere(folder, 3, "R")
    header, *rows = table.read_text().splitlines()
    lines = [f"{header}\tmap1", *(f"{row}\t{row.split()[5]}" for row in rows if "\tL" in row)]
    (folder / "maps.tsv").write_text("\n".join(lines))
    work = ("--work-dir", folder / "work")
    run("train-unet", table, *QUICK, *work, "--out-dir", folder / "labels")
    options = ("--target", "values", "--epochs", 3, "--features", "depth")
    run("train-unet", folder / "maps.tsv", *options, *work, "--out-dir", folder / "values")
    return folder


@pytest.fixture
def refused(capsys, tmp_path):
    def message(*words):
        capsys.readouterr()
        run(*words, "--out-dir", tmp_path / "refused", status=2)
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return message


def test_a_new_right_hemisphere_in_any_pose_gets_its_own_sides_labels(study, tmp_path):
    white = study / "3R/white.surf.gii"
    run("parcellate", white, "--hemi", "R", "--model", study / "labels", "--out-dir", tmp_path)
    found, truth = (
        read_labels(tmp_path / "dseg.label.gii"),
        read_labels(study / "3R/parts.label.gii"),
    )
    right = found.keys == truth.keys
    assert right.mean() > 0.9
    assert found.regions == truth.regions
    keys, _, names = freesurfer.read_annot(tmp_path / "rh.dseg.annot")
    np.testing.assert_array_equal(keys, found.keys)
    assert names[21] == b"R back"
    confidence = read_map(tmp_path / "confidence.shape.gii")
    assert 0.25 < confidence[~right].mean() < confidence[right].mean() < confidence.max() <= 1
    areas = {int(row["index"]): float(row["area_mm2"]) for row in rows_of(tmp_path / "regions.tsv")}
    expected = np.bincount(found.keys, read_surface(white).vertex_areas)
    assert areas == pytest.approx({key: expected[key] for key in (21, 22, 23)})


def test_the_folder_holds_the_scores_that_predicting_gives(study, tmp_path):
    person = study / "2L"
    inputs = ("--sphere", person / "sphere.surf.gii", "--maps", person / "thickness.shape.gii")
    options = ("--hemi", "L", "--model", study / "values", "--out-dir", tmp_path)
    run("predict-map", person / "white.surf.gii", *inputs, *options)
    found, truth = read_map(tmp_path / "predicted.shape.gii"), read_map(inputs[3])
    gaps = np.abs(found - truth)[truth > 0]
    stored = json.loads((study / "values/model.json").read_text())
    expected = {"mae": gaps.mean(), "mre": (gaps / truth[truth > 0]).mean()}
    assert stored["HeldOut"] == {"validation": pytest.approx(expected, rel=1e-4)}
    assert (list(stored["Features"]), stored["Maps"]) == (["depth"], ["thickness"])
    assert gaps.mean() < 0.5 * truth[truth > 0].std()
    assert (read_map(tmp_path / "mask.label.gii") == (truth > 0)).mean() > 0.98


def test_an_interrupted_run_goes_on_to_the_same_model(study, tmp_path, monkeypatch, capsys):
    shutil.copytree(study / "work", tmp_path / ".resume", ignore=shutil.ignore_patterns("check*"))
    command, run_epoch = ("train-unet", study / "table.tsv", *QUICK), Training.run_epoch

    def interrupted(training):
        if training.history:
            raise KeyboardInterrupt
        run_epoch(training)

    with monkeypatch.context() as patch:
        patch.setattr(Training, "run_epoch", interrupted)
        run(*command, "--out-dir", tmp_path, status=130)
    run(*command, "--out-dir", tmp_path)
    assert "going on after epoch 1\nepoch 2 of 3" in capsys.readouterr().err
    for name in ("model.npz", "model.json", "validation.tsv", "history.tsv"):
        assert (tmp_path / name).read_bytes() == (study / "labels" / name).read_bytes()
    assert not (tmp_path / ".resume").exists()


def test_wrong_inputs_for_a_model_are_named(study, refused, tmp_path):
    white, thickness = study / "2L/white.surf.gii", study / "2L/thickness.shape.gii"
    given = (white, "--sphere", white.with_name("sphere.surf.gii"), "--hemi")
    values, labels = (("--model", study / name) for name in ("values", "labels"))
    assert "predict-map" in refused("parcellate", *given, "L", *values)
    assert "hemisphere L only" in refused("predict-map", *given, "R", *values)
    assert "is not a right hemisphere" in refused("parcellate", *given, "R", *labels)
    predict = ("predict-map", *given, "L", *values)
    assert "the maps thickness, but it was given no maps" in refused(*predict)
    assert "given the maps myelin" in refused(*predict, "--maps", thickness, "--names", "myelin")
    other = write_map(tmp_path / "thickness.shape.gii", 1000 * read_map(thickness))
    assert "its units" in refused(*predict, "--maps", other)
    write_map(other, read_map(thickness)[:2562])
    assert "2562 values, but the surface has 10242" in refused(*predict, "--maps", other)
    coarse = icosphere(3).with_vertices(read_surface(white).vertices[:642])
    path = write_surface(tmp_path / "coarse.surf.gii", coarse)
    assert "too coarse a resolution" in refused("parcellate", path, "--hemi", "L", *labels)


def test_a_damaged_model_is_refused(study, refused, tmp_path):
    model = shutil.copytree(study / "labels", tmp_path / "model")
    command = ("parcellate", study / "2L/white.surf.gii", "--hemi", "L", "--model", model)
    with open_model(model, "unet") as (stored, _):
        arrays = dict(stored)
    (model / "model.npz").write_bytes((model / "model.npz").read_bytes()[:-9])
    assert "is damaged" in refused(*command)
    write_model(
        model,
        arrays | {"network.weights.members.0.network.head.bias": np.full(4, np.nan)},
        {},
        "unet",
    )
    assert "head.bias do not fit" in refused(*command)
    write_model(model, {}, {})
    assert "does not describe a unet model" in refused(*command)


@pytest.mark.parametrize(
    ("old", "new", "options", "words"),
    [
        ("\tR\t", "\tboth\t", (), "give L or R, not 'both'"),
        ("", "", ("--features", "sulc"), "no feature sulc"),
        ("person", "subject", (), "no column 'person'"),
        ("2L/white", "1L/white", (), "same surface to two people"),
        ("2\tL", "1\tL", (), "must have the same split"),
        ("2L/parts", "1R/none", (), "does not exist"),
        ("", "", ("--epochs", 0), "epochs must be from 1"),
    ],
)
def test_bad_tables_are_refused_before_any_work(study, refused, old, new, options, words):
    (study / "bad.tsv").write_text((study / "table.tsv").read_text().replace(old, new))
    assert words in refused("train-unet", study / "bad.tsv", "--target", "labels", *options)


def test_without_torch_the_rest_works_and_the_unet_says_what_to_install(study, tmp_path):
    script = f"""
import sys
sys.modules["torch"] = None
import morphosphere.pipelines.run.participant
from morphosphere.pipelines.cli import main
assert main(["--help"]) == 0
sys.exit(main(["train-unet", {str(study / "table.tsv")!r}, "--out-dir", {str(tmp_path)!r}]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert "pip install '.[unet]'" in done.stderr


@pytest.mark.parametrize("last", [5, 10**6])
def test_an_annotation_keeps_regions_apart_that_share_a_colour(last, tmp_path):
    black = (0, 0, 0, 1)
    regions = {0: Region("a", black), 2: Region("b", black), last: Region("é", (1, 1, 1, 1))}
    labels = Labels(np.array([2, -1, 0, last, 2]), regions)
    keys, _, names = freesurfer.read_annot(write_annotation(tmp_path / "lh.x.annot", labels))
    assert [names[key] if key >= 0 else None for key in keys] == [b"b", None, b"a", rb"\xe9", b"b"]
