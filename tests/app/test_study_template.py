"""A cohort whose correspondence is known: each sphere.reg says where its vertices are from."""

import json

import numpy as np
import pytest
from nibabel.freesurfer import io as freesurfer

from datasets import morphosphere, write_dataset
from morphosphere.io import read_sphere, read_surface, read_table
from morphosphere.io.templates import template_at
from morphosphere.pipelines.simulation import simulate_cohort
from morphosphere.surface import Resampler
from shapes import ellipsoid

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def bids(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort") / "bids"
    simulate_cohort(folder, people=4)
    for path in folder.glob("derivatives/freesurfer/*/surf/rh.*"):
        path.unlink()
    rows = [f"derivatives/freesurfer/sub-0{k}/surf/lh.white" for k in "1234"]
    (folder / "cohort.tsv").write_text("\n".join(["surface", *rows]))
    morphosphere(
        "build-template",
        folder / "cohort.tsv",
        "--hemi",
        "L",
        "--rounds",
        2,
        "--out-dir",
        folder.parent,
    )
    return folder


def surf(bids, number):
    return bids / f"derivatives/freesurfer/sub-0{number}/surf"


def median_gap_in_degrees(first, second):
    return np.degrees(np.median(np.linalg.norm(first - second, axis=1)))


def test_the_template_has_the_cohorts_mean_size_and_a_variance(bids):
    template = template_at("L", "10k", bids.parent / "template.npz")
    volumes = [read_surface(surf(bids, k) / "lh.white").volume for k in range(1, 5)]
    assert template.white.volume == pytest.approx(np.mean(volumes), rel=0.03)
    assert 0 < template.depth_variance.mean() < 0.1 * template.depth.var()
    assert read_table(bids.parent / "scores.tsv", "surface")["failed"] == ["0"] * 4


def test_the_app_runs_both_levels_in_the_templates_space(bids):
    out, template = bids.parent / "out", ("--template", bids.parent / "template.npz")
    morphosphere(bids, out, "participant", "--density", "10k", *template)
    assert not list(out.glob("sub-*/anat/*fsaverage*"))
    grid, origins = template_at("L", "10k").sphere, []
    for number in (1, 2):
        sphere = read_sphere(
            next(out.glob(f"sub-0{number}/anat/*space-study_desc-reg_sphere.surf.gii"))
        )
        origins.append(
            Resampler(sphere, grid).surface(read_sphere(surf(bids, number) / "lh.sphere.reg"))
        )
    assert median_gap_in_degrees(origins[0].vertices, origins[1].vertices) < 1.5
    model = ("group", "--formula", "group", "--contrast", "group", "--permutations", 10)
    assert "same --template" in morphosphere(bids, out, *model, status=2)
    morphosphere(bids, out, *model, *template)
    assert list(out.glob("group/*/*space-study*stat-t*.gii"))


def test_one_scan_registers_to_another(bids, tmp_path):
    moving, fixed = surf(bids, 1), surf(bids, 2)
    morphosphere("sphere-map", moving / "lh.white", "--out-dir", tmp_path / "map")
    target = ("--to-surface", fixed / "lh.white", "--to-sphere", fixed / "lh.sphere.reg")
    given = (moving / "lh.white", tmp_path / "map/sphere.surf.gii", "--hemi", "L")
    morphosphere("sphere-register", *given, *target, "--out-dir", tmp_path)
    found, truth = read_sphere(tmp_path / "sphere.surf.gii"), read_sphere(moving / "lh.sphere.reg")
    assert median_gap_in_degrees(found.vertices, truth.vertices) < 2.5
    assert json.loads((tmp_path / "provenance.json").read_text())["Results"]["folds"] == 0


def test_a_shape_that_is_no_brain_is_flagged_and_left_out(tmp_path):
    bids, out = write_dataset(tmp_path / "bids", "participant_id\tage\n01\t30\n"), tmp_path / "out"
    (folder := bids / "derivatives/freesurfer/sub-01/surf").mkdir(parents=True)
    freesurfer.write_geometry(folder / "lh.white", ellipsoid(4).vertices, ellipsoid(4).faces)
    assert "registration failed" in morphosphere(bids, out, "participant", "--density", "10k")
    assert "registration failed" in (out / "sub-01.html").read_text()
    model = ("--formula", "age", "--contrast", "age", "--measure", "area")
    assert "sub-01 has a failed registration" in morphosphere(bids, out, "group", *model, status=2)
