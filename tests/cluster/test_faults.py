"""After a fault nothing under a final name is wrong, and one rerun gives the undisturbed study."""

import gzip
import os
import random
import resource
import shutil
import sys
from contextlib import ExitStack

import pytest

from datasets import morphosphere
from disturbances import (
    SETTINGS,
    Study,
    assert_as_undisturbed,
    assert_nothing_corrupt,
    derivatives,
    inputs,
    started,
    states,
    tripped,
    wait_until,
    write_study,
)
from morphosphere.io.stamps import file_stamp
from morphosphere.pipelines.store.locks import locked

STEPS = ".work/sub-01/subcortex"
SURFACE = f"{STEPS}/leftHippocampus_mesh/surface.surf.gii"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    study = Study(write_study(folder / "bids"), folder / "out", {})
    before = inputs(study.bids)
    morphosphere(*study.participant)
    morphosphere(*study.group)
    yield study._replace(expected=derivatives(study.out))
    assert inputs(study.bids) == before


@pytest.fixture
def study(undisturbed, tmp_path):
    return undisturbed._replace(out=shutil.copytree(undisturbed.out, tmp_path / "out"))


@pytest.mark.long
def test_kills_at_random_moments_of_both_levels(study):
    """benchmarks/faults.py does this 50 times."""
    moments = random.Random(10)
    study.forget("sub-01", "sub-02", "model-age")
    for place, most in ((r"\.work/sub-01", 15), (r"sub-0./anat", 4), (r"sub-0.\.html", 1)):
        count = moments.randint(1, most)
        assert tripped(*study.participant, action="all:SIGKILL", at=place, count=count)[0] == -9
        assert_nothing_corrupt(study.out, study.expected)
    assert list(study.out.glob(".partial-*"))
    assert "killed" in states(study.out).values()
    morphosphere(*study.participant)
    tripped(*study.group, action="all:SIGKILL", at="group/model-age/", count=moments.randint(3, 9))
    assert states(study.out)["model-age"] == "killed"
    study.is_mended_by(*study.group)
    assert set(states(study.out).values()) == {"done"}
    morphosphere("verify", study.out)


def test_a_kill_while_a_complete_scan_is_stowed_leaves_no_draft(study):
    study.forget("sub-01", work=False)
    assert tripped(*study.participant, action="all:SIGKILL", at="finished-steps.zip")[0] == -9
    assert list(study.out.glob(f"{STEPS}/.partial-*"))
    study.is_mended_by(*study.participant)


def test_workers_do_not_outlive_a_killed_parent(study):
    study.forget("sub-01")
    task = *study.participant, "--participant-label", "01"
    assert tripped(*task, action="parent:SIGKILL", at=r"sub-01\.html")[0] == -9
    study.is_mended_by(*task)
    assert (study.out / "sub-01.html").exists()


def test_a_killed_worker_fails_alone_and_other_settings_leave_nothing_behind(study):
    """It dies while publishing a structure that the rerun does not make."""
    study.forget("sub-01", "sub-02")
    other = (
        *study.participant[:3],
        "--structures",
        "bean=17",
        *SETTINGS[-2:],
        "--participant-label",
        "01",
        "02",
    )
    status, printed = tripped(*other, action="self:SIGKILL", at="sub-01/anat/.*label-bean", count=3)
    assert (status, "1 processed, 0 up to date, 1 failed" in printed) == (1, True)
    found = states(study.out)
    assert (found["sub-01"] in ("killed", "out of memory"), found["sub-02"]) == (True, "done")
    assert list(study.out.glob("sub-01/anat/*label-bean*"))
    morphosphere(*study.participant)
    assert_as_undisturbed(study.out, study.expected)


@pytest.mark.parametrize(("action", "status"), [("all:SIGINT", 130), ("parent:SIGTERM", 143)])
def test_a_signal_stops_the_participant_level(study, action, status):
    study.forget("sub-01", "sub-02", work=False)
    ended = tripped(*study.participant, "--nprocs", 1, action=action, at="sub-01/anat", count=2)
    assert (ended[0], "Run the same command to go on" in ended[1]) == (status, True)
    assert [states(study.out)[who] for who in ("sub-01", "sub-02")] == ["interrupted"] * 2
    study.is_mended_by(*study.participant)


def test_a_signal_is_not_lost_in_a_library_that_is_loading(study):
    study.forget("sub-01", work=False)
    swallowing = (
        "import contextlib, signal, sys; from morphosphere.pipelines.cli import main\n"
        "def hook(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'nipype':\n"
        "        with contextlib.suppress(BaseException): signal.raise_signal(signal.SIGTERM)\n"
        "sys.addaudithook(hook); sys.exit(main())"
    )
    with started(*study.participant, command=[sys.executable, "-c", swallowing]) as run:
        printed = run.communicate()[0]
    assert (run.returncode, states(study.out)["sub-01"]) == (143, "interrupted"), printed


def test_ctrl_c_inside_a_step_of_the_group_level(study):
    """Nipype takes any exception there for the step's failure."""
    study.forget("model-age")
    assert tripped(*study.group, action="all:SIGINT", at="/provenance.json")[0] == 130
    assert not list(study.out.rglob(".partial-*"))
    assert states(study.out)["model-age"] == "interrupted"
    assert_nothing_corrupt(study.out, study.expected)


@pytest.mark.parametrize("room", [10, 20_000])
def test_a_full_disk_ends_the_run_with_one_line(study, room):
    """Writes fail part of the way, as on a full disk. benchmarks/faults.py fills a real one."""
    study.forget("sub-01", "sub-02", work=False)
    (study.out / SURFACE).unlink()
    with started(
        *study.participant,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    ) as run:
        printed = run.communicate()[0]
    assert (run.returncode, "Traceback" in printed) == (1, False), printed
    assert printed.splitlines()[-1].startswith("morphosphere: error: the disk is full")
    if room > 10:
        assert states(study.out)["sub-01"] == "disk full"
    study.is_mended_by(*study.participant)


def test_damaged_intermediates_are_made_again(study, undisturbed):
    study.forget("sub-01", "sub-02", "sub-03", "sub-04", work=False)
    step = "subcortex/leftHippocampus_fit"
    result = study.out / f".work/sub-01/{step}/result_leftHippocampus_fit.pklz"
    result.write_bytes(result.read_bytes()[:100])  # Nipype would mend it with the environment.
    (study.out / f".work/sub-02/{step}/result_leftHippocampus_fit.pklz").write_text("damaged")
    record = study.out / f".work/sub-03/{step}/provenance.json"
    record.write_text(record.read_text().replace('"degree": 6', '"degree": 7'))
    surface = study.out / SURFACE.replace("sub-01", "sub-04")
    surface.write_bytes(surface.read_bytes()[::-1])
    study.is_mended_by(*study.participant, SOME_PASSWORD="not-to-be-stored")
    for number in range(1, 5):
        study.unstow(f"sub-0{number}")
    assert '"degree": 7' not in record.read_text()
    for path in study.out.rglob("*.pklz"):
        content = gzip.decompress(path.read_bytes())
        assert b"not-to-be-stored" not in content
    morphosphere("verify", study.out)


@pytest.mark.parametrize(
    ("action", "at"),
    [
        ("remove:{out}/.work", "_fit/provenance.json"),
        ("remove:{out}/.work", "sub-01/anat"),
        ("alter:{out}/" + SURFACE, "_mesh/result_"),
    ],
)
def test_a_run_gets_over_damage_to_its_work_folder(study, action, at):
    study.forget("sub-01")
    status, printed = tripped(*study.participant, action=action.format(out=study.out), at=at)
    assert status == 0, printed
    assert_as_undisturbed(study.out, study.expected)


def test_two_runs_on_the_same_folders_do_each_scan_once(study):
    study.forget("sub-01", "sub-02")
    claim = study.out / "logs/pending/sub-01_desc-subcortex.run"
    words = *study.participant, "--clear-work", "--nprocs", 1
    with ExitStack() as runs:
        with locked(study.out / "prov/sub-01", "subcortex"):
            first = runs.enter_context(started(*words))
            owner = wait_until(lambda: claim.exists() and claim.read_text())
            second = runs.enter_context(started(*words))
            wait_until(lambda: claim.read_text() not in (owner, ""))
            assert [states(study.out)[who] for who in ("sub-01", "sub-02")] == [
                "running",
                "waiting",
            ]
        printed = first.communicate()[0] + second.communicate()[0]
    assert (first.returncode, second.returncode) == (0, 0), printed
    assert printed.count(" started") == 2
    assert_as_undisturbed(study.out, study.expected)
    assert not list(study.out.glob(".work/sub-*/*/*"))


def test_a_task_of_an_array_lists_no_folder_that_grows_with_the_study(study):
    study.forget("sub-01")
    watching = (
        "import sys; from morphosphere.pipelines.cli import main;"
        "sys.addaudithook(lambda e, a: e in ('os.listdir', 'os.scandir') and print(a[0]));"
        "sys.exit(main())"
    )
    words = *study.participant, "--participant-label", "01"
    with started(*words, command=[sys.executable, "-uc", watching]) as run:
        listed = set(run.communicate()[0].splitlines())
    assert (run.returncode, str(study.out / "prov/sub-01") in listed) == (0, True)
    shared = (study.out / name for name in ("", "prov", ".work", "logs/pending"))
    assert not listed & set(map(str, shared))
    assert not [path for path in listed if "sub-02" in path]


def test_an_input_that_changes_during_its_scan_is_never_passed_as_done(tmp_path):
    bids, out = write_study(tmp_path / "bids", people=1), tmp_path / "out"
    change = f"alter:{next(bids.rglob('aseg.mgz'))}"
    ended = tripped(bids, out, "participant", *SETTINGS, action=change, at="sub-01/anat")
    assert (ended[0], "changed while it was processed" in ended[1]) == (1, True)
    assert states(out) == {"sub-01": "error"}


def test_only_our_own_files_leave_the_work_folder(study, tmp_path):
    study.forget("sub-01", work=False)
    (kept := tmp_path / "thesis").mkdir()
    (kept / "chapter.txt").write_text("mine")
    (study.out / SURFACE).unlink()  # So Nipype would empty this step's folder.
    step = (study.out / SURFACE).parent
    mine = [study.out / STEPS / "drafts/notes.txt", step / "notes.txt", step / "more/notes.txt"]
    mine += [study.out / ".work/notes.txt", study.out / "sub-02/anat/.partial-notes"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    links = [step / "link", study.out / STEPS / "link"]
    for link in links:
        link.symlink_to(kept)
    morphosphere(*study.participant, "--clear-work")
    morphosphere(*study.group, "--clear-work")
    assert all(path.read_text() == "mine" for path in [*mine, *(k / "chapter.txt" for k in links)])
    left = {path for path in (study.out / ".work").rglob("*") if path.is_file()}
    assert {path.name for path in left - set(mine)} == {"_node.pklz"}
    assert [path.name for path in study.out.glob(".work/[sm]*")] == ["sub-01"]


def test_a_users_folder_or_link_in_our_place_is_refused(study, tmp_path):
    study.forget("sub-01")
    (mine := study.out / SURFACE).parent.mkdir(parents=True)
    mine.write_text("mine")
    assert "was not made by morphosphere" in morphosphere(*study.participant, status=1)
    assert mine.read_text() == "mine"

    subjects = study.bids / "derivatives/freesurfer"
    assert "must differ" in morphosphere(*study.participant, "--work-dir", subjects, status=2)
    (tmp_path / "sub-02").symlink_to(subjects / "sub-02")
    assert "among the inputs" in morphosphere(*study.participant, "--work-dir", tmp_path, status=2)


def test_a_quick_rerun_still_sees_a_change_that_keeps_size_and_time(tmp_path):
    bids, out = write_study(tmp_path / "bids", people=1), tmp_path / "out"
    words = bids, out, "participant", *SETTINGS
    morphosphere(*words)
    wait_until(lambda: list(out.glob("prov/*/.*_checked.json")) or not morphosphere(*words))
    assert ": up to date" in morphosphere(*words, "--dry-run")
    assert ": to process" in morphosphere(*words, "--dry-run", "--shape-bandwidth", 0.002)
    # The gzip header's time stamp, which changes the content and not the size.
    for path in (next(out.glob("sub-01/anat/*.gii")), next(bids.rglob("aseg.mgz"))):
        content, seen = path.read_bytes(), path.stat()
        path.write_bytes(content[:4] + bytes([content[4] ^ 1]) + content[5:])
        os.utime(path, ns=(seen.st_atime_ns, seen.st_mtime_ns))
        assert ": to process" in morphosphere(*words, "--dry-run")
        path.write_bytes(content)
        wait_until(lambda: file_stamp(path))  # noqa: B023
        assert "1 up to date" in morphosphere(*words)


def test_a_killed_subcommand_is_swept_by_the_next(undisturbed, tmp_path):
    surface = min(undisturbed.out.glob("sub-01/anat/*.surf.gii"))
    words = "curvature", surface, "--out-dir", tmp_path / "shapes"
    tripped(*words, action="all:SIGKILL", at=r"mean\.shape")
    assert {path.name[:9] for path in (tmp_path / "shapes").iterdir()} == {".partial-"}
    morphosphere(*words)
    assert not list(tmp_path.glob("shapes/.*"))
