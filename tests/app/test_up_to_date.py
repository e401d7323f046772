"""What makes a published scan compute again, and what keeps scans from being pooled."""

import json

import numpy as np
import pytest

from datasets import write_dataset
from morphosphere.interfaces.engine import revisions
from morphosphere.pipelines.cli import main
from morphosphere.pipelines.store import freshness, publishing
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.provenance.bep028 import read_section
from scans import head_scan, write_scan

STEM = "sub-1/dwi/sub-1_desc-preproc_dwi"


@pytest.fixture
def process(tmp_path, capsys):
    """Runs the participant level with no work folder, and says what that did to the scan."""
    bids, unit = write_dataset(tmp_path / "bids"), Unit(tmp_path / "out", "sub-1_desc-odf")

    def call(*, b0=None):
        if b0 is not None:
            signal, *rest = head_scan(np.random.default_rng(0))
            signal[..., 1] = signal[..., b0]
            write_scan(bids / STEM, signal, *rest)
        before = unit.status() and read_section(unit, "act")
        words = (bids, unit.out_dir, "participant", "--odf-degree", 4, "--clear-work")
        assert main(list(map(str, words))) == 0
        if "1 up to date" in capsys.readouterr().out:
            return "nothing"
        return "described" if read_section(unit, "act") == before else "computed"

    call.unit = unit
    return call


def release(monkeypatch, version):
    for module in (freshness, publishing):
        monkeypatch.setattr(module, "__version__", version)


def test_a_release_computes_again_only_what_it_revises(process, monkeypatch):
    process(b0=1)
    release(monkeypatch, "9.0")
    monkeypatch.setattr(publishing, "own_code_digest", lambda _: "refactored")
    assert process() == "nothing"
    release(monkeypatch, "9.1")
    monkeypatch.setitem(revisions._REVISED, "odf", revisions.Revision(99))
    assert process() == "computed"
    assert process.unit.status()["Revisions"]["odf"] == 99


def test_code_that_was_edited_within_a_release_is_not_trusted(process):
    process(b0=1)
    process.unit.update_status(Code="other")
    assert process() == "computed"


@pytest.mark.parametrize(
    ("b0", "earlier", "done"),
    [(1, 1, "described"), (5, 1, "computed"), (5, 2, "described"), (1, 99, "computed")],
)
def test_a_revision_spares_the_scans_whose_numbers_it_leaves(process, b0, earlier, done):
    """The second b = 0 volume is true, or is a weighted one."""
    process(b0=b0)
    process.unit.update_status(Revisions={"odf": earlier})
    assert process() == done
    assert process() == "nothing"


def test_new_words_in_a_sidecar_compute_nothing(process, monkeypatch):
    process(b0=1)
    (path,) = process.unit.out_dir.glob("sub-1/dwi/*param-gfa_dwimap.json")
    before, recipe = json.loads(path.read_text()), publishing.Job.recipe

    def reworded(job):
        for product in (product for product in job.products if product.sidecar):
            product.sidecar["Description"] = "Other words."
        return recipe(job)

    release(monkeypatch, "9.0")
    monkeypatch.setattr(publishing.Job, "recipe", reworded)
    assert process() == "described"
    assert json.loads(path.read_text()) == before | {"Description": "Other words."}
    assert main(["verify", str(process.unit.out_dir)]) == 0


@pytest.mark.parametrize(
    ("earlier", "pooled"),
    [
        ({"Release": "0.8", "Revisions": {"smooth": 1, "odf": 2}}, True),
        ({"Release": "0.8", "Revisions": {"smooth": 1, "sphere-map": 3}}, True),
        ({"Release": "0.9", "Revisions": {"smooth": 2, "odf": 2}}, False),
        ({"Release": "0.2.0"}, False),
        ({}, False),
    ],
)
def test_scans_are_pooled_if_the_nodes_that_they_share_have_one_revision(earlier, pooled):
    scans = {"a": earlier, "b": {"Release": "0.9", "Revisions": {"smooth": 1, "odf": 2}}}
    assert sorted(freshness.unlike_releases(scans).values()) == ([] if pooled else [["a"], ["b"]])
    assert not freshness.unlike_releases({"a": earlier, "b": earlier})
