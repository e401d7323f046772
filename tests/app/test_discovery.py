import errno
import json
import os
from collections import Counter

import pytest

from datasets import SPHERE, write_dataset, write_subject
from morphosphere.core import InputError
from morphosphere.io import write_sphere, write_surface
from morphosphere.pipelines.analyses.discovery import make_plans
from morphosphere.pipelines.options.parsing import parse_options
from scans import crossings, write_scan


def plan_for(bids, *words):
    options = parse_options([str(bids), str(bids / "out"), "participant", *map(str, words)])
    return make_plans(options)[0]


def origins(plan):
    return {candidate.scan.label: candidate.origin.name for candidate in plan.scans}


@pytest.fixture
def bids(tmp_path):
    return write_dataset(tmp_path / "bids")


@pytest.fixture
def subjects(bids):
    return bids / "derivatives/freesurfer"


@pytest.mark.parametrize(
    "place",
    [
        "derivatives/freesurfer-7.4.1/sub-01",
        "derivatives/fastsurfer/01",
        "sourcedata/freesurfer/sub-01",
        "derivatives/fmriprep/sourcedata/freesurfer/sub-01",
    ],
)
def test_freesurfer_folders_are_found(place, bids):
    write_subject(bids / place)
    (scan,) = plan_for(bids).scans
    assert (scan.origin, scan.problems, scan.notes) == (bids / place, [], [])


@pytest.mark.parametrize(
    "place", ["sub-01_ses-a", "sub-01/ses-a", "sub-01/ses-a/anat", "ses-a/sub-01"]
)
def test_sessions_are_found(place, bids, subjects):
    write_subject(subjects / place, "L")
    assert list(origins(plan_for(bids))) == ["sub-01_ses-a"]


def test_longitudinal_stream_is_preferred_and_never_mixed(bids, subjects):
    visits = ["sub-01_ses-1.long.sub-01", "sub-01_ses-2.long.sub-01"]
    for name in ["sub-01", "sub-01_ses-1", "sub-01_ses-2", "sub-01_ses-3", *visits]:
        write_subject(subjects / name, "L")
    plan = plan_for(bids)
    assert origins(plan) == {"sub-01_ses-1": visits[0], "sub-01_ses-2": visits[1]}
    assert "streams are never mixed" in plan.skipped["sub-01_ses-3"]
    assert list(origins(plan_for(bids, "--fs-stream", "cross-sectional")).values()) == [
        f"sub-01_ses-{k}" for k in "123"
    ]
    assert list(origins(plan_for(bids, "--session-label", "ses-2"))) == ["sub-01_ses-2"]


def test_a_base_is_never_a_visit(bids, subjects):
    (write_subject(subjects / "sub-01", "L") / "base-tps").write_text("sub-01_ses-1\n")
    with pytest.raises(InputError, match="nothing to process"):
        plan_for(bids)
    (subjects / "sub-01/base-tps").rename(subjects / "sub-01/base-tps.fastsurfer")
    write_subject(subjects / "sub-01_ses-1", "L")
    (subjects / "sub-01_ses-1.long.sub-01").symlink_to("sub-01_ses-1")
    assert [(c.scan.label, c.stream, c.problems) for c in plan_for(bids).scans] == [
        ("sub-01_ses-1", "longitudinal", [])
    ]


@pytest.mark.parametrize("broken", ["dangling link", "text stub"])
@pytest.mark.parametrize(
    ("target", "present", "used"),
    [
        ("lh.pial.T1", [], None),
        ("gone", ["lh.pial.T1"], "lh.pial.T1"),
        ("gone", ["lh.pial.T1", "lh.pial.FLAIR"], "lh.pial.FLAIR"),
        ("lh.pial.T2", ["lh.pial.T1"], None),
        ("gone", ["lh.pial.T1", "lh.woT2.pial"], None),
    ],
)
def test_a_broken_pial_is_named_and_t1_stands_in_only_without_refinement(
    broken, target, present, used, bids, subjects
):
    pial = write_subject(subjects / "sub-01", "L") / "surf/lh.pial"
    for name in present:
        pial.with_name(name).write_bytes(pial.read_bytes())
    pial.unlink()
    pial.symlink_to(target) if broken == "dangling link" else pial.write_text(target)
    (scan,) = plan_for(bids).scans
    assert broken in " ".join(scan.notes if used else scan.problems)
    assert bool(scan.problems) == (used is None)
    assert used is None or scan.hemispheres[0].pial.name == used


def test_annexed_content_that_is_absent_is_named(bids, subjects):
    surf = write_subject(subjects / "sub-01", "L", without=["lh.thickness"]) / "surf"
    (surf / "lh.thickness").symlink_to("../../.git/annex/objects/aa/bb/MD5E-s1--0")
    (problem,) = plan_for(bids).scans[0].problems
    assert "lh.thickness is a git-annex link without its content" in problem


def test_the_unregistered_sphere_never_stands_in(bids, subjects):
    surf = write_subject(subjects / "sub-01", "L") / "surf"
    (surf / "lh.sphere.reg").rename(surf / "lh.sphere")
    (scan,) = plan_for(bids).scans
    assert scan.hemispheres[0].registered_sphere is None
    assert "mapped and registered here" in scan.notes[0]


@pytest.mark.parametrize(
    ("sphere", "is_registered"),
    [
        ("space-fsaverage_desc-reg_sphere", True),
        ("desc-reg_sphere", True),
        ("space-fsLR_desc-reg_sphere", False),
        ("space-fsLR_desc-msmsulc_sphere", False),
        ("sphere", False),
    ],
)
def test_only_spheres_registered_to_fsaverage_are_taken_from_gifti(sphere, is_registered, bids):
    anat = bids / "derivatives/smriprep/sub-01/ses-1/anat"
    anat.mkdir(parents=True)
    white = write_surface(anat / "sub-01_ses-1_acq-x_hemi-L_white.surf.gii", SPHERE)
    write_surface(anat / "sub-01_ses-1_acq-x_hemi-L_space-fsLR_den-32k_white.surf.gii", SPHERE)
    path = write_sphere(anat / f"sub-01_ses-1_acq-x_hemi-L_{sphere}.surf.gii", SPHERE)
    (scan,) = plan_for(bids).scans
    assert (scan.scan.label, scan.hemispheres[0].white) == ("sub-01_ses-1", white)
    assert scan.hemispheres[0].registered_sphere == (path if is_registered else None)


def test_two_runs_of_one_scan_need_a_filter(bids, subjects, tmp_path):
    for run in ("01", "02"):
        write_subject(subjects / f"sub-01_run-{run}", "L")
    assert "--bids-filter-file" in plan_for(bids).scans[0].problems[0]
    (tmp_path / "filter.json").write_text(
        json.dumps({"t1w": {"suffix": "T1w", "run": 2}, "bold": {}})
    )
    assert origins(plan_for(bids, "--bids-filter-file", tmp_path / "filter.json")) == {
        "sub-01": "sub-01_run-02"
    }


def test_a_shared_subjects_folder_brings_in_only_the_datasets_people(bids, tmp_path):
    for name in ("sub-01", "sub-other", "fsaverage"):
        write_subject(tmp_path / "lab" / name, "L")
    plan = plan_for(bids, "--fs-subjects-dir", tmp_path / "lab")
    assert (list(origins(plan)), list(plan.skipped)) == (["sub-01"], ["sub-other"])
    with pytest.raises(InputError, match="There is a sub-01"):
        plan_for(bids, "--fs-subjects-dir", tmp_path / "lab", "--participant-label", "1")


def test_config_file_holds_options_and_the_command_line_wins(tmp_path):
    config = tmp_path / "study.toml"
    config.write_text(
        'fwhm = 5\nremap = true\nfs_subjects_dir = "fs"\nparticipant-label = ["01"]\ndegree = 9'
    )
    options = parse_options(["a", "b", "participant", "--config", str(config), "--fwhm", "8"])
    assert (options.fwhm, options.remap, options.degree) == (8, True, 9)
    assert (options.fs_subjects_dir, options.participant_label) == (tmp_path / "fs", ["01"])
    config.write_text("fwmh = 5")
    with pytest.raises(InputError, match=r"study\.toml.*fwmh"):
        parse_options(["a", "b", "participant", "--config", str(config)])


def test_a_repeated_flag_adds_to_the_earlier_one():
    words = ["--reference", "group=control", "--reference", "sex=M"]
    assert parse_options(["a", "b", "group", *words]).reference == ["group=control", "sex=M"]


def test_folders_and_people_that_cannot_be_taken_are_listed(bids, subjects):
    (bids / "participants.tsv").write_text("participant_id\n01\n002_S_0295\n")
    for name in ("sub-01_ses-1", "sub-01_old", "sub-002_S_0295"):
        write_subject(subjects / name, "L")
    for session in "12":
        (bids / f"sub-01/ses-{session}/anat").mkdir(parents=True)
    plan = plan_for(bids)
    assert origins(plan) == {"sub-01_ses-1": "sub-01_ses-1"}
    assert set(plan.skipped) == {"sub-01_old", "sub-002_S_0295"}
    assert {"sub-002_S_0295", "sub-01_ses-2"} <= set(plan.absent)


def test_fmripreps_desc_preproc_surfaces_are_found_but_not_its_plain_sphere(bids):
    (anat := bids / "derivatives/fmriprep/sub-01/anat").mkdir(parents=True)
    white = write_surface(anat / "sub-01_hemi-L_desc-preproc_white.surf.gii", SPHERE)
    write_sphere(anat / "sub-01_hemi-L_desc-preproc_sphere.surf.gii", SPHERE)
    (found,) = plan_for(bids).scans[0].hemispheres
    assert (found.white, found.registered_sphere) == (white, None)


def test_the_program_behind_the_surfaces_is_recognised(bids, subjects):
    (scripts := write_subject(subjects / "sub-01", "L") / "scripts").mkdir()
    (scripts / "build-stamp.txt").write_text(
        "freesurfer-linux-centos7_x86_64-7.4.1-20230613-7eb8460"
    )
    assert plan_for(bids).scans[0].program == "FreeSurfer 7.4.1"
    (scripts / "recon-surf.log").touch()
    assert plan_for(bids).scans[0].program.startswith("FastSurfer")


@pytest.fixture
def listings(monkeypatch):
    """How often each folder has been listed."""
    counts = Counter()
    for name in ("listdir", "scandir"):
        original = getattr(os, name)
        monkeypatch.setattr(
            os, name, lambda path, call=original: counts.update([str(path)]) or call(path)
        )
    return counts


def test_a_plan_lists_shared_folders_once_and_a_task_no_one_elses(bids, subjects, listings, rng):
    signal, b, vectors, _ = crossings(rng)
    for subject in ("sub-01", "sub-02", "sub-03"):
        write_subject(subjects / subject, "L")
        stem = bids / f"derivatives/prep/{subject}/dwi/{subject}_desc-preproc_dwi"
        files = write_scan(stem, signal, b, vectors)
        for table in ("bval", "bvec"):
            files[table].rename(bids / f"derivatives/prep/dwi.{table}")
        write_scan(bids / f"{subject}/dwi/{subject}_dwi", signal, b, vectors)
    words = [str(bids), str(bids / "out"), "participant"]
    listings.clear()
    everyone = make_plans(parse_options(words))
    assert [len(plan.scans) for plan in everyone] == [3, 0, 3]
    assert max(listings.values()) == 1
    listings.clear()
    task = make_plans(parse_options([*words, "--participant-label", "02"]))
    assert [plan.scans for plan in task] == [plan.scans[1:2] for plan in everyone]
    assert not [folder for folder in listings if "sub-01" in folder or "sub-03" in folder]

    for path in bids.glob("derivatives/prep/sub-02/dwi/*"):
        path.unlink()
    assert not make_plans(parse_options([*words, "--participant-label", "02"]))[2].scans


@pytest.mark.parametrize(
    "place", ["sub-01/dwi/sub-01", "derivatives/p/sub-01/dwi/sub-01_desc-preproc"]
)
def test_an_unfetched_diffusion_scan_fails_unless_it_is_raw(place, bids, subjects):
    write_subject(subjects / "sub-01", "L")
    (scan := bids / f"{place}_dwi.nii.gz").parent.mkdir(parents=True)
    scan.symlink_to("../../.git/annex/objects/aa/bb/MD5E-s1--0")
    plan = make_plans(parse_options([str(bids), str(bids / "out"), "participant"]))[2]
    (said,) = plan.scans[0].problems if "preproc" in place else plan.unusable.values()
    assert "git-annex link without its content" in said


def test_the_twins_that_macos_leaves_are_no_inputs(bids):
    (anat := bids / "derivatives/smriprep/sub-01/anat").mkdir(parents=True)
    white = write_surface(anat / "sub-01_hemi-L_white.surf.gii", SPHERE)
    (anat / f"._{white.name}").write_bytes(bytes(4096))
    (scan,) = plan_for(bids).scans
    assert (scan.hemispheres[0].white, scan.problems) == (white, [])


def test_a_folder_that_fails_to_list_is_not_taken_for_an_empty_one(bids, subjects, monkeypatch):
    for session in "ab":
        write_subject(subjects / f"sub-01_ses-{session}")

    def listing(folder, real=os.listdir):
        if str(folder).endswith("ses-b"):
            raise OSError(errno.ESTALE, "Stale file handle", folder)
        return real(folder)

    monkeypatch.setattr(os, "listdir", listing)
    with pytest.raises(OSError, match="ses-b"):
        plan_for(bids)


def test_a_stray_file_named_as_a_subject_does_not_hide_them(bids, subjects):
    for subject in ("01", "02"):
        write_subject(subjects / f"sub-{subject}")
    (subjects / "02.log").write_text("recon-all finished")
    assert list(origins(plan_for(bids))) == ["sub-01", "sub-02"]
