import pytest

from morphosphere.core import InputError
from morphosphere.io.tables import read_table, write_table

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
