import numpy as np
import pytest

from morphosphere.core import InputError
from morphosphere.interfaces.nodes.import_connectomes import import_connectomes
from morphosphere.io.arrays import read_array
from morphosphere.io.tables import read_table, write_table
from morphosphere.stats.columns import numbers, times
from morphosphere.studies.design.listing import read_source
from morphosphere.studies.points.files import read_points

CLEAN = "participant_id\tage\tsex\n01\t25.5\tF\n02\tn/a\tM\n"
SAVED_AS = {
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "commas": CLEAN.replace("\t", ","),
    "semicolons": CLEAN.replace("\t", ";"),
    "spaces": CLEAN.replace("\t", " \t "),
    "quotes": '"participant_id", "age", "sex"\n"01", "25.5", "F"\n"02", "", "M"\n',
    "empty rows": "\n" + CLEAN.replace("\n", "\n\t\t\n\n"),
    "title": "My study, wave 1\n\n" + CLEAN,
    "empty cell": CLEAN.replace("n/a", ""),
    "trailing separators": CLEAN.replace("\n", "\t\t\n"),
    "header in words": CLEAN.replace("participant_id", "Participant ID"),
    "header case": CLEAN.replace("participant_id\tage", "Participant_ID\tAGE"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(form, tmp_path):
    (tmp_path / "t.tsv").write_bytes(SAVED_AS[form].encode())
    table = read_table(tmp_path / "t.tsv", "participant_id")
    columns = [table[name] for name in ("participant_id", "age", "sex")]
    assert columns == [["01", "02"], ["25.5", None], ["F", "M"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("participant_id", "id").encode(), "no column named participant_id"),
        (CLEAN.replace("sex", "age").encode(), "more than one column named 'age'"),
        (CLEAN.replace("25.5", "25\t5").encode(), "line 2 has more cells"),
        (CLEAN.replace("25.5\t", "").encode(), "line 2 has fewer cells"),
        (CLEAN.replace("25.5", '"25').encode(), "quotation mark"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(content, message, tmp_path):
    (tmp_path / "t.tsv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.tsv", "participant_id")


def test_real_participants_tables(data):
    for path in sorted(data.glob("tables/*participants.tsv")):
        rows = [line for line in path.read_text().splitlines()[1:] if line.strip()]
        assert read_table(path, "participant_id")["participant_id"] == [
            r.split("\t")[0] for r in rows
        ]


def test_text_cannot_become_a_spreadsheet_formula(tmp_path):
    path = write_table(tmp_path / "t.tsv", ["name", "x"], [["=cmd()", -1.5], ["a", float("nan")]])
    assert path.read_text() == "name\tx\n'=cmd()\t-1.5\na\tn/a\n"


def test_cells_that_are_passed_on_come_back_as_they_were(tmp_path):
    cells = ["-0.436", "+2", "-1,5e-3", "-1+1", "=A1", "@home", "+", "-", "'t Hart"]
    path = write_table(tmp_path / "t.tsv", ["x"], zip(cells))
    guarded = [line.startswith("'") for line in path.read_text().splitlines()[1:]]
    assert guarded == [False] * 3 + [True] * 6
    assert read_table(path, "x")["x"] == cells


def test_numbers_as_pandas_matlab_and_typesetters_write_them(tmp_path):
    text = "session_id\tx\n1.0\t\N{MINUS SIGN}2.5\n\t1.5e-006\n2.0\t3e-120\n"
    (tmp_path / "t.tsv").write_text(text, "utf-8")
    table = read_table(tmp_path / "t.tsv", "session_id")
    assert table["session_id"] == ["1", None, "2"]
    assert numbers("x", table["x"], table.places).tolist() == [-2.5, 1.5e-6, 3e-120]
    with pytest.raises(InputError, match="not a plain number"):
        numbers("x", ["1e999"], ["line 2"])
    np.testing.assert_allclose(times("acq_time", ["2004/01/01"], ["line 2"]), 2004)


def test_traced_points_may_have_decimal_commas(tmp_path):
    (tmp_path / "t.csv").write_text("x;y;z\n1,5;-2,25;3\n")
    assert read_points(tmp_path / "t.csv")[0].tolist() == [[1.5, -2.25, 3]]


@pytest.mark.parametrize("cell", ["#DIV/0!", "n/a", "about 1", "1.o"])
def test_a_matrixs_faulty_first_row_is_no_title(cell, tmp_path):
    (tmp_path / "m.csv").write_text(f"first,second\n{cell},2\n3,4\n")
    with pytest.raises(InputError, match="line 2"):
        read_array(tmp_path / "m.csv")


@pytest.mark.parametrize(
    "text",
    [",x,y\n0,1.5,2\n1,3,4\n", "\tx\n0\t5\n1\t3\n", '"V1"\n"1" 2\n"2" 3\n', "1,,2\n,3,4\n"],
)
def test_row_numbers_and_gaps_never_become_a_matrixs_columns(text, tmp_path):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(InputError, match="names for the rows"):
        read_array(tmp_path / "m.csv")


def test_correlations_keep_their_order_and_a_row_of_means_is_no_person(tmp_path):
    in_text_order = sorted(range(1, 11), key=str)
    header, cells = (",".join(form.format(k) for k in in_text_order) for form in ("r{}", "{}e-002"))
    (tmp_path / "c.csv").write_text(f"participant_id,{header}\n01,{cells}\nMean,{cells}\n")
    found = import_connectomes(tmp_path / "c.csv", out_dir=tmp_path, columns=["r*"])
    (path,) = read_table(found.table, "path")["path"]
    matrix = np.load(tmp_path / path).reshape(5, 5)
    np.testing.assert_allclose(matrix[np.triu_indices(5, 1)], np.arange(1, 11) / 100)


def test_an_id_is_the_same_whatever_else_its_column_holds(tmp_path):
    """Of the whole table, neither column is all whole numbers. Of its first row, both are."""
    rows = ["participant_id\tsession_id", "1.0\t2.0", "1.1\t2.5", "1.10\t2.5"]
    for name, count in (("some.tsv", 2), ("all.tsv", 4)):
        (tmp_path / name).write_text("\n".join(rows[:count]))
    some, everyone = (read_source(tmp_path / name).visits for name in ("some.tsv", "all.tsv"))
    assert some == everyone[:1] == [("1", "2")]
    assert everyone[1:] == [("1.1", "2.5"), ("1.10", "2.5")]
