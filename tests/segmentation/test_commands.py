import json
import shutil

import nibabel as nib
import numpy as np
import pytest
import sklearn
from nipype import Node
from PIL import Image

from datasets import morphosphere
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.interfaces import nipype, pydra
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.segment import segment
from morphosphere.interfaces.nodes.train_segmentation import train_segmentation
from morphosphere.interfaces.segmentation_models import load_model, save_model
from morphosphere.io import read_table
from morphosphere.io.files import file_digest
from morphosphere.plotting.label_outlines import write_outlines
from morphosphere.segmentation import segment_image
from phantoms import overlap, phantom, save, write_cohort

SLICE = {"shape": (26, 34, 1)}
QUICK = {"folds": 3, "samples": 20_000}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Eight slices of four people, whose IDs are spelled in three ways, and their model."""
    folder = tmp_path_factory.mktemp("labelled")
    table = write_cohort(folder, 8, **SLICE)
    text = table.read_text()
    for k in range(4):
        text = text.replace(f"sub-{k + 4}", f"{k}" if k % 2 else f"sub-{k}_ses-2")
    table.write_text(text)
    (folder / "names.tsv").write_text("index\tname\n7\t=head\n300\ttail\n")
    options = ("--folds", 3, "--samples", 20_000, "--lookup", folder / "names.tsv")
    morphosphere("train-segmentation", table, *options, "--out-dir", folder / "model")
    return folder


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study, tmp_path / "copy")


def test_scores_are_split_by_person(study):
    scores = read_table(study / "model/validation.tsv", "image")
    assert len(scores) == 16
    assert len(set(zip(scores["person"], scores["fold"], strict=True))) == 4
    assert len(set(scores["fold"])) == 3
    summary = read_table(study / "model/summary.tsv", "name")
    assert summary["name"] == ["=head", "tail", "mean"]
    assert float(summary["dice"][-1]) == pytest.approx(np.mean(np.array(scores["dice"], float)))
    assert float(summary["dice"][-1]) > 0.88
    assert float(summary["surface_distance_mm"][-1]) < 0.5


def test_the_command_writes_on_the_inputs_grid_and_records_the_model(study, tmp_path):
    image, truth = phantom(60, **SLICE)
    path, out = save(tmp_path / "new.nii", image), tmp_path / "out"
    assert "flags: none" in morphosphere(
        "segment", path, "--model", study / "model", "--out-dir", out
    )
    for name in ("dseg", "probseg", "uncertainty"):
        written = nib.load(out / f"{name}.nii.gz")
        assert written.shape[:3] == image.grid
        np.testing.assert_allclose(written.affine, image.affine)
    labels = nib.load(out / "dseg.nii.gz").get_fdata()
    assert overlap(labels == 300, truth.values == 300) > 0.88
    assert float(read_table(out / "volumes.tsv", "name")["volume_mm3"][1]) == np.sum(labels == 300)
    used = json.loads((out / "provenance.json").read_text())["Inputs"]["model"]
    assert used["Lists"] == {"model.npz": file_digest(study / "model/model.npz")}


def test_the_picture_has_the_subjects_left_on_the_left(tmp_path):
    """The first axis is stored from right to left, so its last voxels are the subject's left."""
    labels, affine = np.zeros((20, 20, 1), int), np.diag([-1.0, 1, 1, 1])
    labels[14:18, 14:18] = 5
    scan, traced = Volume(np.float32(labels), affine), Volume(labels, affine)
    rgb = np.asarray(Image.open(write_outlines(tmp_path / "a.png", scan, traced, [5])), int)
    rows, columns = np.nonzero(np.ptp(rgb, axis=-1) > 50)
    assert columns.max() < rgb.shape[1] / 2
    assert rows.max() < rgb.shape[0] / 2


def test_the_classifiers_library_is_in_the_provenance(study):
    record = json.loads((study / "model/provenance.json").read_text())
    assert record["Dependencies"]["sklearn"] == sklearn.__version__


@pytest.mark.long
def test_threads_row_order_and_table_style_leave_the_model_identical(study, copy):
    header, *rows = (copy / "scans.tsv").read_text().splitlines()
    text = "\r\n".join([header.title(), *rows[::-1], rows[0], ""]).replace("\t", " ; ")
    (copy / "scans.tsv").write_text(text, "utf-8-sig")
    options = ("--folds", 3, "--samples", 20_000, "--lookup", copy / "names.tsv")
    for threads in "12":
        out = copy / threads
        words = ("train-segmentation", copy / "scans.tsv", *options, "--out-dir", out)
        morphosphere(*words, OMP_NUM_THREADS=threads)
        for name in ("model.npz", "validation.tsv"):
            assert file_digest(out / name) == file_digest(study / "model" / name)


def test_a_stored_model_gives_the_same_result(trained, tmp_path):
    image = phantom(61)[0]
    save_model(tmp_path, trained.model)
    before, after = (segment_image(image, m) for m in (trained.model, load_model(tmp_path)))
    np.testing.assert_allclose(after.probabilities.values, before.probabilities.values, atol=1e-5)


def test_a_scan_with_swapped_labels_is_scored_but_not_learned_from(copy):
    labels = phantom(2, **SLICE)[1]
    swapped = np.where(labels.values, 307 - labels.values, 0).astype(np.int16)
    save(copy / "traced2.nii.gz", Volume(swapped, labels.affine))
    done = execute(train_segmentation, table=copy / "scans.tsv", out_dir=copy / "out", **QUICK)
    assert done.left_out == "scan2.nii.gz"
    assert 0.75 < done.dice < 7 / 8 + 0.02


def _relabelled(change):
    def spoil(folder):
        labels = phantom(2, **SLICE)[1]
        save(folder / "traced2.nii.gz", Volume(*change(labels.values, labels.affine)))

    return spoil


def _without_a_label_in_3d(folder):
    write_cohort(folder, 4)
    labels = phantom(2)[1]
    save(folder / "traced2.nii.gz", Volume(labels.values % 300, labels.affine))


def _saved_again(folder):
    """Other bytes, in another storage order, of the same scan."""
    turned = nib.load(folder / "scan1.nii.gz").as_reoriented([[1, -1], [0, 1], [2, 1]])
    nib.save(turned, folder / "scan2.nii.gz")


def _edited(name, old, new):
    return lambda folder: (folder / name).write_text((folder / name).read_text().replace(old, new))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (_relabelled(lambda v, a: (v[1:], a)), r"traced2.* not on the grid of .*scan2.*25 x 34"),
        (_relabelled(lambda v, a: (v, a + np.eye(4, k=3))), "traced2.* lie elsewhere"),
        (_relabelled(lambda v, a: (v * 0, a)), "scan2.nii.gz has no labelled voxel"),
        (_without_a_label_in_3d, "label 300 is missing from scan2.nii.gz"),
        (_relabelled(lambda v, a: (v + (v == 7), a)), "label 8 occurs only in scan2.nii.gz"),
        (_relabelled(lambda v, a: (v / 2, a)), "traced2.* is not a label map"),
        (lambda folder: (folder / "traced2.nii.gz").unlink(), "traced2.nii.gz does not exist"),
        (
            _edited("scans.tsv", "traced2.nii.gz", "n/a"),
            "line 4, column labels: the value is missing",
        ),
        (_edited("scans.tsv", "person", "who"), "no column 'person'"),
        (
            _edited("scans.tsv", "scan2", "scan1"),
            "of person 1 and .* of person 2 are the same image",
        ),
        (_saved_again, "scan1.nii.gz of person 1 and scan2.nii.gz of person 2 are the same image"),
        (lambda folder: write_cohort(folder, 2), "at least 3 people, not 2"),
        (
            lambda folder: [
                save(folder / f"{n}2.nii.gz", v)
                for n, v in zip(("scan", "traced"), phantom(2), strict=True)
            ],
            "is 2D but scan2.nii.gz is 3D",
        ),
    ],
)
def test_bad_training_data_is_named(copy, spoil, message):
    spoil(copy)
    with pytest.raises(InputError, match=message):
        execute(train_segmentation, table=copy / "scans.tsv", out_dir=copy / "out", **QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["7", "8"]}, "no label map has label 8. They have: 7, 300"),
        ({"labels": ["0"]}, "label 0 is the background. Choose from: 7, 300"),
        ({"labels": ["head"]}, "number of 'head' is unknown.* --lookup"),
        ({"folds": 1}, "at least 2"),
        ({"samples": 10**12}, "at most 100,000,000"),
    ],
)
def test_bad_options_are_named(copy, options, message):
    with pytest.raises(InputError, match=message):
        execute(train_segmentation, table=copy / "scans.tsv", out_dir=copy / "out", **options)


def _flip_a_bit(folder):
    content = bytearray((folder / "model.npz").read_bytes())
    content[len(content) // 2] ^= 1
    (folder / "model.npz").write_bytes(content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (_flip_a_bit, "is damaged"),
        (lambda folder: (folder / "model.npz").unlink(), "model.npz does not exist"),
        (lambda folder: (folder / "model.json").unlink(), "must be a folder with model.json"),
        (_edited("model.json", "}", ""), "is not valid JSON"),
        (_edited("model.json", '"FormatVersion": 1', '"FormatVersion": 2'), "Upgrade"),
        (_edited("model.json", "segmentation", "other"), "not describe a segmentation model"),
    ],
)
def test_a_damaged_model_is_refused(copy, spoil, message):
    spoil(copy / "model")
    with pytest.raises(InputError, match=message):
        execute(segment, image=copy / "scan0.nii.gz", model=copy / "model", out_dir=copy / "out")


@pytest.mark.parametrize("engine", ["nipype", "pydra"])
def test_engines_see_into_the_model_folder(engine, copy, tmp_path):
    def run():
        arguments = {"image": copy / "scan0.nii.gz", "model": copy / "model"}
        if engine == "nipype":
            return Node(nipype.Segment(**arguments), "segment", base_dir=tmp_path).run().outputs
        return pydra.Segment(**arguments)(cache_root=tmp_path / "cache")

    both = run().volume_mm3
    execute(
        train_segmentation, table=copy / "scans.tsv", out_dir=copy / "model", labels=["7"], **QUICK
    )
    assert run().volume_mm3 < 0.7 * both
