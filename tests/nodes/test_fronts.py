"""Every node gives the same files and numbers as a subcommand, in Nipype and in Pydra."""

import hashlib
import json
import pickle
import shlex
import shutil
from functools import cache
from pathlib import Path

import pytest
from nipype import Node, Workflow
from pydra.compose import workflow

from datasets import workbench_information
from morphosphere.interfaces import nipype, pydra
from morphosphere.interfaces.engine.overwriting import FORESEEN
from morphosphere.interfaces.engine.records import output_files
from morphosphere.interfaces.engine.signature import signature_of
from morphosphere.interfaces.nodes import node_named, node_names
from morphosphere.io import read_map, read_table, write_map
from morphosphere.pipelines.cli import main
from node_examples import EXAMPLES
from node_results import require_recorded_results


def _arguments(name, files):
    def resolved(value):
        if isinstance(value, list):
            return [resolved(item) for item in value]
        return files[value[1:]] if str(value).startswith("@") else value

    return {key: resolved(value) for key, value in EXAMPLES[name].items()}


@pytest.fixture(scope="module")
def subcommand(files, tmp_path_factory):
    """Run a node's example once, and return the path of its record."""

    @cache
    def run(name):
        line = signature_of(node_named(name)).command_line(_arguments(name, files))
        out_dir = tmp_path_factory.mktemp("command")
        assert main([*shlex.split(line)[1:-1], "--out-dir", str(out_dir)]) == 0
        return out_dir / "provenance.json"

    return run


def _checked(record_path):
    """The record without what differs between runs, once its checksums are confirmed."""
    record = json.loads(Path(record_path).read_text())
    for name, digest in output_files(record).items():
        content = (Path(record_path).parent / name).read_bytes()
        assert hashlib.sha256(content).hexdigest() == digest
    assert record["PeakMemoryMB"] > 10
    assert record["StartedAtTime"] <= record["EndedAtTime"]
    assert "numpy" in record["Dependencies"]
    return {key: record[key] for key in ("Node", "Parameters", "Outputs", "Results", "Software")}


@pytest.mark.parametrize("name", node_names())
def test_three_fronts_agree(name, files, subcommand, tmp_path):
    arguments, class_name = _arguments(name, files), signature_of(node_named(name)).class_name
    expected = _checked(subcommand(name))
    assert expected["Outputs"]
    require_recorded_results(subcommand(name))
    assert set(FORESEEN.get(expected["Node"], ())) <= set(output_files(expected))

    interface = pickle.loads(pickle.dumps(getattr(nipype, class_name)(**arguments)))
    in_nipype = Node(interface, name, base_dir=tmp_path / "nipype").run().outputs
    in_pydra = getattr(pydra, class_name)(**arguments)(cache_root=tmp_path / "pydra")
    for outputs in (in_nipype, in_pydra):
        assert _checked(outputs.provenance) == expected
        results = {key: value for key, value in expected["Results"].items() if value is not None}
        assert {key: getattr(outputs, key) for key in results} == results
        for key, file in expected["Outputs"].items():
            assert Path(getattr(outputs, key)).name == file["Name"]


def test_workbench_accepts_what_every_node_writes(subcommand, wb_command):
    written = [path for name in node_names() for path in subcommand(name).parent.glob("*.gii")]
    assert len(written) > 40
    for path in written:
        workbench_information(wb_command, path)


def test_nodes_join_a_users_nipype_graph(files, tmp_path):
    fit = Node(nipype.Spharm(surface=files["white"], sphere=files["sphere.reg"], degree=8), "fit")
    bend = Node(nipype.Curvature(), "bend")
    graph = Workflow("mine", base_dir=tmp_path)
    graph.connect(fit, "smoothed", bend, "surface")
    graph.run("MultiProc", plugin_args={"n_procs": 2})
    assert read_map(tmp_path / "mine/bend/mean.shape.gii").mean() > 0
    # Nipype would delete what no later node takes, such as a model's weights or a table's maps.
    assert "coefficients" in _checked(tmp_path / "mine/fit/provenance.json")["Outputs"]


def test_a_checked_node_runs_alone_and_again_only_after_damage(files, tmp_path):
    def run():
        node = nipype.CheckedNode(nipype.Area(surface=files["white"]), "area", base_dir=tmp_path)
        return json.loads(Path(node.run().outputs.provenance).read_text())["Id"]

    first = run()
    (notes := tmp_path / "area/notes.txt").write_text("mine")
    assert run() == first
    (tmp_path / "area/area.shape.gii").unlink()
    assert run() != first
    assert notes.read_text() == "mine"


def test_a_table_from_a_pydra_graph_still_has_the_maps_that_it_lists(files, tmp_path):
    @workflow.define(outputs=["maps"])
    def mine(table, mean):
        return workflow.add(pydra.ShapeVectors(table=table, mean=mean)).maps

    table = Path(mine(**_arguments("shape_vectors", files))(cache_root=tmp_path).maps)
    names = read_table(table, "path")["path"]
    assert names
    assert all((table.parent / name).is_file() for name in names)


def test_nodes_join_a_users_pydra_graph(files, tmp_path):
    @workflow.define(outputs=["mean"])
    def mine(surface, sphere):
        fit = workflow.add(pydra.Spharm(surface=surface, sphere=sphere).split(degree=[4, 8]))
        return workflow.add(pydra.Curvature(surface=fit.smoothed).combine("Spharm.degree")).mean

    task = mine(surface=files["white"], sphere=files["sphere.reg"])
    low, high = task(cache_root=tmp_path, worker="cf", n_procs=2).mean
    assert read_map(low).mean() > 0
    assert (read_map(low) != read_map(high)).any()


@pytest.mark.parametrize("engine", ["nipype", "pydra"])
def test_engines_notice_what_their_own_hashes_miss(engine, files, tmp_path):
    def run(name, **arguments):
        if engine == "nipype":
            outputs = (
                Node(getattr(nipype, name)(**arguments), name, base_dir=tmp_path).run().outputs
            )
        else:
            outputs = getattr(pydra, name)(**arguments)(cache_root=tmp_path / "cache")
        return json.loads(Path(outputs.provenance).read_text())["Id"]

    fit = {"surface": files["white"], "sphere": files["sphere.reg"], "degree": 3}
    first = run("Spharm", bandwidth=1e-9, **fit)
    assert run("Spharm", bandwidth=1e-9, **fit) == first
    assert run("Spharm", bandwidth=1.04e-9, **fit) != first

    copy = shutil.copytree(files["table"].parent, tmp_path / "study")
    model = _arguments("glm", files) | {"table": copy / "table.tsv"}
    first = run("Glm", **model)
    write_map(copy / "3.func.gii", read_map(copy / "3.func.gii") + 1)
    assert run("Glm", **model) != first
