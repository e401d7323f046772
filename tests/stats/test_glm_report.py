"""What the commands glm and glm-regions print, and the report that they write."""

import re
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from morphosphere.core import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.io import write_map, write_surface, write_table
from morphosphere.pipelines.cli import main
from morphosphere.pipelines.reports.glm import figures
from morphosphere.plotting import anatomy

PEOPLE = [f"sub-name{k:02}" for k in range(12)]
IS_PATIENT = np.arange(12) % 2 == 1
BALL = icosphere(1)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a test of a table into out/, and returns what was printed."""
    monkeypatch.chdir(tmp_path)
    groups = np.where(IS_PATIENT, "<patient>", "<control>")
    pd.DataFrame({"participant_id": PEOPLE, "group": groups}).to_csv("people.csv", index=False)

    def run(command, table, *words):
        pd.DataFrame(table).to_csv("table.csv", index=False)
        model = "--covariates people.csv --formula group --contrast group --permutations 99"
        assert main([command, "table.csv", *model.split(), *words, "--out-dir", "out"]) == 0
        return "".join(capsys.readouterr())

    return run


def checked_page(folder):
    """The report, once it is seen to name nobody and all links are seen to lead somewhere."""
    pages = {name: (folder / f"out/report/{name}.html").read_text() for name in ("index", "people")}
    for text in pages.values():
        assert "<patient>" not in text
        for link in re.findall(r'href="([^"#]+)"', text):
            assert (folder / "out/report" / unquote(link)).exists(), link
    assert "name0" not in re.sub(r'"[A-Za-z0-9+/=]{40,}"|base64,[^"]+', "", pages["index"])
    assert "name03" in pages["people"]
    return " ".join(pages["index"].split())


@pytest.mark.parametrize(("left", "has_view"), [(-20, True), (20, False)])
def test_structures(left, has_view, run, tmp_path, rng):
    """The view marks the person's left, which is unknown where the left structure has x > 0."""
    rows = []
    for name, x in {"left-caudate": left, "right-caudate": -left}.items():
        write_surface(f"{name}.surf.gii", BALL.with_vertices(8 * BALL.vertices + [x, 0, 0]))
        for who, is_patient in zip(PEOPLE, IS_PATIENT, strict=True):
            values = rng.normal(4 - (is_patient and x == left), 0.05, BALL.n_vertices)
            path = write_map(f"{who}_{name}.func.gii", values)
            rows.append({"participant_id": who, "mesh": f"{name}.surf.gii", "path": path})
    (tmp_path / "exclude.txt").write_text("name00: moved")
    printed = run("glm", rows, "--exclude", "exclude.txt", "--measure", "depth", "--units", "mm")
    assert "Left out: name00 was excluded: moved" in printed
    assert re.search(r"In 42 of 84 vertices .* <patient> is lower .*left.caudate", printed)
    assert ".gii" not in printed
    page = checked_page(tmp_path)
    assert "The measure is depth, with effects in mm, in 11 people" in page
    assert "one scan was excluded" in page
    assert ('class="view"' in page) == has_view
    assert ("with --axes" in page) != has_view
    assert (tmp_path / "out/report/significant_print.png").exists()


def test_two_meshes_about_the_origin_stand_on_their_own_sides(run, rng, monkeypatch):
    """As inflated hemispheres do. These files do not say which side they are."""
    views, pictures = [], []
    monkeypatch.setattr(figures, "surface_view", lambda parts, _: views.extend(parts))
    monkeypatch.setattr(anatomy, "write_plate", partial(noted, anatomy.write_plate, pictures))
    table = {
        column: [write_map(f"{who}_{k}.func.gii", rng.normal(4, 1, 42)) for who in PEOPLE]
        for k, column in enumerate(("path", "path_right"))
    }
    write_surface("ball.surf.gii", BALL.with_vertices(8 * BALL.vertices))
    run("glm", table, "--mesh", "ball.surf.gii", "--mesh-right", "ball.surf.gii")
    assert [part.name for part in views] == ["left surface", "right surface"]
    assert views[0].shapes["mesh"][:, 0].max() < 0 < views[1].shapes["mesh"][:, 0].min()
    assert {"Left surface\nmedial", "Right surface\nmedial"} < set(pictures)


def noted(write_plate, titles, path, tiles, *rest, **options):
    titles += [tile.title for tile in tiles]
    return write_plate(path, tiles, *rest, **options)


def test_images(run, tmp_path, rng):
    values = rng.normal(1, 0.05, (12, 6, 6, 6)).astype(np.float32)
    values[IS_PATIENT, :2, :2, :2] += 1
    for who, own in zip(PEOPLE, values, strict=True):
        nib.save(nib.Nifti1Image(own, np.diag([2, 2, 2, 1])), f"{who}.nii")
    assert "In 8 of 216 voxels (64 mm³)" in run("glm", {"path": [f"{p}.nii" for p in PEOPLE]})
    assert "Significant voxels" in checked_page(tmp_path)


def test_regions_and_a_report_that_is_out_of_date(run, tmp_path, rng):
    values = rng.normal(2.5, 0.1, 12) - IS_PATIENT
    table, columns = {"sub_id": PEOPLE, "lh_insula_thickness": values}, ["--columns", "lh*"]
    run("glm-regions", table, *columns, "--variance", "equal")
    t = stats.ttest_ind(values[IS_PATIENT], values[~IS_PATIENT]).statistic
    assert f"<td>{t:.2f}</td>" in checked_page(tmp_path)
    assert (tmp_path / "out/report/forest_print.pdf").exists()

    (edited := tmp_path / "out/report/forest.png").write_text("mine")
    assert "Report:" not in run("glm-regions", table, *columns, "--no-report")
    assert list(edited.parent.iterdir()) == [edited]
    assert main(["glm-report", "out", "--out-dir", "out/report"]) == 2
    assert edited.read_text() == "mine"


def patients_lower(rng, names, write=write_map):
    """A file for each person, named by a pattern."""
    values = rng.normal(4, 0.05, (12, BALL.n_vertices)) - IS_PATIENT[:, None]
    return [write(names.format(who), own) for who, own in zip(PEOPLE, values, strict=True)]


def write_regions(name, values):
    return write_table(Path(name), ["name", "depth"], [("insula", values[0])])


@pytest.mark.parametrize(("hemi", "side"), [("L", "left"), ("R", "right")])
def test_one_hemisphere_has_the_side_that_its_files_name(hemi, side, run, rng, tmp_path):
    paths = patients_lower(rng, f"{{}}_hemi-{hemi}_morph.tsv", write_regions)
    assert f"at {side} insula" in run("glm", {"path": paths}, "--columns", "depth")
    write_surface("ball.surf.gii", BALL.with_vertices(8 * BALL.vertices))
    maps = {"path": patients_lower(rng, f"{{}}_hemi-{hemi}_depth.func.gii")}
    assert f"({side})" in run("glm", maps, "--mesh", "ball.surf.gii", "--overwrite")
    assert f"{side} surface" in checked_page(tmp_path)


def test_the_left_side_is_not_taken_for_the_right(rng, tmp_path):
    ball = write_surface(tmp_path / "ball.surf.gii", BALL.with_vertices(8 * BALL.vertices))
    for ending, write, given in [
        ("func.gii", write_map, {"mesh": ball, "mesh_right": ball}),
        ("tsv", write_regions, {"columns": ["depth"]}),
    ]:
        sides = [patients_lower(rng, f"{tmp_path}/{h}h.{{}}.{ending}", write) for h in "rl"]
        rows = zip(*sides, range(12), strict=True)
        table = write_table(tmp_path / "table.tsv", ["path", "path_right", "age"], rows)
        with pytest.raises(InputError, match="column path has the right hemisphere"):
            glm(table, formula="age", contrast="age", out_dir=tmp_path, **given)


def test_positions_name_the_axes_that_the_figures_were_turned_from(run, rng, tmp_path):
    write_surface("ball.surf.gii", BALL.with_vertices(8 * BALL.vertices + [20, 0, 0]))
    maps = {"path": patients_lower(rng, "{}.func.gii")}
    run("glm", maps, "--mesh", "ball.surf.gii", "--axes", "lip")
    page = checked_page(tmp_path)
    assert "x, y, z (mm in the space of the mesh, with axes LIP)" in page
    assert "x points left, y down and z back" in page
