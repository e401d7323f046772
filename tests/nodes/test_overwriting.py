"""A node replaces nothing but its own unedited results for the same input."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
import pytest

from morphosphere.core.errors import InputError
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes import node_named
from morphosphere.io.companions import companion_files
from morphosphere.pipelines.cli import main

RUNS = []


class Copied(NamedTuple):
    copy: Path


def repeat(source: Path, *, out_dir: Path, times: int = 1, hemi: str = "L") -> Copied:
    RUNS.append(source)
    (out_dir / "copy.txt").write_bytes(source.read_bytes() * times)
    return Copied(out_dir / "copy.txt")


def shout(source: Path, *, out_dir: Path) -> Copied:
    (out_dir / "copy.txt").write_text(source.read_text().upper())
    return Copied(out_dir / "copy.txt")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def done(tmp_path):
    """The inputs a and b, and a folder with the result for a."""
    for name in "ab":
        (tmp_path / name).write_text(name)
    execute(repeat, source=tmp_path / "a", out_dir=tmp_path / "out")
    RUNS.clear()
    return tmp_path / "a", tmp_path / "b", tmp_path / "out"


def refused(node, out_dir, message, **arguments):
    before = contents(out_dir)
    with pytest.raises(InputError, match=message):
        execute(node, out_dir=out_dir, **arguments)
    assert contents(out_dir) == before


def test_own_results_give_way_to_other_settings_and_to_a_mended_or_moved_input(done):
    a, _, out = done
    assert execute(repeat, source=a, out_dir=out, times=2).copy.read_text() == "aa"
    a.write_text("c")
    assert execute(repeat, source=a, out_dir=out).copy.read_text() == "c"
    moved = a.rename(a.with_name("moved"))
    assert execute(repeat, source=moved, out_dir=out, times=3).copy.read_text() == "ccc"


def test_another_input_is_refused_before_the_work(done):
    a, b, out = done
    refused(repeat, out, f"results of repeat for {a}", source=b)
    refused(repeat, out, "results of repeat for --hemi L", source=a, hemi="R")
    assert RUNS == []
    assert execute(repeat, source=b, out_dir=out, overwrite=True).copy.read_text() == "b"


def test_other_columns_of_one_table_are_another_input(tmp_path):
    rows = "".join(f"s{k}\t{20 + k}\t2.{k % 3}\t2.{k % 4}\n" for k in range(9))
    (table := tmp_path / "t.tsv").write_text("participant_id\tage\tlh_a\trh_a\n" + rows)
    node, model = node_named("glm_regions"), {"table": table, "formula": "age", "contrast": "age"}
    execute(node, out_dir=tmp_path / "out", columns=["lh_*"], permutations=20, **model)
    refused(node, tmp_path / "out", "glm-regions for --columns lh_", columns=["rh_*"], **model)


def test_deleted_results_stand_in_nobodys_way(done):
    _, b, out = done
    (out / "copy.txt").unlink()
    assert execute(repeat, source=b, out_dir=out).copy.read_text() == "b"


def test_another_nodes_result_is_kept(done):
    a, _, out = done
    refused(shout, out, r"copy.txt \(a result of repeat\)", source=a)
    execute(shout, source=a, out_dir=out, overwrite=True)
    refused(repeat, out, r"copy.txt \(a result of shout\)", source=a)


@pytest.mark.parametrize("times", [1, 2])
def test_an_edited_result_is_kept(done, times):
    a, _, out = done
    (out / "copy.txt").write_text("by hand")
    refused(repeat, out, "changed since repeat wrote it", source=a, times=times)


@pytest.mark.parametrize("name", ["copy.txt", "provenance.json"])
def test_a_users_file_is_kept(done, name, tmp_path):
    (mine := tmp_path / "mine").mkdir()
    (mine / name).write_text('{"by": "me"}')
    refused(repeat, mine, f"{name} .not written by morphosphere", source=done[0])


def test_overwrite_does_not_reach_an_input(done):
    out = done[2]
    refused(repeat, out, "overwrite the input", source=out / "copy.txt", times=2, overwrite=True)


def test_glm_keeps_a_users_design(files, tmp_path, capsys):
    (tmp_path / "design.tsv").write_text("mine")
    words = ["glm", files["table"], "--mesh", files["white"], "--formula", "group"]
    words += ["--contrast", "group", "--permutations", 10, "--out-dir", tmp_path]
    assert main(list(map(str, words))) == 2
    assert "design.tsv (not written by morphosphere)" in capsys.readouterr().err
    assert contents(tmp_path) == {"design.tsv": b"mine"}
    assert main([*map(str, words), "--overwrite"]) == 0


def test_spharm_map_keeps_the_coefficients_of_spharm(files, tmp_path):
    shared = {"sphere": files["sphere.reg"], "degree": 4}
    execute(node_named("spharm"), surface=files["white"], out_dir=tmp_path, **shared)
    values = files["table"].with_name("0.func.gii")
    refused(node_named("spharm_map"), tmp_path, "a result of spharm", values=values, **shared)


def test_both_files_of_a_pair_are_recorded_and_tell_inputs_apart(tmp_path):
    for name, value in (("a", 1), ("b", 2)):
        image = nibabel.Nifti1Pair(np.full((2, 2, 2), value, np.uint8), np.eye(4))
        image.to_filename(tmp_path / f"{name}.hdr")
    assert (tmp_path / "a.hdr").read_bytes() == (tmp_path / "b.hdr").read_bytes()
    execute(repeat, source=tmp_path / "a.hdr", out_dir=tmp_path / "out")
    record = json.loads((tmp_path / "out/provenance.json").read_text())
    assert list(record["Inputs"]["source"]["Lists"]) == ["a.img"]
    refused(repeat, tmp_path / "out", "results of repeat for", source=tmp_path / "b.hdr")
    assert companion_files(tmp_path / "a.img") == [tmp_path / "a.hdr"]


@pytest.mark.parametrize(
    ("name", "field", "expected"),
    [
        ("a.nhdr", "data file: s1.raw\n", ["s1.raw"]),
        ("a.nhdr", "datafile: s%d.raw 3 1 -2\n", ["s3.raw", "s1.raw"]),
        ("a.nhdr", "data file: LIST 2\ns2.raw\r\ns1.raw\n", ["s2.raw", "s1.raw"]),
        ("a.nrrd", "\ndata file: s1.raw\n", []),
        ("a.mhd", "ElementDataFile = s2.raw\n", ["s2.raw"]),
    ],
)
def test_a_detached_header_names_its_data(name, field, expected, tmp_path):
    (tmp_path / name).write_text(f"NRRD0004\ntype: uchar\n{field}")
    for number in (1, 2, 3):
        shutil.copy(tmp_path / name, tmp_path / f"s{number}.raw")
    assert [path.name for path in companion_files(tmp_path / name)] == expected
