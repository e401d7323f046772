import json
import shutil

import numpy as np
import pytest

from datasets import bids_errors, morphosphere, write_dataset
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.interfaces.segmentation_models import save_model
from morphosphere.io import read_surface, read_table
from morphosphere.pipelines.analyses.discovery import make_plans
from morphosphere.pipelines.analyses.subcortex.quality import QUALITY
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.segmentation import train_model
from phantoms import cohort, phantom, save, two_sides

WHOLE = ("--structures", "bean=7+300", "--shape-degree", 8)
GROUP = ("group", "--formula", "group", "--contrast", "group", "--permutations", 50)
HEAD = (60, 70, 50)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Five raw scans far wider than the model's, and two models."""
    folder = tmp_path_factory.mktemp("raw")
    rows = "".join(f"sub-{k}\t{'ab'[k % 2]}\n" for k in range(5))
    bids = write_dataset(folder / "bids", f"participant_id\tgroup\n{rows}")
    for k in range(5):
        save(bids / f"sub-{k}/anat/sub-{k}_T1w.nii.gz", phantom(20 + k, HEAD)[0])
    for name, count in (("model", 5), ("other", 4)):
        trained = train_model(cohort(count), names={7: "<b>head"}, intensity="histogram", folds=2)
        save_model(folder / name, trained.model)
    morphosphere(
        bids, folder / "out", "participant", "--segmentation-model", folder / "model", *WHOLE
    )
    return folder


def plan(study, *words, bids=None):
    words = (
        bids or study / "bids",
        study / "unused",
        "participant",
        "--segmentation-model",
        study / "model",
        *words,
    )
    return next(
        p for p in make_plans(parse_options(list(map(str, words)))) if p.analysis == "subcortex"
    )


def test_raw_images_become_shapes_with_provenance(study):
    out = study / "out"
    fitted = read_table(out / "sub-3/anat/sub-3_desc-subcortex_morph.tsv", "name")["volume_mm3"]
    assert float(fitted[0]) == pytest.approx(
        np.count_nonzero(phantom(23, HEAD)[1].values), rel=0.15
    )
    sources = json.loads((out / "sub-3/anat/sub-3_label-bean_spharm.json").read_text())["Sources"]
    assert {name.rpartition("/")[2] for name in sources} == {
        "sub-3_T1w.nii.gz",
        "model.json",
        "model.npz",
    }
    assert 'alt="Segmentation"' in (out / "sub-3.html").read_text()
    assert bids_errors(out) == []
    again = ("participant", "--segmentation-model", study / "model", *WHOLE)
    assert "0 processed, 5 up to date" in morphosphere(study / "bids", out, *again)


def test_the_group_level_takes_one_model_and_refuses_two(study, tmp_path):
    bids, out = study / "bids", shutil.copytree(study / "out", tmp_path / "out")
    morphosphere(bids, out, *GROUP, "--measure", "volume")
    other = ("--segmentation-model", study / "other", "--participant-label", 2)
    morphosphere(bids, out, "participant", *other, *WHOLE)
    said = morphosphere(bids, out, *GROUP, "--measure", "volume", status=2)
    assert "not processed alike" in said
    assert said.count("the segmentation model") == 2


def test_the_group_level_leaves_out_a_failed_segmentation(study, tmp_path):
    out = shutil.copytree(study / "out", tmp_path / "out")
    status = json.loads((path := next(out.glob("prov/sub-2/*_status.json"))).read_text())
    status["Results"]["segment"]["failed"] = True
    path.write_text(json.dumps(status))
    said = morphosphere(study / "bids", out, *GROUP, "--measure", "volume", "--dry-run")
    assert "Left out: sub-2 does not align" in said
    path.unlink()
    said = morphosphere(study / "bids", out, *GROUP, "--measure", "volume", "--dry-run", status=2)
    assert "yet to finish 1 subcortex scan(s): sub-2." in said


def test_an_unlike_scan_is_told_of_and_kept_from_groups(study, tmp_path):
    bids, image = write_dataset(tmp_path / "bids"), phantom(30, HEAD)[0]
    noise = np.random.default_rng(0).normal(0, 0.6 * np.median(image.values), HEAD)
    save(bids / "sub-01/anat/sub-01_T1w.nii", Volume(image.values + noise, image.affine))
    words = ("participant", "--segmentation-model", study / "model", *WHOLE, "--max-change", 0.9)
    said = morphosphere(bids, tmp_path / "out", *words)
    assert "Check sub-01: to the segmentation model it is badly aligned" in said
    status = json.loads(next(tmp_path.glob("out/prov/sub-01/*_status.json")).read_text())
    assert QUALITY.faults([("scan", status)])["scan"][0].code == "segmentation"


def test_a_model_of_one_side_gives_both(study, tmp_path):
    bids, (head, truth) = write_dataset(tmp_path / "bids"), two_sides(31, 32)
    save(bids / "sub-01/anat/sub-01_T1w.nii", head)
    words = ("--segmentation-model", study / "model", "--both-sides", "--shape-degree", 8)
    sides = ("--structures", "leftBean=7+300", "rightBean=1007+1300")
    assert "partner" not in morphosphere(bids, tmp_path / "out", "participant", *words, *sides)
    table = read_table(next(tmp_path.glob("out/sub-01/anat/*_morph.tsv")), "name")
    traced = [np.isin(truth, numbers).sum() for numbers in ((7, 300), (1007, 1300))]
    assert table["name"] == ["leftBean", "rightBean"]
    assert list(map(float, table["volume_mm3"])) == pytest.approx(traced, rel=0.15)


def test_structures_come_from_the_model(study, tmp_path):
    assert list(plan(study).scans[0].structures) == ["bHead", "label300"]
    (tmp_path / "names.tsv").write_text("index\tname\n7\tLeft-Hippocampus\n300\tLeft-Hippocampus\n")
    named = plan(study, "--label-lookup", tmp_path / "names.tsv").scans[0].structures
    assert {name: s.numbers for name, s in named.items()} == {"leftHippocampus": [7, 300]}
    with pytest.raises(InputError, match="the segmentation model has no label 17"):
        plan(study, "--structures", 17)


def test_sessions_repeats_and_missing_images(study, tmp_path):
    bids = write_dataset(tmp_path / "bids", "participant_id\nsub-01\nsub-02\n")
    with pytest.raises(InputError, match="no T1w images were found"):
        plan(study, bids=bids)
    for name in ("ses-a", "ses-b_acq-x_run-1", "ses-b_acq-y_run-2"):
        save(bids / f"sub-01/{name[:5]}/anat/sub-01_{name}_T1w.nii.gz", phantom(0)[0])
    found = plan(study, bids=bids)
    assert [scan.scan.session for scan in found.scans if not scan.problems] == ["a"]
    assert "2 T1w images of this scan" in found.scans[1].problems[0]
    assert found.absent == {"sub-02": "no T1w images were found."}
    (tmp_path / "filter.json").write_text('{"t1w": {"run": [null, 2]}}')
    chosen = plan(study, "--bids-filter-file", tmp_path / "filter.json", bids=bids)
    assert [scan.problems for scan in chosen.scans] == [[], []]


def test_runs_are_averaged_and_no_visit_depends_on_another(study, tmp_path):
    bids, out, image = write_dataset(tmp_path / "bids"), tmp_path / "out", phantom(23, HEAD)[0]
    moved = image.affine.copy()
    moved[0, 3] += 3
    visits = {
        "01_ses-a": phantom(20, HEAD)[0],
        "01_ses-b": image,
        "02_ses-a": image,
        "02_ses-b_run-1": image,
        "02_ses-b_run-2": Volume(3 * image.values, moved),
    }
    for name, scan in visits.items():
        save(bids / f"sub-{name[:2]}/{name[3:8]}/anat/sub-{name}_T1w.nii", scan)
    said = morphosphere(bids, out, "participant", "--segmentation-model", study / "model", *WHOLE)
    assert "sub-02_ses-b: Its 2 T1w images are averaged." in said

    def surface(folder):
        return read_surface(next(folder.glob("anat/*bean_desc-spharm_boundary.surf.gii")))

    alone = surface(study / "out/sub-3")
    for visit in ("sub-01/ses-b", "sub-02/ses-a"):
        np.testing.assert_array_equal(surface(out / visit).vertices, alone.vertices)
    halfway = surface(out / "sub-02/ses-b")
    shift = halfway.vertices.mean(axis=0) - alone.vertices.mean(axis=0)
    np.testing.assert_allclose(shift, [1.5, 0, 0], atol=0.1)
    assert halfway.volume == pytest.approx(alone.volume, rel=0.01)
    assert bids_errors(out) == []
