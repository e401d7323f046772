"""Who enters a model, and which results a model may replace."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from datasets import PIAL, morphosphere, write_dataset, write_subject
from morphosphere.core.errors import InputError
from morphosphere.io import read_map
from morphosphere.pipelines.group.gathering import gather_cohort
from morphosphere.pipelines.group.plan import plan_models
from morphosphere.pipelines.group.unprocessed import Roll
from morphosphere.pipelines.options.catalogue import DEFAULTS, OPTIONS
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.pipelines.run import claims
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.stats.people import Visit

AGES = {"a": 20, "b": 30, "c": 50, "d": 55, "e": 70}
THICKNESS = {"a": 3.0, "b": 2.9, "c": 2.4, "d": 2.45, "e": 2.1}
TABLE = "participant_id\tage\tdose\n" + "".join(f"{n}\t{a}\t{a % 7}\n" for n, a in AGES.items())
MODEL = ("group", "--formula", "age", "--contrast", "age", "--permutations", 20)


@pytest.fixture(scope="module")
def processed(tmp_path_factory):
    """Five people, whose surfaces lie outside the dataset, and the model m."""
    folder = tmp_path_factory.mktemp("cohort")
    bids = write_dataset(folder / "bids", TABLE)
    for name, thickness in THICKNESS.items():
        write_subject(bids / f"elsewhere/recon/sub-{name}_ses-1", "R", thickness, PIAL)
    source = ("--fs-subjects-dir", bids / "elsewhere/recon")
    morphosphere(bids, folder / "out", "participant", "--density", "10k", *source)
    morphosphere(bids, folder / "out", *MODEL, "--model-name", "m")
    return folder


@pytest.fixture
def study(processed, tmp_path):
    shutil.copytree(processed, tmp_path / "copy", ignore=shutil.ignore_patterns(".work"))
    return tmp_path / "copy/bids", tmp_path / "copy/out"


def planned(study, *words):
    return plan_models(parse_options(list(map(str, [*study, *MODEL, *words]))))


def add_scan(study, name, row=None, **changes):
    write_subject(study[0] / f"elsewhere/recon/sub-{name}", "R", **changes)
    if row:
        with (study[0] / "participants.tsv").open("a") as table:
            table.write(f"{row}\n")


def test_a_half_processed_cohort_runs_only_on_request_and_says_who_is_missing(study):
    add_scan(study, "f_ses-1", "f\t80\t1")
    assert "finish 1 cortex scan(s): sub-f_ses-1" in morphosphere(*study, *MODEL, status=2)
    said = morphosphere(*study, *MODEL, "--allow-incomplete", "--model-name", "part")
    assert "sub-f_ses-1 has not been through the participant level" in said
    assert "Incomplete: 1 scan(s)" in said
    assert list(Unit(study[1], "model-part").status()["Missing"]) == ["sub-f_ses-1"]
    assert "This model is incomplete" in (study[1] / "group_model-part.html").read_text()
    effect = read_map(next(study[1].glob("group/model-part/*_stat-effect_*.gii")))
    slope = np.polyfit(list(AGES.values()), list(THICKNESS.values()), 1)[0]
    np.testing.assert_allclose(effect[effect != 0], slope, rtol=1e-4)


def test_the_participant_level_renews_the_tables_or_says_that_they_are_stale(study):
    table, quick = study[1] / "tables/global.tsv", ("--density", "10k")
    words = (*study, "participant", *quick, "--fs-subjects-dir", study[0] / "elsewhere/recon")
    add_scan(study, "f_ses-1", "f\t80\t1")
    assert "tables/ is now out of date" in morphosphere(*words, "--participant-label", "f")
    shutil.rmtree(study[0] / "elsewhere/recon/sub-a_ses-1")
    morphosphere(*words)
    assert [line[4] for line in table.read_text().splitlines()[1:]] == list("bcdef")


def test_people_who_would_not_enter_anyway_are_not_waited_for(study, tmp_path):
    with (study[0] / "participants.tsv").open("a") as table:
        table.write("unscanned\t33\t1\n")
    add_scan(study, "ageless_ses-1", "ageless\tn/a\t1")
    add_scan(study, "broken_ses-1", "broken\t44\t1", without=["rh.white"])
    Unit(study[1], "sub-e_ses-1").update_status(Status="failed", Error="it broke.")
    facts = planned(study)[0].job.facts
    assert not facts["Missing"]
    assert set(facts["LeftOut"]) == {
        "sub-unscanned",
        "sub-ageless_ses-1",
        "sub-broken_ses-1",
        "sub-e_ses-1",
    }
    add_scan(study, "a_ses-2")
    with pytest.raises(InputError, match="sub-a_ses-2"):
        planned(study)
    (listed := tmp_path / "exclude.txt").write_text("sub-a_ses-2")
    for words in (["--exclude", listed], ["--session-label", 1], ["--participant-label", *"bcd"]):
        assert not planned(study, *words)[0].job.facts["Missing"]


def test_a_session_that_nobody_has_processed_is_waited_for_only_by_a_model_of_time(study):
    for name in AGES:
        add_scan(study, f"{name}_ses-2")
    assert "ses-2: its 5 scans were never processed" in planned(study)[0].description
    with pytest.raises(InputError, match="finish 5 cortex"):
        planned(study, "--change", "difference")


def test_scans_that_are_running_or_queued_are_waited_for_with_their_inputs_out_of_reach(study):
    shutil.rmtree(study[0] / "elsewhere")
    assert not planned(study)[0].job.facts["Missing"]
    Unit(study[1], "sub-a_ses-1").update_status(Status="unfinished")
    Unit(study[1], "sub-b_ses-1").update_status(Status="failed")
    claims.claim(study[1], "sub-c_ses-2", "job")
    with claims.running(study[1], ["sub-b_ses-1"]), pytest.raises(InputError) as refusal:
        planned(study)
    assert "3 cortex scan(s): sub-a_ses-1, sub-b_ses-1, sub-c_ses-2." in str(refusal.value)


OTHER_QUESTIONS = [
    ["--formula", "age + dose"],
    ["--measure", "area"],
    ["--regions", "aparc"],
    ["--correction", "tfce"],
    ["--variance", "equal"],
    ["--participant-label", *"abcd"],
]


@pytest.mark.parametrize("is_old", [False, True])
def test_a_name_keeps_its_question(study, is_old):
    if is_old:
        unit = Unit(study[1], "model-m")
        unit.write_status(**{k: v for k, v in unit.status().items() if k != "Question"})
    for words in OTHER_QUESTIONS:
        with pytest.raises(InputError, match=f"another question: {words[0][2:]} was"):
            planned(study, "--model-name", "m", *words)
        assert planned(study, "--model-name", "m", "--overwrite", *words)
    assert planned(study, "--model-name", "m", "--formula", " age", "--seed", 3)


def test_automatic_names_differ_and_cannot_be_taken_over(study):
    labels = {planned(study, *words)[0].job.unit.label for words in [[], *OTHER_QUESTIONS]}
    assert len(labels) == 1 + len(OTHER_QUESTIONS)
    label = planned(study, "--measure", "area")[0].job.unit.label
    for folder in ("group", "prov"):
        (study[1] / folder / "model-m").rename(study[1] / folder / label)
    (study[1] / f"prov/{label}/model-m_status.json").rename(Unit(study[1], label).status_file)
    with pytest.raises(InputError, match="measure was 'thickness', and is now 'area'"):
        planned(study, "--measure", "area")


def test_each_measure_gets_a_model(study):
    plans = planned(study, "--model-name", "two", "--measure", "thickness", "mean-curvature")
    assert [plan.job.unit.label for plan in plans] == [
        "model-twoThickness",
        "model-twoMeanCurvature",
    ]
    with pytest.raises(InputError, match="no measure volume"):
        planned(study, "--measure", "thickness", "volume")


def shapes(swapped=(), cut=(), names=("Caudate", "Putamen")):
    """As much of a subcortical status as judges it."""
    status = {"Status": "complete", "Maps": {}, "Results": {}}
    for name in names:
        for side, x in {"left": -20, "right": 20}.items():
            part = side + name
            status["Maps"][part] = {"shape": {"Processing": {"Labels": part}}}
            status["Results"][f"{part}_mesh"] = {"touches_border": part in cut}
            status["Results"][f"{part}_fit"] = {"centre_x_mm": -x if name in swapped else x}
    return status


def gathered(analysis, measure, statuses, *words):
    roll = Roll({Visit(str(k)): status for k, status in enumerate(statuses)}, {}, {}, {})
    return gather_cohort(parse_options(["b", "o", "group", *words]), analysis, measure, roll, [])


def test_wrong_structures_leave_a_scan_out_of_the_models_that_use_them():
    wrong = [shapes(["Caudate", "Putamen"]), shapes(["Putamen"]), shapes(cut=["leftPutamen"])]
    statuses = [*wrong, *[shapes()] * 4]
    cohort = gathered("subcortex", "volume", statuses)
    codes = {"sub-0": ["swapped-sides"], "sub-1": ["swapped-sides"], "sub-2": ["cut-off"]}
    assert cohort.faults == codes
    assert set(cohort.left_out) == set(codes)
    caudate = gathered("subcortex", "volume", statuses, "--structures", "caudate")
    assert set(caudate.left_out) == {"sub-0"}
    kept = gathered("subcortex", "volume", statuses, "--keep-faulty")
    assert (len(kept.scans), kept.faults, len(kept.notes)) == (7, codes, 3)


def test_a_structure_that_is_cut_off_in_most_scans_goes_in_place_of_them():
    cohort = gathered("subcortex", "volume", [*[shapes(cut=["leftPutamen"])] * 3, shapes()])
    assert (len(cohort.scans), cohort.rare_parts) == (4, ["leftPutamen"])


def test_a_failed_parcellation_matters_to_its_regions_and_a_failed_registration_to_all():
    maps = {"Status": "complete", "Maps": {"L": {"thickness": {}}}}
    steps = ("L_parcellate", "L_sphere_register", "L_white")
    statuses = [maps | {"Results": {step: {"failed": True}}} for step in steps]
    assert set(gathered("cortex", "thickness", statuses).left_out) == {"sub-1"}
    by_model = gathered("cortex", "thickness", statuses, "--regions", "unet")
    assert by_model.faults == {"sub-0": ["parcellation"], "sub-1": ["registration"]}


def test_a_wrong_gradient_table_is_known_from_new_and_from_stored_results():
    entry = {"Step": "fit", "Entities": {}, "Processing": {}}
    stored = "Fibres are more continuous with (-x, y, z), so the gradient table is probably wrong."
    results = [
        {"better_axes": "-x, y, z", "warnings": "Reworded."},
        {"warnings": stored},
        {"better_axes": None, "warnings": "Volume 3 is a dark b = 0."},
    ]
    statuses = [
        {"Status": "complete", "Maps": {"dwi": {"odf": entry}}, "Results": {"fit": result}}
        for result in results
    ]
    assert set(gathered("odf", "odf", statuses).left_out) == {"sub-0", "sub-1"}


def test_every_path_in_a_toml_file_starts_from_that_file(tmp_path):
    config = tmp_path / "a=b/study.toml"
    names = {name for name in DEFAULTS if OPTIONS[name].kind is Path} - {"config"}
    assert names >= {"fs_subjects_dir", "exclude", "response", "template", "work_dir"}
    config.parent.mkdir()
    values = dict.fromkeys(names, "d/x") | {"derivatives": ["smriprep=d/x", "d/x", "a=/b", "d/y=z"]}
    config.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in values.items()))
    options, there = parse_options(["b", "o", "group", f"--config={config}"]), config.parent / "d/x"
    assert list(map(str, options.derivatives)) == [*[str(there)] * 2, "/b", f"{there.parent}/y=z"]
    for name in names - {"derivatives"}:
        assert getattr(options, name) in (there, [there]), name
