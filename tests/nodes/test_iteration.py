"""Nodes under Nipype's MapNode, iterables and JoinNode, and under Pydra's split."""

import json
from pathlib import Path

import numpy as np
import pytest
from nipype import IdentityInterface, JoinNode, MapNode, Node, Workflow

from datasets import SPHERE
from morphosphere.core import InputError, Mesh
from morphosphere.interfaces import nipype, pydra
from morphosphere.interfaces.engine.signature import signature_of
from morphosphere.interfaces.nodes import node_named, node_names
from morphosphere.io import read_map, read_table, write_map, write_surface
from node_examples import EXAMPLES

RADII = [30, 10, 20]


def ball(path, radius):
    path.parent.mkdir(exist_ok=True)
    return write_surface(path, Mesh(radius * SPHERE.vertices, SPHERE.faces))


@pytest.fixture
def balls(tmp_path):
    return [ball(tmp_path / f"{radius}/ball.surf.gii", radius) for radius in RADII]


def assert_radii(curvatures, radii):
    # A quadric fitted to 642 vertices finds 1/r within a few per cent.
    np.testing.assert_allclose([1 / read_map(Path(c)).mean() for c in curvatures], radii, rtol=0.05)


def runs(outputs):
    return [json.loads(Path(path).read_text())["Id"] for path in outputs.provenance]


@pytest.mark.parametrize("name", node_names())
def test_every_input_of_every_node_can_be_mapped_over(name, files, tmp_path):
    def resolved(value):
        if isinstance(value, list):
            return [resolved(item) for item in value]
        return files[value[1:]] if str(value).startswith("@") else value

    interface = getattr(nipype, signature_of(node_named(name)).class_name)
    arguments = {key: resolved(value) for key, value in EXAMPLES[name].items()}
    for key, value in arguments.items():
        node = MapNode(interface(**arguments), [key], name, base_dir=tmp_path)
        setattr(node.inputs, key, [value, value])
        assert node.is_cached() == (False, False)


def test_a_map_node_keeps_the_order_and_runs_again_only_what_changed(balls, tmp_path):
    def run(surfaces):
        node = MapNode(nipype.Curvature(), ["surface"], "bend", base_dir=tmp_path)
        node.inputs.surface = surfaces
        return node.run().outputs

    first = run(balls)
    assert_radii(first.mean, RADII)
    before = runs(first)
    assert runs(run(balls)) == before

    ball(balls[1], 40)
    second = run(balls)
    assert_radii(second.mean, [30, 40, 20])
    assert [old == new for old, new in zip(before, runs(second), strict=True)] == [1, 0, 1]
    assert_radii(run(balls[2:]).mean, [20])


def test_a_map_node_pairs_its_fields_and_maps_over_lists(files, tmp_path):
    maps = [write_map(tmp_path / f"{k}.shape.gii", np.full(642, k)) for k in (1.0, 2.0, 3.0)]
    regions = nipype.Regions(surface=files["white"], labels=files["aparc.annot"])
    node = MapNode(regions, ["maps", "names"], "regions", base_dir=tmp_path)
    node.inputs.maps, node.inputs.names = [maps[:2], maps[2:]], [["a", "b"], ["c"]]
    one, two = (read_table(Path(path), "name") for path in node.run().outputs.table)
    means = [table[f"{column}_mean"][-1] for table, column in ((one, "a"), (one, "b"), (two, "c"))]
    np.testing.assert_allclose(np.array(means, float), [1, 2, 3])


def test_iterables_fan_out_and_a_join_node_gathers_them(balls, files, tmp_path):
    each = Node(IdentityInterface(["surface"]), "each")
    each.iterables = "surface", list(map(str, balls))
    bend = Node(nipype.Curvature(), "bend")
    regions = nipype.Regions(surface=files["white"], labels=files["aparc.annot"], names=list("abc"))
    join = JoinNode(regions, "join", joinsource="each", joinfield=["maps"])
    graph = Workflow("mine", base_dir=tmp_path)
    graph.connect([(each, bend, [("surface", "surface")]), (bend, join, [("mean", "maps")])])
    (done,) = (node for node in graph.run() if node.name == "join")
    table = read_table(Path(done.result.outputs.table), "name")
    np.testing.assert_allclose(
        [1 / float(table[f"{name}_mean"][-1]) for name in "abc"], RADII, rtol=0.05
    )


def test_pydra_splits_over_files_and_notices_a_change(balls, tmp_path):
    def run():
        task = pydra.Curvature().split(surface=balls).combine("surface")
        return task(cache_root=tmp_path / "cache").mean

    assert_radii(run(), RADII)
    ball(balls[1], 40)
    assert_radii(run(), [30, 40, 20])


def test_a_bare_interface_replaces_anothers_results_only_when_told(balls, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mean = nipype.Curvature(surface=balls[0]).run().outputs.mean
    with pytest.raises(InputError, match="overwrite"):
        nipype.Curvature(surface=balls[1]).run()
    assert_radii([mean], RADII[:1])
    nipype.Curvature(surface=balls[1], overwrite=True).run()
    assert_radii([mean], RADII[1:2])
