"""When the built-in model is used. tests/tutorials/test_raw_scans.py runs a whole study with it."""

import shutil

import numpy as np
import pytest

from datasets import morphosphere, write_dataset
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.io import read_label_map, read_table
from morphosphere.pipelines.analyses.discovery import make_plans
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.pipelines.store.derivatives import Unit
from phantoms import save

IMAGE = Volume(np.ones((4, 4, 4), np.uint8), np.eye(4))


@pytest.fixture
def bids(tmp_path):
    folder = write_dataset(tmp_path / "bids")
    for subject in ("sub-01", "sub-02"):
        save(folder / subject / "anat" / f"{subject}_T1w.nii", IMAGE)
    return folder


def plan(bids, *words):
    options = parse_options(list(map(str, (bids, bids.parent / "out", "participant", *words))))
    return next(own for own in make_plans(options) if own.analysis == "subcortex")


def sources(bids, *words):
    return {scan.scan.label: [f.name for f in scan.images] for scan in plan(bids, *words).scans}


def add_aseg(bids, subject):
    save(bids / f"derivatives/prep/{subject}/anat/{subject}_desc-aseg_dseg.nii", IMAGE)


def test_raw_images_alone_get_the_built_in_model(bids):
    first, second = plan(bids).scans
    assert (first.images[0].name, second.problems) == ("sub-01_T1w.nii", [])
    assert first.program.startswith("the built-in model ")
    assert (len(first.structures), first.structures["rightAmygdala"].numbers) == (12, [54])
    more = plan(bids, "--structures", "Left-Lateral-Ventricle", "accumbens-area").scans[0]
    assert [own.numbers for own in more.structures.values()] == [[4], [26], [58]]
    with pytest.raises(InputError, match="has no label 16"):
        plan(bids, "--structures", 16)


def test_one_persons_label_map_decides_for_everyone_and_for_every_task(bids):
    add_aseg(bids, "sub-02")
    assert sources(bids) == {"sub-02": []}
    with pytest.raises(InputError, match=r"no label maps were found.*--built-in-model"):
        plan(bids, "--participant-label", "01")
    both = {"sub-01": ["sub-01_T1w.nii"], "sub-02": ["sub-02_T1w.nii"]}
    assert sources(bids, "--built-in-model") == both
    with pytest.raises(InputError, match="not both"):
        plan(bids, "--built-in-model", "--segmentation-model", bids)


def test_a_mistaken_folder_or_an_unnamed_tracing_is_not_made_up_for(bids, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    for flag in ("--fs-subjects-dir", "--derivatives"):
        with pytest.raises(InputError, match="nothing to process"):
            plan(bids, flag, empty)
    save(bids / "sub-02/anat/sub-02_dseg.nii", IMAGE)
    with pytest.raises(InputError, match="no lookup table names"):
        plan(bids)


def test_a_forgotten_option_does_not_replace_a_studys_results(bids):
    unit = Unit(bids.parent / "out", "sub-02_desc-subcortex")
    unit.write_status(Status="complete", Files={}, Maps={"bean": {"shape": {"Processing": {}}}})
    with pytest.raises(InputError, match="nothing to process"):
        plan(bids)
    assert len(plan(bids, "--built-in-model").scans) == 2


def test_runs_are_joined_after_the_filter_and_acquisitions_never(bids, tmp_path):
    shutil.rmtree(bids / "sub-02")
    names = [f"sub-01_run-{run}_T1w.nii" for run in (2, 3)]
    for name in (*names, "sub-01_run-2_part-phase_T1w.nii", "sub-01_run-2_T2w.nii"):
        save(bids / "sub-01/anat" / name, IMAGE)
    assert sources(bids) == {"sub-01": ["sub-01_T1w.nii", *names]}
    (chosen := tmp_path / "filter.json").write_text('{"t1w": {"run": [2, 3]}}')
    assert sources(bids, "--bids-filter-file", chosen) == {"sub-01": names}
    (bids / "sub-01/anat" / names[1]).write_bytes(b"")
    assert f"{names[1]} is empty" in plan(bids).scans[0].problems[0]
    save(bids / "sub-01/anat/sub-01_ce-gad_T1w.nii", IMAGE)
    assert "Choose one with --bids-filter-file" in plan(bids).scans[0].problems[0]


def test_a_raw_scan_gives_a_thalamus_as_large_as_the_manual_one(data, tmp_path):
    bids, out = write_dataset(tmp_path / "bids"), tmp_path / "out"
    (anat := bids / "sub-01/anat").mkdir(parents=True)
    (anat / "sub-01_T1w.nii.gz").symlink_to(data / "miccai2012-t1w/1003_T1w.nii.gz")
    morphosphere(bids, out, "participant", "--structures", 10)
    table = read_table(out / "sub-01/anat/sub-01_desc-subcortex_morph.tsv", "name")
    manual = read_label_map(data / "miccai2012/1003_glm.nii.gz")
    expected = (manual.labels == 60).sum() * manual.voxel_size.prod()
    # The two protocols draw its outer border differently.
    assert float(table["volume_mm3"][0]) == pytest.approx(expected, rel=0.2)
    assert "all are as recorded" in morphosphere("verify", out)
