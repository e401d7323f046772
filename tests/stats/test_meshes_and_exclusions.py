"""glm over several meshes, and --exclude in glm and glm-regions."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from morphosphere.core import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import joined
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.glm_regions import glm_regions
from morphosphere.io import read_labels, read_map, read_surface, write_map, write_surface

MODEL = {"formula": "group", "contrast": "group", "permutations": 199, "variance": "equal"}
# Two have as many vertices, so that only their names tell their maps apart.
MESHES = {
    name: icosphere(level).with_vertices(10 * icosphere(level).vertices + [30 * place, 0, 0])
    for place, (name, level) in enumerate({"amygdala": 1, "caudate": 2, "putamen": 1}.items())
}
PEOPLE = [f"sub-{k:02}" for k in range(16)]
GROUP = np.array(["a", "b"] * 8)


def save(rows, path):
    rows.to_csv(path, sep="\t", index=False)
    return path


@pytest.fixture
def structures(tmp_path, rng):
    """The rows in a random order, and each mesh's values. Group b is higher in the putamen."""
    values, rows = {}, []
    for name, mesh in MESHES.items():
        write_surface(tmp_path / f"{name}.surf.gii", mesh)
        values[name] = rng.normal(5, 1, (16, mesh.n_vertices)).astype(np.float32)
        values[name][GROUP == "b", :6] += 5 * (name == "putamen")
        for who, group, own in zip(PEOPLE, GROUP, values[name], strict=True):
            path = write_map(tmp_path / f"{who}_{name}.func.gii", own)
            rows.append([who, group, f"{name}.surf.gii", path.name])
    rows = pd.DataFrame(rows, columns=["participant_id", "group", "mesh", "path"])
    return rows.sample(frac=1, random_state=0).reset_index(drop=True), values


def test_several_meshes_are_one_family(structures, tmp_path):
    rows, values = structures
    found = execute(glm, table=save(rows, tmp_path / "t.tsv"), out_dir=tmp_path / "out", **MODEL)
    labels, t, mesh = (
        read_labels(found.structures),
        read_map(found.t),
        read_surface(found.mesh, topology="any"),
    )
    assert [region.name for region in labels.regions.values()] == list(MESHES)
    for key, (name, own) in enumerate(values.items(), 1):
        expected = stats.ttest_ind(own[1::2], own[::2]).statistic
        np.testing.assert_allclose(t[labels.keys == key], expected, atol=1e-3)
        np.testing.assert_allclose(
            mesh.vertices[labels.keys == key], MESHES[name].vertices, atol=1e-4
        )
    peak = pd.read_csv(found.peaks, sep="\t").iloc[0]
    assert (peak["name"], peak["vertex"] < 6) == ("putamen", True)
    assert "(putamen)" in found.finding
    record = json.loads((tmp_path / "out/provenance.json").read_text())
    assert "caudate.surf.gii" in record["Inputs"]["table"]["Lists"]

    maps = np.hstack(list(values.values()))
    paths = [write_map(tmp_path / f"{k}.func.gii", own).name for k, own in enumerate(maps)]
    whole = pd.DataFrame({"participant_id": PEOPLE, "group": GROUP, "path": paths})
    one = write_surface(tmp_path / "one.surf.gii", joined(list(MESHES.values())))
    alone = glm(save(whole, tmp_path / "one.tsv"), mesh=one, out_dir=tmp_path, **MODEL)
    np.testing.assert_array_equal(read_map(found.p_fwe), read_map(alone.p_fwe))


def test_someone_without_a_structure_is_named_and_left_out(structures, tmp_path):
    rows = structures[0].query("path != 'sub-03_caudate.func.gii'")
    found = glm(save(rows, tmp_path / "t.tsv"), out_dir=tmp_path, **MODEL)
    assert (found.people, found.left_out) == (15, "03 lacks one of its maps")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("group", "c", "they disagree on group"),
        ("mesh", "elsewhere/caudate.surf.gii", "are both named caudate"),
        ("mesh", "putamen.surf.gii", "03 has two maps of putamen"),
        ("mesh", "", "the mesh is missing"),
    ],
)
def test_a_slip_in_the_table_of_meshes_is_refused(column, value, message, structures, tmp_path):
    rows = structures[0]
    rows.loc[rows["path"] == "sub-03_caudate.func.gii", column] = value
    with pytest.raises(InputError, match=message):
        glm(save(rows, tmp_path / "t.tsv"), out_dir=tmp_path, **MODEL)


def test_structures_are_not_averaged_on_one_mesh(structures, tmp_path):
    rows, mesh = structures[0], tmp_path / "putamen.surf.gii"
    table = save(rows.query("mesh != 'caudate.surf.gii'"), tmp_path / "t.tsv")
    with pytest.raises(InputError, match="if you leave out --mesh"):
        glm(table, mesh=mesh, out_dir=tmp_path, **MODEL)
    save(rows.query("mesh == 'putamen.surf.gii'"), table)
    assert glm(table, mesh=mesh, out_dir=tmp_path, **MODEL).people == 16


def test_excluded_maps_are_never_read(structures, tmp_path):
    rows, values = structures
    (tmp_path / "sub-15_putamen.func.gii").write_text("damaged")
    (exclude := tmp_path / "out.txt").write_text("sub-15: moved\n14")
    found = glm(save(rows, tmp_path / "t.tsv"), out_dir=tmp_path, exclude=exclude, **MODEL)
    kept = np.hstack(list(values.values()))[:14]
    expected = stats.ttest_ind(kept[1::2], kept[::2]).statistic
    np.testing.assert_allclose(read_map(found.t), expected, atol=1e-3)
    assert json.loads(found.model.read_text())["LeftOut"] == {
        "14": "was excluded: no reason given",
        "15": "was excluded: moved",
    }


@pytest.fixture
def visits(tmp_path, rng):
    """Two visits of everyone. One has an impossible thickness, and sub-16 has no scan."""
    rows = pd.DataFrame({"participant_id": PEOPLE * 2, "session_id": np.repeat(["1", "2"], 16)})
    rows["lh_insula_thickness"] = np.r_[rng.normal(2.5, 0.1, 31), -999]
    people = pd.DataFrame({"participant_id": [*PEOPLE, "sub-16"], "group": [*GROUP, "a"]})
    files = {
        "table": save(rows, tmp_path / "t.tsv"),
        "covariates": save(people, tmp_path / "p.tsv"),
    }
    return rows, files | MODEL | {"columns": ["lh_*"], "out_dir": tmp_path}


def test_an_excluded_session_may_hold_impossible_values(visits, tmp_path):
    rows, arguments = visits
    lines = ["participant_id\tsession_id\tanalysis", "sub-15\tses-2\tcortex", "sub-16\t\t"]
    (exclude := tmp_path / "qc.tsv").write_text("\n".join(lines))
    found = glm_regions(exclude=exclude, **arguments)
    means = rows[:31].groupby("participant_id")["lh_insula_thickness"].mean()
    assert found.largest_effect == pytest.approx(means[1::2].mean() - means[::2].mean())
    assert "15_ses-2 was excluded: (in cortex)" in found.left_out


@pytest.mark.parametrize(
    ("line", "message"), [("sub-1", "did you mean sub-01"), ("sub-15 ses-3", "has no session '3'")]
)
def test_an_exclusion_must_name_a_scan(line, message, visits, tmp_path):
    (exclude := tmp_path / "out.txt").write_text(line)
    with pytest.raises(InputError, match=message):
        glm_regions(exclude=exclude, **visits[1])


def test_a_structure_with_a_cluster_is_significant_in_its_row(structures, tmp_path):
    """One vertex of the caudate has the largest t, but only a broad, weaker patch is a cluster."""
    rows, values = structures
    caudate, vertices = values["caudate"], MESHES["caudate"].vertices
    caudate[GROUP == "b"] += 4 * (vertices[:, 2] > 3)
    caudate[GROUP == "b", vertices[:, 2].argmin()] += 50
    for who, own in zip(PEOPLE, caudate, strict=True):
        write_map(tmp_path / f"{who}_caudate.func.gii", own)
    table = save(rows, tmp_path / "t.tsv")
    found = glm(table, out_dir=tmp_path, correction="cluster-extent", **MODEL)
    row = pd.read_csv(found.regions, sep="\t", index_col="name").loc["caudate"]
    assert row["p_corrected"] <= 0.05
    assert row["effect"] < 10
