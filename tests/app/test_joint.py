"""Several models, corrected as one family."""

import json
import shutil

import numpy as np
import pytest
from pandas import read_csv

from browser import launched, opened
from datasets import morphosphere, write_dataset, write_subject
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.interfaces.nodes.correct_jointly import correct_jointly
from morphosphere.io import read_map, write_map
from morphosphere.io.images import read_image, write_image
from morphosphere.pipelines.reports.group import write_group_report
from morphosphere.pipelines.store.derivatives import Unit

AGES = [20, 30, 41, 50, 55, 70]
MODEL = ("group", "--formula", "age", "--contrast", "age", "--permutations", 199)
JOINT = ("--variance", "equal", "--measure", "thickness", "spharm-thickness", "--joint")


def resamples(path, ranks, draws="same"):
    path.write_text(json.dumps({"FormatVersion": 1, "Draws": draws, "Ranks": ranks}))
    return path


def test_twin_models_cost_nothing_and_unrelated_ones_cost_as_bonferroni_says(tmp_path):
    ranks, p = list(range(1, 100)), np.array([0.01, 0.025, 0.04, 0.7, 1])
    own, twin = (resamples(tmp_path / name, ranks) for name in ("own.json", "twin.json"))
    other = resamples(tmp_path / "other.json", ranks, "other people")
    image = write_image(tmp_path / "p.nii.gz", Volume(np.tile(p, (2, 2, 1)), np.eye(4)))
    same = correct_jointly(own, out_dir=tmp_path, others=[twin], p=image)
    np.testing.assert_allclose(read_image(same.p_joint).values[0, 0], p, rtol=1e-6)
    (table := tmp_path / "regions.tsv").write_text(
        "name\tt\tp_corrected\na\t-3.5\t0.025\nb\t2\t0.04\nc\tn/a\tn/a\n"
    )
    both = correct_jointly(own, out_dir=tmp_path, others=[other], regions=table)
    written = read_csv(both.regions, sep="\t")
    np.testing.assert_allclose(
        written[["t", "p_joint"]].T, [[-3.5, 2, np.nan], [0.05, 0.08, np.nan]]
    )
    assert (both.significant_alone, both.significant_jointly) == (2, 1)
    t = write_map(tmp_path / "t.func.gii", np.linspace(-3, 3, 12))
    with pytest.raises(InputError, match="not this model's corrected p"):
        correct_jointly(own, out_dir=tmp_path, others=[twin], p=t)
    with pytest.raises(InputError, match="once"):
        correct_jointly(own, out_dir=tmp_path, others=[own], p=image)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Thickness falls with age; the surfaces are all alike but for a little noise."""
    from nibabel.freesurfer import io as freesurfer

    folder, rng = tmp_path_factory.mktemp("joint"), np.random.default_rng(0)
    rows = "".join(f"{k}\t{age}\n" for k, age in enumerate(AGES))
    bids = write_dataset(folder / "bids", f"participant_id\tage\n{rows}")
    for k, age in enumerate(AGES):
        thickness = 3.2 - age / 100 + rng.normal(0, 0.005)
        subject = write_subject(bids / f"derivatives/freesurfer/sub-{k}", "R", thickness)
        vertices, faces = freesurfer.read_geometry(pial := subject / "surf/rh.pial")
        freesurfer.write_geometry(pial, rng.normal(vertices, 0.05), faces, "")
    morphosphere(bids, folder / "out", "participant", "--density", "10k")
    said = morphosphere(bids, folder / "out", *MODEL, *JOINT, "--model-name", "m")
    return bids, folder / "out", said


def test_the_joint_p_is_the_share_of_resamples_in_which_either_model_does_as_well(study):
    _, out, said = study
    ranks = [json.loads(path.read_text())["Ranks"] for path in out.glob("group/*/*_resamples.json")]
    least = np.min(ranks, axis=0)
    assert len(ranks) == 2
    for name in ("mThickness", "mSpharmThickness"):
        alone = np.rint(200 * read_map(next(out.glob(f"group/model-{name}/*stat-p_*.gii"))))
        joint = read_map(next(out.glob(f"group/model-mJoint/*_desc-{name}_statmap.func.gii")))
        expected = np.maximum(alone, (least <= alone[:, None]).sum(axis=1)) / 200
        np.testing.assert_allclose(joint, expected, rtol=1e-5)
    assert "values fall with age" in said
    assert "Corrected jointly over thickness of the cortex and spharm-thickness" in said
    assert "all are as recorded" in morphosphere("verify", out)


def test_the_pages_name_the_family_and_the_effect_size(study, chromium):
    out = study[1]
    with launched(chromium) as browser:
        with opened(browser, out / "group_model-mJoint.html") as page:
            assert "stay significant" in page.locator(".finding").first.inner_text()
            for link in page.locator("a").all():
                assert (out / link.get_attribute("href")).is_file()
        with opened(browser, out / "group_model-mThickness.html") as page:
            text = page.locator("body").inner_text()
    for words in (
        "values fall with age",
        "vertices of this model",
        "Corrected jointly",
        "Partial r",
    ):
        assert words in text
    sidecar = json.loads(next(out.glob("group/model-mThickness/*stat-size_*.json")).read_text())
    assert sidecar["EffectSize"] == "partial r"


def test_a_summary_of_version_1_gives_a_report_without_the_outdated_joint_result(study, tmp_path):
    out = shutil.copytree(study[1], tmp_path / "out", ignore=shutil.ignore_patterns(".work"))
    path = out / "group/model-mThickness/model-mThickness_summary.json"
    new = ("Finding", "Family", "EffectSize", "PoorFit", "Notes", "Unit", "CriticalNegativeT")
    old = {key: value for key, value in json.loads(path.read_text()).items() if key not in new}
    path.write_text(json.dumps(old | {"FormatVersion": 1}))
    next(out.glob("group/model-mSpharmThickness/*_resamples.json")).write_text("{}")
    page = write_group_report(Unit(out, "model-mThickness")).path.read_text()
    assert f"{old['SignificantVertices']:,} of {old['TestedVertices']:,} vertices show" in page
    assert "Corrected jointly" not in page
