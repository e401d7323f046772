"""Stowing a scan's steps must lose nothing, take nothing of the user's, and stop no later run."""

import shutil

import pytest

from morphosphere.interfaces.nodes.area import area
from morphosphere.interfaces.nodes.template import template
from morphosphere.pipelines.run.stowed_steps import stow_steps, unstow_steps
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.nipype_form import run_graph

ARCHIVE = "finished-steps.zip"


def run(folder):
    """Returns each step's record, which has another ID every time that the step is computed."""
    mean = (graph := Graph()).add("template", template, hemi="L", density="10k")
    graph.add("area", area, surface=mean["white"])
    unstow_steps(folder)
    run_graph(graph.steps, folder, lambda step: None)
    return {step: (folder / step / "provenance.json").read_text() for step in graph.steps}


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_steps_come_back_in_any_place_and_do_not_run_again(tmp_path):
    first = run(folder := tmp_path / "here")
    stow_steps(folder)
    assert names(folder) == {ARCHIVE}
    assert run(folder.rename(tmp_path / "there")) == first
    assert names(tmp_path / "there") == {"template", "area"}


def test_a_users_files_and_their_step_stay_in_place(tmp_path):
    first = run(folder := tmp_path / "cortex")
    (folder / "empty").mkdir()
    for name in ("notes.txt", "area/notes.txt"):
        (folder / name).write_text("mine")
    stow_steps(folder)
    assert names(folder) == {ARCHIVE, "area", "empty", "notes.txt"}
    assert run(folder) == first
    assert (folder / "area/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("damage", [lambda b: b[:-30], lambda b: b[:9000] + b"?" + b[9001:]])
def test_a_damaged_archive_makes_the_steps_run_again(tmp_path, damage):
    first = run(folder := tmp_path / "cortex")
    stow_steps(folder)
    (folder / ARCHIVE).write_bytes(damage((folder / ARCHIVE).read_bytes()))
    assert run(folder)["area"] != first["area"]
    assert names(folder) == {"template", "area"}


def test_a_full_disk_leaves_the_steps_as_they_were(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    first = run(folder := tmp_path / "cortex")
    monkeypatch.setattr(shutil, "copyfileobj", refuse)
    stow_steps(folder)
    assert names(folder) == {"template", "area"}
    assert run(folder) == first
