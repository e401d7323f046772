import importlib
import json
import re
import shutil
import subprocess
import sys

import grimp
import nibabel as nib
import numpy as np
import pytest
from nibabel.freesurfer import io as freesurfer
from prov.model import ProvActivity, ProvDocument, ProvEntity
from scipy import stats

from datasets import SPHERE, WALL, morphosphere
from morphosphere.core import InputError, Mesh
from morphosphere.core.icosphere import icosphere
from morphosphere.core.topology import patches
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes import node_named, node_names
from morphosphere.io import (
    read_labels,
    read_map,
    read_surface,
    read_table,
    write_map,
    write_sphere,
    write_surface,
)
from morphosphere.io.digests import modules_reached
from shapes import ellipsoid, ellipsoid_curvature


def run(name, out_dir, **arguments):
    return execute(node_named(name), out_dir=out_dir, **arguments)


def test_help_loads_no_numerical_library():
    code = "import sys, morphosphere.pipelines.cli as c; c.main(['--help']); print(*sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    order = [printed.stdout.index(f"\n  {name} ") for name in ("demo", "verify", "glm", "area")]
    assert order == sorted(order)
    assert all(printed.stdout.count(f"\n  {n.replace('_', '-')} ") == 1 for n in node_names())
    assert not {"numpy", "scipy", "numba", "nipype", "nibabel"} & set(printed.stdout.split())


def _see_through_namespace(graph, package):
    """grimp stops at a lazy namespace, so ask Python where each imported name is defined."""
    namespace = importlib.import_module(package)
    for importer in graph.find_modules_that_directly_import(package):
        for found in graph.get_import_details(importer=importer, imported=package):
            for name in re.findall(r"\w+", found["line_contents"].partition(" import ")[2]):
                if name in namespace.__all__:
                    source = getattr(namespace, name).__module__
                    graph.add_import(importer=importer, imported=source)
        graph.remove_import(importer=importer, imported=package)


def test_code_digest_covers_every_module_that_a_node_imports():
    graph = grimp.build_graph("morphosphere", cache_dir=None)
    for package in graph.find_children("morphosphere") - {"morphosphere.__main__"}:
        if hasattr(importlib.import_module(package), "__getattr__"):
            _see_through_namespace(graph, package)
    for name in node_names():
        module = node_named(name).__module__
        # The top package holds only the version.
        imported = graph.find_upstream_modules(module) - {"morphosphere"}
        assert modules_reached(module) == imported | {module}


@pytest.mark.parametrize("form", ["plain", "inward", "mirrored"])
def test_curvature_is_convex_positive_by_both_routes(form, tmp_path):
    mesh = ellipsoid(5)
    given = {
        "plain": mesh,
        "inward": mesh.flipped(),
        "mirrored": mesh.with_vertices(mesh.vertices * [-1, 1, 1]),
    }
    surface = tmp_path / "lh.white"
    freesurfer.write_geometry(surface, given[form].vertices, given[form].faces)
    sphere = write_sphere(tmp_path / "sphere.surf.gii", icosphere(5))
    morphosphere("curvature", surface, "--out-dir", tmp_path / "mesh")
    morphosphere("spharm", surface, sphere, "--bandwidth", 0, "--out-dir", tmp_path / "fit")
    run(
        "spharm_geometry",
        tmp_path / "exact",
        coefficients=tmp_path / "fit/coefficients.npz",
        sphere=sphere,
    )
    mean, gaussian = ellipsoid_curvature(mesh.vertices)
    for folder, tolerance in (("mesh", 0.03), ("exact", 1e-3)):
        np.testing.assert_allclose(read_map(tmp_path / folder / "mean.shape.gii"), mean, tolerance)
        np.testing.assert_allclose(
            read_map(tmp_path / folder / "gaussian.shape.gii"), gaussian, tolerance
        )
    assert Mesh(*nib.load(tmp_path / "fit/smoothed.surf.gii").agg_data()).volume > 0


@pytest.mark.parametrize("filler", [0.0, np.nan])
def test_a_medial_wall_enters_nothing_by_default(filler, files, tmp_path):
    wall = patches(SPHERE, WALL) == 0
    values = write_map(tmp_path / "thickness.shape.gii", np.where(wall, filler, 2.5))
    white, sphere = files["white"], files["sphere.reg"]
    for path in (
        run("smooth", tmp_path / "a", surface=white, values=values, fwhm=30).smoothed,
        run("spharm_map", tmp_path / "b", values=values, sphere=sphere, degree=10).smoothed,
        run("resample", tmp_path / "c", values=values, sphere=sphere, density="10k").resampled,
    ):
        result = read_map(path)
        np.testing.assert_array_equal(np.isnan(result[: len(wall)]), wall)
        np.testing.assert_allclose(result[np.isfinite(result)], 2.5, rtol=1e-6)
    labels = tmp_path / "all.annot"
    freesurfer.write_annot(labels, np.zeros(len(wall), int), np.array([[9, 9, 9, 0]]), ["all"])
    table = run("regions", tmp_path / "d", surface=white, labels=labels, maps=[values]).table
    assert read_table(table, "name")["thickness_mean"] == ["2.5"]


def test_a_folding_map_gets_freesurfers_sign_whatever_its_name(files, tmp_path):
    sulc = read_map(files["sulc"])
    for sign in (1, -1):
        given = write_map(tmp_path / "depth.shape.gii", sign * sulc)
        found = run(
            "import_map", tmp_path / "out", surface=files["white"], values=given, folding=True
        )
        np.testing.assert_allclose(read_map(found.values), sulc)


def test_maps_and_labels_go_to_fsaverage_and_back(files, tmp_path):
    sphere = files["sphere.reg"]
    there = run("resample_labels", tmp_path / "a", labels=files["aparc.annot"], sphere=sphere)
    back = run(
        "resample_labels", tmp_path / "b", labels=there.resampled, sphere=sphere, to_native=True
    )
    np.testing.assert_array_equal(
        read_labels(back.resampled).keys, read_labels(files["aparc.annot"]).keys
    )
    height = write_map(tmp_path / "z.shape.gii", 2 + icosphere(6).vertices[:, 2])
    native = run("resample", tmp_path / "c", values=height, sphere=sphere, to_native=True)
    np.testing.assert_allclose(read_map(native.resampled), 2 + SPHERE.vertices[:, 2], atol=0.01)


def test_glm_ignores_row_order_and_counts_each_person_once(files, tmp_path):
    folder = shutil.copytree(files["table"].parent, tmp_path / "study")
    maps = np.array([read_map(folder / f"{k}.func.gii") for k in range(8)])
    rows = [f"{k}.func.gii\tp{k // 2}\t{'ab'[k // 4]}" for k in range(8)]
    results = []
    for order in (rows, [*rows[::-1], rows[0]]):
        (folder / "t.tsv").write_text("\n".join(["path\tperson\tgroup", *order]))
        model = {
            "table": folder / "t.tsv",
            "mesh": files["white"],
            "formula": "group",
            "contrast": "group",
        }
        found = run("glm", tmp_path / "out", permutations=100, **model)
        results.append([read_map(found.t), read_map(found.p_fwe)])
    np.testing.assert_array_equal(*results)
    people = maps.reshape(4, 2, -1).mean(axis=1)
    np.testing.assert_allclose(
        results[0][0], stats.ttest_ind(people[2:], people[:2]).statistic, rtol=1e-3, atol=1e-4
    )
    (folder / "t.tsv").write_text("\n".join(["path\tperson\tgroup", *rows, "0.func.gii\tp0\tb"]))
    with pytest.raises(InputError, match="p0 has more than one row, and they disagree on group"):
        run("glm", tmp_path / "out", **model)


def test_refusals_are_one_line_and_leave_nothing(files, tmp_path):
    holed = write_surface(tmp_path / "holed.surf.gii", Mesh(SPHERE.vertices, SPHERE.faces[1:]))
    other = write_sphere(tmp_path / "other.surf.gii", icosphere(2))
    for words, message in [
        (["sphere-map", holed], "1 hole with 3 boundary edges"),
        (["curvature", tmp_path / "absent"], "does not exist"),
        (["spharm", files["white"], other], "642 vertices but this sphere has 162"),
        (["spharm", files["white"], files["sphere.reg"], "--degree", 40], "Lower degree to 24"),
        (["spharm", files["white"], files["sphere.reg"], "--degree", "x"], "invalid int value"),
        (
            ["sphere-register", files["white"], files["sphere.reg"], "--hemi", "R"],
            "hemispheres are mixed",
        ),
        (["curvatur", files["white"]], "Did you mean curvature?"),
    ]:
        printed = morphosphere(*words, "--out-dir", tmp_path / "out", status=2)
        assert message in printed
        assert printed.count("\n") == 1
        assert not list((tmp_path / "out").glob("*"))


def test_an_input_is_never_overwritten_and_earlier_provenance_is_kept(files, tmp_path):
    first = run("spharm", tmp_path, surface=files["white"], sphere=files["sphere.reg"], degree=8)
    before = read_surface(first.smoothed).vertices
    with pytest.raises(InputError, match="would overwrite the input"):
        run("spharm", tmp_path, surface=first.smoothed, sphere=files["sphere.reg"], degree=2)
    np.testing.assert_array_equal(read_surface(first.smoothed).vertices, before)
    run("area", tmp_path, surface=first.smoothed)
    assert (
        json.loads((tmp_path / "provenance.spharm.json").read_text())["Parameters"]["degree"] == 8
    )
    morphosphere("export-prov", tmp_path, tmp_path / "w3c.json")
    document = ProvDocument.deserialize(str(tmp_path / "w3c.json"))
    assert {record.label for record in document.get_records(ProvActivity)} == {"spharm", "area"}
    assert "lh.white" in {record.label for record in document.get_records(ProvEntity)}


def test_glm_sees_sessions_in_bids_names(files, tmp_path):
    names = [f"sub-{k // 2}_ses-{k % 2}_thickness.func.gii" for k in range(8)]
    for k, name in enumerate(names):
        shutil.copy(files["table"].with_name(f"{k}.func.gii"), tmp_path / name)
    rows = [f"{name}\t{'ab'[k // 4]}" for k, name in enumerate(names)]
    (tmp_path / "t.tsv").write_text("\n".join(["path\tgroup", *rows]))
    model = {"mesh": files["white"], "formula": "group", "contrast": "group", "permutations": 10}
    assert run("glm", tmp_path / "out", table=tmp_path / "t.tsv", **model).people == 4


@pytest.mark.parametrize("centre", [(3, 18, -12), (0, 1.5, 0)])
def test_a_pial_surface_that_lost_its_frame_is_refused(centre, files, tmp_path):
    footer = {"head": [2, 0, 20], "valid": "1", "filename": "", "volume": [256] * 3, "cras": centre}
    footer |= {"voxelsize": [1] * 3, "xras": [-1, 0, 0], "yras": [0, 0, -1], "zras": [0, 1, 0]}
    freesurfer.write_geometry(
        tmp_path / "lh.white", *freesurfer.read_geometry(files["white"]), "", footer
    )
    with pytest.raises(InputError, match="different frames"):
        run("thickness", tmp_path, white=tmp_path / "lh.white", pial=files["pial"])


def test_an_unregistered_sphere_does_not_lead_to_fsaverage(files, tmp_path):
    mapped = run("sphere_map", tmp_path / "map", surface=files["white"]).sphere
    for sphere in (mapped, shutil.copy(files["sphere.reg"], tmp_path / "lh.sphere")):
        with pytest.raises(InputError, match="not registered to fsaverage"):
            run("resample", tmp_path / "out", values=files["sulc"], sphere=sphere)


def test_a_rerun_leaves_no_output_of_the_run_before(files, tmp_path):
    sphere = files["sphere.reg"]
    measure = run("spharm_map", tmp_path / "fit", values=files["sulc"], sphere=sphere, degree=3)
    for coefficients in (files["white.npz"], measure.coefficients):
        asked = {"coefficients": coefficients, "sphere": sphere, "overwrite": True}
        run("spharm_evaluate", tmp_path / "out", **asked)
    assert {p.name for p in (tmp_path / "out").iterdir()} == {
        "evaluated.shape.gii",
        "provenance.json",
    }
