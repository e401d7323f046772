"""Folders and filter files as fMRIPrep, sMRIPrep, QSIPrep and FastSurfer write and read them."""

import json

import pytest

from datasets import write_dataset, write_subject
from morphosphere.core import InputError
from morphosphere.pipelines.analyses.cortex import gifti
from morphosphere.pipelines.analyses.discovery import make_plans
from morphosphere.pipelines.bids.filters import passes, read_filter
from morphosphere.pipelines.bids.folders import fresh_view
from morphosphere.pipelines.options.parsing import parse_options

STAMP = "freesurfer-linux-ubuntu22_x86_64-7.4.1-20230614-7eb8460\n"
PACKAGES = "==========\npython packages:\n==========\nnumpy   1.26.4  /venv\n"


@pytest.fixture
def bids(tmp_path):
    return write_dataset(tmp_path / "bids")


def reconstruct(bids, *names):
    place = bids / "derivatives/fmriprep/sourcedata/freesurfer"
    return [write_subject(place / name, "L") for name in names]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def filter_file(folder, **queries):
    (folder / "filter.json").write_text(json.dumps(queries))
    return folder / "filter.json"


def plan_for(bids, *words, **query):
    words += ("--bids-filter-file", filter_file(bids, t1w=query))
    words = bids, bids / "out", "participant", "--analyses", "cortex", *words
    return make_plans(parse_options(list(map(str, words))))[0]


def origins(plan):
    assert not any(candidate.problems for candidate in plan.scans)
    return {candidate.scan.label: candidate.origin.name for candidate in plan.scans}


@pytest.mark.parametrize(
    ("logs", "program"),
    [
        (
            {"build.log": f"2.3.3+5e2b1c4 (stable)\n{PACKAGES}", "build-stamp.txt": STAMP},
            "FastSurfer 2.3.3 with FreeSurfer 7.4.1",
        ),
        (
            {"build.log": "run_fastsurfer.sh --sd /v1.2.3\n2.2.0+9f37d02\n2.4.0-dev+0000000\n"},
            "FastSurfer 2.4.0-dev",
        ),
        ({"deep-seg.log": "Version: 2.1.1+b6e5a37\nLog file\n"}, "FastSurfer 2.1.1"),
        ({"recon-surf.log": "", "build-stamp.txt": STAMP}, "FastSurfer with FreeSurfer 7.4.1"),
        ({"build-stamp.txt": STAMP}, "FreeSurfer 7.4.1"),
        (
            {"build-stamp.txt": STAMP, "recon-all-clinical.log": ""},
            "recon-all-clinical with FreeSurfer 7.4.1",
        ),
        (
            {"build-stamp.txt": "freesurfer-linux-centos7_x86_64-dev-20230101-abc\n"},
            "FreeSurfer dev-20230101-abc",
        ),
    ],
)
def test_programs_are_told_apart_by_their_logs(bids, logs, program):
    (scripts := reconstruct(bids, "sub-01")[0] / "scripts").mkdir()
    for name, text in logs.items():
        (scripts / name).write_text(text)
    assert plan_for(bids).scans[0].program == program


@pytest.mark.parametrize(
    "query",
    [{"acquisition": "mprage"}, {"session": "1", "run": 2}, {"run": "*", "reconstruction": None}],
)
def test_fmripreps_filter_finds_the_folder_that_fmriprep_made_with_it(bids, query):
    reconstruct(bids, "sub-01")
    assert origins(plan_for(bids, **query)) == {"sub-01": "sub-01"}
    touch(bids / "sub-01/ses-1/anat", "sub-01_ses-1_acq-mprage_run-02_T1w.nii.gz")
    assert origins(plan_for(bids, **query)) == {"sub-01": "sub-01"}


def test_a_folder_that_cannot_come_from_the_chosen_images_stays_out(bids):
    reconstruct(bids, "sub-01")
    touch(bids / "sub-01/anat", "sub-01_acq-flash_T1w.nii.gz")
    with pytest.raises(InputError, match="nothing matches"):
        plan_for(bids, acquisition="mprage")
    with pytest.raises(InputError, match="nothing matches"):
        plan_for(bids, "--session-label", "1")


def test_names_that_tell_are_believed(bids):
    reconstruct(bids, "sub-01", "sub-01_run-1")
    assert origins(plan_for(bids, run=1)) == {"sub-01": "sub-01_run-1"}
    assert origins(plan_for(bids, run=None)) == {"sub-01": "sub-01"}
    with pytest.raises(InputError, match="nothing matches"):
        plan_for(bids, run=2)


# The second is the example in the docstring of sMRIPrep's stringify_sessions.
@pytest.mark.parametrize(
    ("name", "sessions"), [("1-2", ["1", "2"]), ("multi-32b3", ["a", "b", "toolong"])]
)
def test_a_reconstruction_of_several_sessions_is_the_subjects(bids, name, sessions):
    reconstruct(bids, folder := f"sub-01_ses-{name}")
    assert origins(plan_for(bids)) == {"sub-01": folder}
    with pytest.raises(InputError, match="nothing matches"):
        plan_for(bids, session=sessions[0])

    reconstruct(bids, "sub-01_ses-8-9")
    assert "2 reconstructions" in plan_for(bids).scans[0].problems[0]
    assert origins(plan_for(bids, session=sessions)) == {"sub-01": folder}
    assert origins(plan_for(bids, "--session-label", *sessions)) == {"sub-01": folder}


def test_a_renamed_folder_does_not_pass_for_combined_sessions(bids):
    reconstruct(bids, "sub-01_ses-1-old")
    (bids / "sub-01/ses-1").mkdir(parents=True)
    with pytest.raises(InputError, match="sub-01_ses-1-old: the subject has no ses-old"):
        plan_for(bids)


def test_a_session_that_only_another_folder_holds_is_named(bids):
    write_subject(bids / "derivatives/freesurfer/sub-01_ses-1", "L")
    reconstruct(bids, "sub-01_ses-1", "sub-01_ses-2")
    plan = plan_for(bids)
    assert (list(origins(plan)), list(plan.skipped)) == (["sub-01_ses-1"], ["sub-01_ses-2"])


@pytest.mark.parametrize(
    ("query", "passing"),
    [
        ({"acquisition": "MULTI", "regex_search": "true"}, ["multishell", "xmulti"]),
        ({"acquisition": ["^multi", None], "regex_search": True}, ["multishell", None]),
        ({"acquisition": "multi", "regex_search": False}, []),
        ({"acquisition": "<Query.OPTIONAL: 3>"}, ["multishell", "xmulti", "dti", None]),
        ({"acquisition": "<Query.NONE: 1>"}, [None]),
    ],
)
def test_values_are_matched_as_pybids_matches_them(tmp_path, query, passing):
    wanted = read_filter(filter_file(tmp_path, dwi=query), "dwi")
    names = ["multishell", "xmulti", "dti", None]
    assert [name for name in names if passes({"acq": name} if name else {}, wanted)] == passing


def test_a_series_that_qsiprep_joined_passes_the_filter_of_its_parts():
    joined = {"sub": "01", "space": "ACPC", "desc": "preproc"}
    assert passes(joined, {"dir": ["AP", "PA"], "run": "*"})
    assert not passes(joined, {"dir": "AP"})
    assert not passes({"sub": "01"}, {"dir": ["AP", "PA"]})


def test_only_files_that_are_no_filter_are_refused(tmp_path):
    assert read_filter(filter_file(tmp_path, bold={"task": "rest"})) == {}
    with pytest.raises(InputError, match='needs a "t1w" query'):
        read_filter(filter_file(tmp_path, run=1))
    with pytest.raises(InputError, match="no regular expression"):
        read_filter(filter_file(tmp_path, t1w={"run": "(", "regex_search": True}))


def test_gifti_files_of_other_spaces_and_atlases_never_stand_in(tmp_path):
    anat, prefix = tmp_path / "sub-01/anat", "sub-01_hemi-L_"
    names = (
        *(f"space-{space}_white.surf.gii" for space in ("T1w", "fsnative", "fsLR")),
        *(f"space-{space}_pial.surf.gii" for space in ("T1w", "fsLR")),
        *(f"space-fsLR_desc-{desc}_sphere.surf.gii" for desc in ("reg", "msmsulc")),
        "desc-preproc_sphere.surf.gii",
        "seg-yeo_thickness.shape.gii",
        "space-fsaverage_thickness.shape.gii",
        *(f"atlas-schaefer_desc-{size}_dseg.label.gii" for size in (100, 200)),
    )
    touch(anat, *(prefix + name for name in names))
    with fresh_view():
        (candidate,) = gifti.candidates(tmp_path, "01")
        gifti.add_files(candidate, [])
    (left,) = candidate.hemispheres
    assert [left.white.name, left.pial.name] == [
        f"{prefix}space-T1w_{name}.surf.gii" for name in ("white", "pial")
    ]
    assert (left.registered_sphere, left.thickness) == (None, None)
    assert list(left.atlases) == ["schaefer100", "schaefer200"]
