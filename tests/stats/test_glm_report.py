"""What the commands glm and glm-regions print, and the report that they write."""

import re
from functools import partial
from urllib.parse import unquote

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from morphosphere.core.icosphere import icosphere
from morphosphere.io import write_map, write_surface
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
