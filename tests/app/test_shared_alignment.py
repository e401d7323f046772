"""A cohort is aligned once, whichever of its models come first, and never for another cohort."""

import json
import multiprocessing
import shutil

import nibabel as nib
import numpy as np
import pytest

from datasets import bean, write_dataset, write_label_image
from morphosphere.core import processes
from morphosphere.interfaces.nodes.shape_align import shape_align
from morphosphere.pipelines.cli import main
from morphosphere.studies.shapes import screening

SHAPES = ("--structures", "bean=7", "--shape-degree", 8, "--clear-work")
MODEL = ("group", "--formula", "age", "--contrast", "age", "--permutations", 20, "--clear-work")


def run(*words):
    assert main(list(map(str, words))) == 0


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    rows = "".join(f"sub-{k}\t{20 + k * k}\t{k % 3}\n" for k in range(5))
    bids = write_dataset(folder / "bids", f"participant_id\tage\tdose\n{rows}")
    for k in range(5):
        label_map = bids / f"derivatives/manual/sub-{k}/anat/sub-{k}_dseg.nii.gz"
        write_label_image(label_map, {7: bean(1 + k / 30)})
    run(bids, folder / "out", "participant", *SHAPES)
    run(bids, folder / "out", *MODEL, "--model-name", "first")
    return folder


@pytest.fixture
def study(original, tmp_path):
    folder = shutil.copytree(original, tmp_path / "study")
    return folder / "bids", folder / "out"


@pytest.fixture
def alignments(monkeypatch, tmp_path):
    """The number of shapes in each alignment from now on, also in forked processes."""
    log, align = tmp_path / "alignments", screening.AlignedStructure

    def logged(out_dir, specimens, *rest):
        with log.open("a") as file:
            print(len(specimens), file=file)
        return align(out_dir, specimens, *rest)

    log.touch()
    monkeypatch.setattr(screening, "AlignedStructure", logged)
    return lambda: list(map(int, log.read_text().split()))


def activity(out, model, step):
    steps = json.loads((out / f"prov/model-{model}/prov-model{model}_act.json").read_text())
    return next(one for one in steps["Activities"] if one["Step"] == step)


def test_a_second_model_links_the_files_and_stands_alone(study, alignments, tmp_path, capsys):
    out = study[1]
    run(
        *study, *MODEL, "--measure", "dilatation", "--formula", "age + dose", "--model-name", "next"
    )
    assert alignments() == []
    for path in out.glob("group/model-first/shapes/*"):
        assert path.samefile(out / "group/model-next/shapes" / path.name)
    for step, is_shared in {"align": True, "modes": True, "glm": False}.items():
        first, second = (activity(out, name, step)["EndedAtTime"] for name in ("first", "next"))
        assert (first == second) == is_shared
    for folder in ("group", "prov"):
        shutil.rmtree(out / folder / "model-first")
    run("verify", out)
    run("rerun", out, tmp_path / "again", "--nprocs", 1)
    assert "0 within tolerance, 0 different, 0 not repeated" in capsys.readouterr().out
    assert alignments() == [5]


def test_other_people_or_a_damaged_file_are_aligned_afresh(study, alignments):
    bids, out = study
    table = bids / "participants.tsv"
    damaged = out / "group/model-first/shapes/sub-2_displacement.shape.gii"
    sound = damaged.read_bytes()
    shutil.copyfile(damaged.with_name("sub-3_displacement.shape.gii"), damaged)
    run(*study, *MODEL, "--model-name", "second")
    assert (out / "group/model-second/shapes" / damaged.name).read_bytes() == sound
    table.write_text(table.read_text().replace("36\t", "n/a\t"))
    run(*study, *MODEL, "--model-name", "second")
    assert alignments() == [5, 4]


def test_two_models_at_once_align_once(study, alignments):
    words = (*study, *MODEL, "--size", "remove", "--model-name")
    context = multiprocessing.get_context("fork")
    runs = [context.Process(target=run, args=(*words, name)) for name in ("a", "b")]
    for step in ("start", "join"):
        for process in runs:
            getattr(process, step)()
    assert [process.exitcode for process in runs] == [0, 0]
    assert alignments() == [5]
    run("verify", study[1])


def test_volumes_need_no_alignment(study, alignments):
    run(*study, *MODEL, "--measure", "volume", "--size", "remove", "--model-name", "size")
    assert alignments() == []
    assert "Procrustes" not in (study[1] / "group_model-size.html").read_text()
    volumes = (
        np.genfromtxt(
            study[1] / f"group/model-{name}/shapes/members.tsv", names=True, delimiter="\t"
        )
        for name in ("size", "first")
    )
    # Sliding fits the series again, which at degree 8 changes a volume a little.
    np.testing.assert_allclose(*(table["volume_mm3"] for table in volumes), rtol=2e-3)


def test_the_number_of_cores_changes_no_byte(original, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "_LEAST_SECONDS", 0)
    written = []
    for cores in (1, 3):
        monkeypatch.setattr(processes, "thread_count", lambda cores=cores: cores)
        (out := tmp_path / str(cores)).mkdir()
        shape_align(
            original / "out/group/model-first/model-first_maps.tsv", out_dir=out, size="keep"
        )
        written.append({path.name: path.read_bytes() for path in out.iterdir()})
    assert written[0] == written[1]


def test_a_model_is_stale_once_a_scan_that_it_left_out_is_mended(study, capsys):
    bids, out = study
    label_map = bids / "derivatives/manual/sub-4/anat/sub-4_dseg.nii.gz"
    sound, image = label_map.read_bytes(), nib.load(label_map)
    nib.save(image.slicer[: int(np.argwhere(image.get_fdata())[:, 0].max())], label_map)
    run(bids, out, "participant", *SHAPES)
    run(*study, *MODEL, "--measure", "volume", "--model-name", "size")
    assert "Left out: sub-4 has a cut-off bean" in capsys.readouterr().out
    run("status", out, "--all")
    said = capsys.readouterr().out
    assert "model-size: done" in said
    assert "model-first: stale (it rests on outdated results of sub-4" in said
    label_map.write_bytes(sound)
    run(bids, out, "participant", *SHAPES)
    run("status", out, "--all")
    assert "model-size: stale (it lacks sub-4_desc-subcortex" in capsys.readouterr().out
    run(*study, *MODEL, "--measure", "volume", "--model-name", "size")
    run("verify", out)
