import json
import shutil

import numpy as np
import pytest
import statsmodels.formula.api as smf
from nibabel.freesurfer import io as freesurfer
from pandas import read_csv

from datasets import PIAL, activities, morphosphere, write_dataset, write_subject
from morphosphere.io import fsaverage_sphere, read_map, read_table
from morphosphere.pipelines.simulation import planted_effect, simulate_cohort

MODEL = ("group", "--formula", "group + age + sex", "--contrast", "group")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The cortical part of the demo, without the pial surfaces, which thickness does not need."""
    folder = tmp_path_factory.mktemp("demo")
    simulate_cohort(folder / "bids")
    for pial in list(folder.rglob(*PIAL)):
        pial.unlink()
    folders = (folder / "bids", folder / "morphosphere")
    printed = morphosphere(*folders, "participant", "--density", "10k")
    printed += morphosphere(*folders, *MODEL, "--model-name", "demo")
    assert f"Report: {folder}/morphosphere/group_model-demo.html" in printed
    assert "Check" not in printed
    return folder


@pytest.fixture
def study(demo, tmp_path):
    shutil.copytree(demo, tmp_path / "copy", ignore=shutil.ignore_patterns(".work"))
    return tmp_path / "copy/bids", tmp_path / "copy/morphosphere"


def statistic(out, name, model="demo"):
    """The left map, then the right."""
    paths = sorted(out.glob(f"group/model-{model}/*_stat-{name}_*.gii"))
    return np.concatenate([read_map(path) for path in paths])


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_demo_finds_the_thinning_where_it_was_planted(demo):
    out = demo / "morphosphere"
    planted = np.r_[planted_effect(fsaverage_sphere().vertices), np.zeros(10242)]
    significant = statistic(out, "p") <= 0.05
    assert significant[planted > 0.9].mean() > 0.8
    assert not significant[planted == 0].any()
    assert (statistic(out, "t")[significant] < 0).all()
    assert "Simulated" in json.loads((demo / "bids/dataset_description.json").read_text())["Name"]


def test_t_equals_statsmodels_on_the_published_maps(demo):
    people = read_csv(demo / "bids/participants.tsv", sep="\t")
    pattern = "{}/anat/*hemi-R*desc-smoothed_thickness.shape.gii"
    maps = np.array(
        [
            read_map(next((demo / "morphosphere").glob(pattern.format(p))))
            for p in people.participant_id
        ]
    )
    t = statistic(demo / "morphosphere", "t")[10242:]
    cortex = np.isfinite(maps).all(axis=0)
    # A vertex that a few people lack is tested in the others; the medial wall is not.
    assert not t[np.isfinite(maps).mean(axis=0) <= 0.5].any()
    for vertex in np.flatnonzero(cortex)[::1000]:
        fit = smf.ols("y ~ group + age + sex", people.assign(y=maps[:, vertex])).fit()
        # The default takes the larger of the pooled and the robust standard error.
        name = "group[T.patient]"
        error = max(fit.bse[name], fit.HC2_se[name])
        assert t[vertex] == pytest.approx(fit.params[name] / error, rel=1e-5)


def test_group_results_trace_back_to_each_subjects_map(demo):
    used = activities(demo / "morphosphere", "modeldemo")["glm"]["Used"]
    entities = json.loads((demo / "morphosphere/prov/sub-07/prov-sub07_io.json").read_text())
    assert len({entity["Id"] for entity in entities["Files"]} & set(used)) == 2
    assert "bids:raw:participants.tsv" in used


def test_row_order_and_spelling_of_the_table_change_nothing(study):
    bids, out = study
    header, *rows = (bids / "participants.tsv").read_text().splitlines()
    rows = [
        row.replace("sub-", "").replace("\tM", "\tmale" if k > 8 else "\tm")
        for k, row in enumerate(rows)
    ]
    text = "\r\n".join(["Cohort", header, *rows[::-1], "", rows[0]]).replace("\t", " ; ")
    (bids / "participants.tsv").write_text(text, "utf-8-sig")
    morphosphere(bids, out, *MODEL, "--model-name", "again")
    for name in "tp":
        np.testing.assert_array_equal(statistic(out, name, "again"), statistic(out, name))


def test_a_reference_level_flips_the_sign_in_a_model_of_its_own(study):
    bids, out = study
    printed = morphosphere(bids, out, *MODEL, "--reference", "group=patient", "--permutations", 10)
    assert "group control is higher than patient" in printed
    np.testing.assert_allclose(statistic(out, "t", "thickness*"), -statistic(out, "t"), atol=1e-4)


def test_people_who_cannot_enter_are_listed(study):
    bids, out = study
    table = bids / "participants.tsv"
    edit(table, "sub-01\tcontrol", "1\tcontrol")
    edit(table, "sub-02\tpatient", "sub-02\tn/a")
    (bids / "derivatives/freesurfer/sub-03/surf/lh.white").write_bytes(b"")
    morphosphere(bids, out, "participant", "--participant-label", "03", status=1)
    printed = morphosphere(bids, out, *MODEL, "--permutations", 10, "--model-name", "few")
    for text in (printed, (out / "people_model-few.html").read_text()):
        assert "sub-01 is not in participants.tsv; is it the one listed as 1?" in text
        assert "sub-02 has no value for group" in text
        assert "sub-03 failed at the participant level" in text
    assert "for 9 people" in printed


def test_differently_processed_or_altered_maps_are_refused(study):
    bids, out = study
    again = (bids, out, "participant", "--density", "10k", "--participant-label", "04")
    morphosphere(*again, "--remap")
    printed = morphosphere(bids, out, *MODEL, status=2)
    assert "morphosphere for sub-04; FreeSurfer for sub-01" in printed
    assert "--remap" in printed
    others = ["--participant-label", *(f"{k:02}" for k in range(5, 13))]
    first, second = (
        next(out.glob(f"sub-0{k}/anat/*L*desc-smoothed_thickness.shape.gii")) for k in "56"
    )
    shutil.copy(first, second)
    assert "maps of sub-06 are missing or were altered" in morphosphere(
        bids, out, *MODEL, *others, status=2
    )


def test_sessions_of_one_person_count_once(tmp_path):
    bids = write_dataset(tmp_path / "bids", "participant_id\tage\na\t20\nb\t30\nc\t50\n")
    for name, thickness in {"a_ses-1": 3.0, "a_ses-2": 2.8, "b_ses-1": 2.5, "c_ses-1": 2.2}.items():
        write_subject(bids / f"derivatives/freesurfer/sub-{name}", "R", thickness, PIAL)
    out, model = (
        tmp_path / "out",
        ("group", "--formula", "age", "--contrast", "age", "--permutations", 10),
    )
    morphosphere(bids, out, "participant", "--density", "10k")
    assert "4 scans count as 3 people" in morphosphere(bids, out, *model, "--model-name", "all")
    morphosphere(bids, out, *model, "--session-label", 1, "--model-name", "first")
    for name, first in {"all": 2.9, "first": 3.0}.items():
        effect = statistic(out, "effect", name)
        slope = np.polyfit([20, 30, 50], [first, 2.5, 2.2], 1)[0]
        np.testing.assert_allclose(effect[effect != 0], slope, rtol=1e-4)
    assert read_table(out / "group/model-all/model-all_design.tsv", "person")["scans"] == [
        "2",
        "1",
        "1",
    ]


def test_the_group_never_uses_maps_that_no_longer_stand_for_the_inputs(study):
    bids, out = study
    subjects, quick = bids / "derivatives/freesurfer", (*MODEL, "--permutations", 10)
    assert "acts at the participant level" in morphosphere(
        bids, out, *quick, "--fwhm", 25, status=2
    )
    shutil.copy(subjects / "sub-01/surf/lh.thickness", subjects / "sub-05/surf/lh.thickness")
    assert "sub-05/surf/lh.thickness" in morphosphere(bids, out, *quick, status=2)
    (subjects / "sub-05").rename(subjects / "sub-05_ses-1")
    shutil.rmtree(subjects / "sub-06")
    assert "sub-05, sub-06: no longer" in morphosphere(bids, out, "participant", "--density", "10k")
    printed = morphosphere(bids, out, *quick, "--fwhm", 10)
    assert "for 11 people" in printed
    assert "sub-06 was withdrawn" in printed
    assert "averaged" not in printed


def test_surfaces_from_different_programs_are_pooled_only_on_request(study):
    bids, out = study
    (bids / "derivatives/fastsurfer").mkdir()
    (bids / "derivatives/freesurfer/sub-02").rename(bids / "derivatives/fastsurfer/sub-02")
    morphosphere(bids, out, "participant", "--density", "10k")
    assert "fastsurfer for sub-02" in morphosphere(bids, out, *MODEL, status=2)
    morphosphere(bids, out, *MODEL, "--allow-mixed-reconstructions", "--model-name", "pooled")
    np.testing.assert_array_equal(statistic(out, "t", "pooled"), statistic(out, "t"))


def test_swapped_hemispheres_and_a_hole_in_one_scan_are_named(study):
    bids, out = study
    surf = bids / "derivatives/freesurfer/sub-02/surf"
    contents = {path.name: path.read_bytes() for path in surf.iterdir()}
    for name, content in contents.items():
        (surf / (("r" if name[0] == "l" else "l") + name[1:])).write_bytes(content)
    holed = bids / "derivatives/freesurfer/sub-01/surf/lh.thickness"
    freesurfer.write_morph_data(
        holed, read_map(holed) * (planted_effect(fsaverage_sphere().vertices) == 0)
    )
    morphosphere(bids, out, "participant", "--density", "10k")
    printed = morphosphere(bids, out, *MODEL, "--permutations", 10)
    assert "Left out: sub-02 has sulci unrelated to the template's" in printed
    assert "are missing in 01 (" in printed
