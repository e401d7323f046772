"""The tables that users bring, from the real files."""

import numpy as np
import pandas as pd
import pytest

from morphosphere.core import InputError, Table
from morphosphere.stats.columns import times
from morphosphere.studies.design.listing import listing_of
from morphosphere.studies.design.study import Question, read_study

UKBB = "genetics_ukbb_participants.tsv"


def study(table, formula, ids=None, phenotypes=()):
    """A map for each of the IDs; by default for everyone in the table."""
    ids = ids or pd.read_csv(table, sep="\t").participant_id.tolist()
    maps = Table({"participant_id": ids, "path": [f"{k}.gii" for k in range(len(ids))]}, ids)
    question = Question(formula, formula.split(" + ")[0])
    return read_study(listing_of(maps, ["path"]), question, table, phenotypes)


def edited(data, name, folder, change):
    (folder / name).write_bytes(change((data / "tables" / name).read_text("utf-8-sig")).encode())
    return folder / name


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\t", " ; ").replace("\n", "\n;;\n\n").replace(".", ","),
        lambda text: text.replace("\t", ","),
        lambda text: text.replace("sub-", ""),
        lambda text: "\n".join([text.split("\n")[0], *text.split("\n")[:0:-1]]),
        lambda text: text.replace("\tM", "\tm", 2).replace("\tM", "\tMale", 3),
        lambda text: text + text.split("\n")[3].replace("\tM", "\tmale") + "0\n",
        lambda text: text + "Total\t\t600\n",
    ],
    ids=[
        "BOM CRLF",
        "semicolons",
        "commas",
        "no prefix",
        "reversed",
        "spellings",
        "duplicate",
        "total",
    ],
)
def test_however_it_is_saved_the_design_is_the_same(change, data, tmp_path):
    """This table has three levels of sex: D, F and M."""
    clean = pd.read_csv(data / "tables/ds102_participants.tsv", sep="\t")
    table = edited(data, "ds102_participants.tsv", tmp_path, change)
    found = study(table, "sex + age", clean.participant_id.tolist())
    assert not found.left_out
    np.testing.assert_array_equal(
        found.design.matrix[:, 1:], np.c_[clean.sex == "F", clean.sex == "M", clean.age]
    )


def test_ids_are_text_and_the_unmatched_get_a_suggestion(data):
    found = study(data / "tables" / UKBB, "age", ["1", "02", "sub-03", "sub-04"])
    assert found.people == ["02", "03", "04"]
    assert found.left_out["1"] == f"is not in {UKBB}; is it the one listed as 01?"
    assert found.left_out["05"] == "has no map"


def test_people_with_a_missing_value_are_left_out_and_listed(data):
    found = study(data / "tables/ds000117_participants.tsv", "age + sex")
    assert (len(found.people), found.left_out) == (16, {"emptyroom": "has no value for age, sex"})
    with pytest.raises(InputError, match=r"nobody is left.*01 has no value for age"):
        study(data / "tables/ds000248_participants.tsv", "age")


def test_binned_and_capped_ages_never_become_a_factor_unasked(data):
    binned = data / "tables/ds000221_participants.tsv"
    with pytest.raises(InputError, match=r"line 2, column age \(5-year bins\): '55-60' is not"):
        study(binned, "`age (5-year bins)`")
    assert study(binned, "C(`age (5-year bins)`)").design.levels["age (5-year bins)"][0] == "20-25"
    with pytest.raises(InputError, match=r"ukbb_participants.tsv line \d+, column age: '89\+'"):
        study(data / "tables" / UKBB, "age")


def test_levels_and_their_reference_are_spelled_out(data):
    table = data / "sudmex/participants.tsv"
    counts = pd.read_csv(table, sep="\t").dropna(subset=["age", "sex"]).group.value_counts()
    found = study(table, "group + age + sex")
    assert (
        found.design.variables["group"]
        == f"1 (n = {counts[1]}) as the reference; 2 (n = {counts[2]})"
    )
    assert len(found.left_out) == 2
    table = data / "tables/ds000030_participants.tsv"
    with pytest.raises(InputError, match="ScannerSerialNumber goes with diagnosis"):
        study(table, "diagnosis")
    levels = study(table, "diagnosis + C(ScannerSerialNumber)").design.levels
    assert levels["diagnosis"] == ["ADHD", "BIPOLAR", "CONTROL", "SCHZ"]


def test_conflicting_duplicates_are_refused(data, tmp_path):
    table = edited(data, "ds102_participants.tsv", tmp_path, lambda text: text + "01\tF\t30\n")
    with pytest.raises(InputError, match=r"01 has more than one row.* 21.94 on .*line 2, 30 on"):
        study(table, "age", ["01", "02", "03"])


def test_constant_and_collinear_columns_are_named(data, tmp_path):
    with pytest.raises(InputError, match="column T1w is constant"):
        study(data / "tables/ds000030_participants.tsv", "age + T1w")
    table = pd.read_csv(data / "tables/ds102_participants.tsv", sep="\t")
    table.assign(months=12 * table.age).to_csv(tmp_path / "more.tsv", sep="\t", index=False)
    with pytest.raises(InputError, match=r"collinear.*: age, months"):
        study(tmp_path / "more.tsv", "sex + age + months")


def test_sessions_of_one_person_are_never_two_people(data, tmp_path):
    for person in "123":
        sessions = (data / "tables/7t_trt_sub-01_sessions.tsv").read_text()
        (tmp_path / f"sub-0{person}_sessions.tsv").write_text(sessions)
    scans = [f"sub-0{person}_ses-{session}" for person in "123" for session in "21"]
    tables = sorted(tmp_path.iterdir())
    found = study(data / "tables/ds102_participants.tsv", "CCPT_avg_FP_RT + age", scans, tables)
    assert found.units == ["01", "01", "02", "02", "03", "03"]
    assert found.design.values["CCPT_avg_FP_RT"] == [507, 595] * 3


@pytest.mark.parametrize(
    ("name", "cell"), [("acq_time", "44206"), ("seen", "10/01/2021"), ("seen", "10 Jan 2021")]
)
def test_a_date_that_could_be_misread_is_refused(name, cell):
    with pytest.raises(InputError, match=f"line 2, column {name}: .* is no date like 2021-03-15"):
        times(name, [cell], ["line 2"])
