"""Copying the steps that scans share must never leave a folder that stops a scan."""

import shutil
from contextlib import suppress

import pytest

from morphosphere.interfaces.nodes.template import template
from morphosphere.pipelines.run.template_steps import TemplateSteps, clear_template_steps
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.nipype_form import run_graph


def process(work, who):
    """Returns the record of the scan's one step."""
    (graph := Graph()).add("L_template", template, hemi="L", density="10k")
    (shared := TemplateSteps(graph, folder := work / who / "cortex", work)).borrow()
    run_graph(graph.steps, folder, lambda step: None)
    shared.lend()
    assert [path.name for path in folder.iterdir() if path.is_dir()] == ["L_template"]
    return (folder / "L_template/provenance.json").read_text()


@pytest.mark.parametrize("victim", ["lender", "borrower"])
def test_a_stop_while_copying_costs_nothing(victim, tmp_path, monkeypatch):
    def stopped(source, target):
        target.mkdir(parents=True)
        shutil.copy(source / "sphere.surf.gii", target)
        raise KeyboardInterrupt

    if victim == "borrower":
        process(tmp_path, "sub-0")
    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        copy = shutil.copytree
        patch.setattr(shutil, "copytree", lambda s, t: (stopped if s.exists() else copy)(s, t))
        process(tmp_path, "sub-1")
    assert process(tmp_path, "sub-1") == process(tmp_path, "sub-2")
    clear_template_steps(tmp_path)
    assert not (tmp_path / "shared-steps").exists()


def test_a_step_that_another_task_is_changing_is_not_taken(tmp_path):
    first = process(tmp_path, "sub-1")
    for path in tmp_path.glob("shared-steps/*/*"):
        if path.name.startswith(("_", "result_")):
            path.unlink()
    assert process(tmp_path, "sub-2") != first
