"""--level minimal: a few packed files a scan, which every later command takes as the full ones."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from datasets import (
    bean,
    bids_errors,
    copy_study,
    morphosphere,
    write_dataset,
    write_label_image,
    write_subject,
)
from morphosphere.io import read_map
from morphosphere.io.images import read_image
from morphosphere.pipelines.cli import main
from morphosphere.pipelines.reports.subject import write_subject_report
from morphosphere.pipelines.store.derivatives import Unit, model_units, scan_units
from morphosphere.pipelines.store.packing import packed_provenance
from morphosphere.pipelines.store.provenance.bep028 import read_section
from scans import head_scan, write_scan

PEOPLE = ("01", "02", "03", "04", "05")
SMALL = ("--density", "10k", "--degree", 8)
MODEL = ("group", "--formula", "age", "--contrast", "age", "--permutations", 20)
FIRST = ("--participant-label", "01")


@pytest.fixture(scope="module")
def processed(tmp_path_factory):
    """Five left hemispheres. The first person also has the two other analyses."""
    folder, rng = tmp_path_factory.mktemp("minimal") / "study", np.random.default_rng(0)
    rows = "".join(f"sub-{who}\t{20 + 7 * int(who)}\n" for who in PEOPLE)
    inputs = write_dataset(folder / "bids", f"participant_id\tage\n{rows}") / "derivatives"
    for who in PEOPLE:
        write_subject(inputs / f"freesurfer/sub-{who}", "L", rng.normal(2.5, 0.2, 642))
    write_label_image(inputs / "manual/sub-01/anat/sub-01_dseg.nii.gz", {7: bean(1.0)})
    (inputs / "manual/dseg.tsv").write_text("index\tname\n7\tLeft Hippocampus\n")
    scan = inputs / "qsiprep/sub-01/dwi/sub-01_space-ACPC_desc-preproc_dwi"
    write_scan(scan, *head_scan(rng, np.zeros(3), 90))
    said = morphosphere(
        folder / "bids", folder / "out", "participant", "--level=minimal", *SMALL, "--nprocs=1"
    )
    assert "7 processed" in said
    return folder


@pytest.fixture
def study(processed, tmp_path):
    return copy_study(processed, tmp_path / "study")


@pytest.fixture
def run(capsys, monkeypatch):
    """The command in this process, which spares each call its imports."""
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.setenv(name, "1")

    def call(*words, status=0):
        code, said = main(list(map(str, words))), "".join(capsys.readouterr())
        assert code == status, said
        return said

    return call


def own_paths(out, who="sub-*"):
    places = [*out.glob(who), *out.glob(f"{who}.html"), *out.glob(f"prov/{who}")]
    return {path for place in places for path in (place, *place.rglob("*"))}


def contents(out, who):
    paths = (path for path in own_paths(out, who) if path.is_file())
    return {path: path.read_bytes() for path in paths if not path.name.startswith(".")}


def test_three_analyses_fit_in_25_inodes_and_leave_no_work(processed):
    out = processed / "out"
    assert len(own_paths(out, "sub-01")) <= 25
    assert not (out / ".work").exists()
    assert not bids_errors(out)
    maps = next(iter(Unit(out, "sub-01_desc-odf").status()["Maps"].values()))
    anisotropy = read_image(out / maps["fa"]["File"]).values
    assert 0.5 < anisotropy.max() <= 1
    page = (out / "sub-01.html").read_text()
    assert page.count("data:image/") >= 7
    links = set(re.findall(r'class="file" href="([^"]+)"', page))
    assert links
    assert all((out / link).is_file() for link in links)


def test_the_template_is_fitted_once_and_every_scan_records_that(processed):
    units = (Unit(processed / "out", f"sub-{who}") for who in PEOPLE)
    scans = [{step["Step"]: step for step in read_section(unit, "act")} for unit in units]
    for step, runs in {"L_template": 1, "L_spharm_template": 1, "L_spharm_white": 5}.items():
        assert len({own[step]["StartedAtTime"] for own in scans}) == runs


def test_submit_foresees_the_inodes_and_bytes(processed, run):
    out = processed / "out"
    said = run("submit", processed / "bids", out, "--level", "minimal", *SMALL, "--dry-run")
    inodes, megabytes = re.search(r"need about (\d+) inodes and ([\d.]+) MB", said).groups()
    # It also counts a log for each subject. Pictures of smooth shapes are smaller than real ones.
    assert int(inodes) == len(own_paths(out)) + len(PEOPLE)
    size = sum(path.stat().st_size for path in own_paths(out) if path.is_file()) / 1e6
    assert 0.7 * size < float(megabytes) < 3 * size


def test_full_fills_in_the_rest_and_both_levels_pool_with_the_same_numbers(study, run, tmp_path):
    out, cortex = study[1], ("--analyses", "cortex")
    run(*study, *MODEL, *cortex, "--model-name", "packed", "--require-complete", *SMALL)
    assert list(out.glob("group/model-packed/*_seg-aparc_*dseg.label.gii"))
    with zipfile.ZipFile(out / "sub-01/sub-01_packed.zip") as pack:
        pack.extractall(tmp_path / "unpacked")
    planned = run(
        "submit", *study, *FIRST, *cortex, *SMALL, "--dry-run", "--script", tmp_path / "s"
    )
    printed = run(*study, "participant", *FIRST, *cortex, *SMALL)
    assert "1 processed" in printed
    assert planned.splitlines()[0] == printed.splitlines()[0]
    assert printed.startswith("1 minimal scan(s) will be computed again and written in full")
    assert not list(out.rglob("sub-01_packed.zip"))
    assert (out / "sub-01/anat/sub-01_hemi-L_white.surf.gii").is_file()
    unpacked = list((tmp_path / "unpacked").glob("*/*"))
    assert len(unpacked) > 20
    for path in unpacked:
        assert path.read_bytes() == (out / "sub-01" / path.parent.name / path.name).read_bytes()
    # The model's sources have the same names and checksums, so it is not stale.
    assert "all are as recorded" in run("verify", out)
    run(*study, *MODEL, *cortex, "--model-name", "mixed")
    packed, mixed = (
        read_map(next(out.glob(f"group/model-{name}/*_stat-t_*.gii")))
        for name in ("packed", "mixed")
    )
    assert np.abs(packed).max() > 1
    np.testing.assert_array_equal(packed, mixed)

    before, minimal = contents(out, "sub-01"), ("--level", "minimal", *FIRST, *cortex, *SMALL)
    printed = run(*study, "participant", *minimal)
    assert ("1 up to date" in printed, "written in full" in printed) == (True, False)
    assert contents(out, "sub-01") == before
    assert "1 processed" in run(*study, "participant", *minimal, "--fwhm", 5)
    assert contents(out, "sub-01").keys() == before.keys()


def test_rerun_and_the_export_read_the_packs(study, run, tmp_path):
    out = study[1]
    said = run("rerun", out, tmp_path / "again", "--participant-label", "02")
    assert re.search(r"(\d+) files: \1 identical", said)
    assert [path.name for path in (tmp_path / "again/sub-02").iterdir()] == ["sub-02_packed.zip"]
    run("export-prov", out, tmp_path / "prov.json")
    steps = sum(len(json.loads(p.read_text())["Results"]) for p in out.glob("prov/*/*_status.json"))
    assert len(json.loads((tmp_path / "prov.json").read_text())["activity"]) == steps


def test_files_that_another_run_is_writing_or_macos_has_added_are_no_results(study, run, tmp_path):
    out = study[1]
    run(*study, *MODEL, "--analyses", "cortex")

    def told():
        page = write_subject_report(out, "01")
        text = page.read_text()
        page.unlink()
        run("export-prov", out, exported := tmp_path / "prov.json")
        records = json.loads(exported.read_text())
        return text, records, scan_units(out), model_units(out), list(packed_provenance(out))

    before = told()
    assert (len(before[2]), len(before[3])) == (7, 1)
    for path in filter(Path.is_file, list(out.rglob("*"))):
        for hidden in (".partial-0123abcd-", "._"):
            shutil.copyfile(path, path.with_name(hidden + path.name))
    assert told() == before
    write_subject_report(out, "01")
    assert "all are as recorded" in run("verify", out)
    assert "7 up to date" in run(*study, "participant", "--level=minimal", *SMALL)


@pytest.mark.parametrize("damage", ["a changed byte", "cut short"])
def test_a_damaged_pack_is_found_refused_and_restored(study, run, damage):
    pack = study[1] / "sub-02/sub-02_packed.zip"
    whole = pack.read_bytes()
    spoiled = bytearray(whole[: len(whole) // 2] if damage == "cut short" else whole)
    if damage == "a changed byte":
        spoiled[whole.index(b"desc-smoothed_thickness.shape.gii") + 2000] ^= 1
    pack.write_bytes(spoiled)
    assert f"altered: {pack}" in run("verify", study[1], status=1)
    refusal = run(*study, *MODEL, "--analyses", "cortex", status=2)
    assert "maps of sub-02 are missing or were altered" in refusal
    run(*study, "participant", "--level", "minimal", "--participant-label", "02", *SMALL)
    assert pack.read_bytes() == whole


def test_files_unpacked_by_hand_never_hide_newer_results(study, run, tmp_path):
    out = study[1]
    shutil.unpack_archive(out / "sub-02/sub-02_packed.zip", out / "sub-02")
    assert "all are as recorded" in run("verify", out)
    thickness = out / Unit(out, "sub-02").status()["Maps"]["L"]["thickness"]["File"]
    before = read_map(thickness)
    (tmp_path / "study.toml").write_text('level = "minimal"\nfwhm = 30\n')
    run(
        *study,
        "participant",
        "--participant-label",
        "02",
        *SMALL,
        "--config",
        tmp_path / "study.toml",
    )
    assert not thickness.exists()
    assert np.nanstd(read_map(thickness)) < 0.7 * np.nanstd(before)
    assert "all are as recorded" in run("verify", out)


def test_new_words_are_packed_without_computing(study, run, monkeypatch):
    from morphosphere.pipelines.analyses.cortex.options import MEASURES

    unit = Unit(study[1], "sub-02")
    words = ("participant", "--level", "minimal", "--participant-label", "02", *SMALL)
    run(*study, *words)
    before = unit.status()
    (unit.prov_dir / ".sub-02_checked.json").unlink()
    monkeypatch.setitem(MEASURES, "area", MEASURES["area"]._replace(description="Reworded."))
    assert "1 processed" in run(*study, *words)
    changed = {name for name, sha in unit.status()["Files"].items() if before["Files"][name] != sha}
    assert {name.rpartition("_")[2] for name in changed} == {
        "area.json",
        "recipe.json",
        "packed.zip",
    }
    assert "all are as recorded" in run("verify", study[1])


def test_a_dropped_pack_hides_nothing_of_another_analysis(study, run):
    out = study[1]
    for pack in out.rglob("sub-01_packed.zip"):
        pack.unlink()
        pack.symlink_to("../.git/annex/objects/gone")
    said = run("verify", out, status=1)
    assert f"missing: {out}/sub-01/sub-01_packed.zip" in said
    assert "desc-subcortex" not in said
    assert "dwimap" not in said
