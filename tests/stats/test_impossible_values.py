import numpy as np
import pandas as pd
import pytest

from morphosphere.core import InputError
from morphosphere.io.tables import read_table
from morphosphere.stats import build_design
from morphosphere.stats.columns import times
from morphosphere.studies.design.listing import read_listing, read_regional_listing
from morphosphere.studies.design.study import Question, read_study
from morphosphere.studies.glm.spaces.regions import RegionFiles

AGES = "18 25 31 33 40 47 52 60 71 85"


def _table(folder, name, cells, separator="\t"):
    rows = [f"sub-{row}{separator}{cell}" for row, cell in enumerate(cells)]
    (folder / "t.tsv").write_text("\n".join([f"participant_id{separator}{name}", *rows]))
    return folder / "t.tsv"


def _design(folder, name, cells, separator="\t"):
    table = read_table(_table(folder, name, cells.split(), separator), "participant_id")
    return build_design(table, name, name)


def _region(folder, name, values):
    listing, _ = read_regional_listing(_table(folder, name, values), [name], None, [])
    return np.array(listing.scans, float)[:, 0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("age", f"-9 {AGES}"),
        ("Age_at_scan", f"-1 {AGES} -1.0"),
        ("age", "-1 0.5 1 2 3 8 14"),
        ("age", "0 18 19 21 22 25 27 30 44 80"),
        ("eTIV", "0 1400000 1450000 1500000 1520000 1600000"),
        ("score", "-7 0 2 3 5 8 11 12"),
        ("score", "9998 0 2 3 5 8 11 12"),
        ("sex", "-1 1 2 1 2 2"),
        ("sex", "9 1 2 1 2 2"),
    ],
)
def test_a_code_for_a_missing_value_is_refused(tmp_path, name, cells):
    with pytest.raises(InputError, match=r"line 2, column .* looks like a code"):
        _design(tmp_path, name, cells)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("age", "-2 -1 0 1 2 3 4"),
        ("age", "0 1 2 3 6 9 12"),
        ("age", f"-9.00 {AGES}"),
        ("change", "-9 -4 -3 -1 0 2 5"),
        ("change", "-1 0 1 2 3 5"),
        ("dose", "-3 -1 1 3"),
        ("dose", "0 0 20 21 22 24 25"),
        ("day", "-7 0 30 90 -7 0 30 90"),
        ("ratio", "1.234 2 3.125 5"),
    ],
)
def test_numbers_that_only_resemble_codes_are_kept(tmp_path, name, cells):
    np.testing.assert_array_equal(
        _design(tmp_path, name, cells).matrix[:, 1], np.float64(cells.split())
    )


def test_a_code_is_no_time_of_a_visit():
    with pytest.raises(InputError, match="looks like a code"):
        times("age", ["-9", *AGES.split()], ["line 2"] * 11)


def test_marks_that_may_separate_thousands(tmp_path):
    for cells, separator in (("1.234 987 1.502", "\t"), ("1,234 987 1,502", ";")):
        with pytest.raises(InputError, match=r"line 2.* may separate thousands"):
            _design(tmp_path, "volume", cells, separator)
    design = _design(tmp_path, "thickness", "2,512 2,431 3", ";")
    np.testing.assert_array_equal(design.matrix[:, 1], [2.512, 2.431, 3])


def test_one_decimal_comma_settles_the_others_in_its_table(tmp_path):
    for age, expected in (("31,5", "2.512"), ("31.5", "2,512"), ("31", "2,512")):
        table = _table(tmp_path, "age\tthickness", [f"{age}\t2,512"])
        assert read_table(table, "age")["thickness"] == [expected]


def test_signs_are_levels_and_alleles_are_explained(tmp_path):
    assert _design(tmp_path, "amyloid", "+ - - +").levels == {"amyloid": ["+", "-"]}
    for cells in ("AA Aa aa Aa", "LL Ll SS SS", "A a A a"):
        with pytest.raises(InputError, match="letter case"):
            _design(tmp_path, "gene", cells)


@pytest.mark.parametrize(
    ("name", "mean", "spread", "is_absent"),
    [
        ("lh_S_interm_prim-Jensen_thickness", 2.5, 0.1, True),
        ("rh_frontalpole_area", 200, 60, True),
        ("Left-Lateral-Ventricle", 9000, 3000, True),
        ("CA1", 600, 50, True),
        ("WM-hypointensities", 900, 300, False),
        ("lh_cuneus_thickness", 0, 1, False),
    ],
)
def test_a_zero_is_missing_where_no_region_could_have_it(tmp_path, name, mean, spread, is_absent):
    values = np.r_[0, mean + spread * np.linspace(-2, 2, 30)]
    expected = np.r_[np.nan if is_absent else 0, values[1:]]
    np.testing.assert_array_equal(_region(tmp_path, name, values), expected)


@pytest.mark.parametrize(
    ("name", "value"), [("lh_a_thickness", -2.4), ("lh_a_thickness", 24), ("a", -1), ("a", 999)]
)
def test_an_impossible_regional_value_is_refused(tmp_path, name, value):
    with pytest.raises(InputError, match=f"line 2, column {name}: {value} cannot have been"):
        _region(tmp_path, name, np.r_[value, np.linspace(2, 3, 9)])


def test_head_sizes_in_two_units_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"ICV on t\.tsv line 6, .* about 0\.001 times"):
        _design(tmp_path, "ICV", "1400000 1450000 1500000 1620000 1380 1510")


def test_a_zero_in_a_scan_s_own_table_is_missing(tmp_path):
    for k in range(4):
        (tmp_path / f"{k}.tsv").write_text(f"name\tThickAvg\ncuneus\t2.{k}\npole\t{k}\n")
    listing = pd.DataFrame({"path": [f"{k}.tsv" for k in range(4)]})
    listing.to_csv(tmp_path / "scans.tsv", index=False)
    study = read_study(read_listing(tmp_path / "scans.tsv"), Question("1", "1"))
    space = RegionFiles(tmp_path, study.scans, ["ThickAvg"])
    np.testing.assert_array_equal(
        [space.read(scan)[1, 0] for scan in study.scans], [np.nan, 1, 2, 3]
    )
