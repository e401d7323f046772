import numpy as np
import pytest

from datasets import bids_errors
from morphosphere.core.volume import Volume
from morphosphere.io import read_table
from morphosphere.pipelines.cli import main
from morphosphere.pipelines.simulation.hippocampus import dented


def test_the_dent_is_as_deep_as_the_tutorial_says():
    """A point at depth d below the old top comes from 3 exp(-d^2 / 50) higher; so d is 2.6."""
    grid, affine = (41, 41, 300), np.diag([1, 1, 0.1, 1])
    block = np.broadcast_to(np.arange(300) <= 200, grid).astype(np.int16)
    image, labels = dented(Volume(block.astype(float), affine), Volume(block, affine))
    for values in (image.values, labels.values):
        depth = 0.1 * (block - values).sum(axis=-1)
        assert depth[20, 20] == pytest.approx(2.6, abs=0.1)
        assert depth[0, 0] == pytest.approx(0, abs=0.01)


def test_phantoms_stand_in_for_the_download(tmp_path):
    for name in "ab":
        assert main(["simulate", "hippocampus", str(tmp_path / name), "--people", "4"]) == 0
    traced = read_table(tmp_path / "a/sourcedata/traced/scans.tsv", "image")
    assert all((tmp_path / "a/sourcedata/traced" / name).is_file() for name in traced["labels"])
    scans = [[p.read_bytes() for p in sorted(tmp_path.glob(f"{n}/sub-*/anat/*"))] for n in "ab"]
    assert scans[0] == scans[1]
    assert len(set(scans[0])) == 4
    assert bids_errors(tmp_path / "a") == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("visits used", "used is already in use"),
        ("visits used/notes.txt", "notes.txt is already in use"),
        ("visits new --people 0", "--people must be 4 to 10,000"),
        ("visits new --decathlon used", "is for the hippocampus study"),
        ("hippocampus new --decathlon used", "holds scans of 0 people, and 34 are needed"),
    ],
)
def test_a_refusal_writes_nothing(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "used").mkdir()
    (tmp_path / "used/notes.txt").write_text("mine")
    assert main(["simulate", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes.txt", "used"]
