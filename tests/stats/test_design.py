import numpy as np
import pytest

from morphosphere.core import InputError, Table
from morphosphere.stats import build_design


def _table(**columns):
    cells = {name: text.split() for name, text in columns.items()}
    return Table(cells, [f"line {row + 2}" for row in range(len(next(iter(cells.values()))))])


PEOPLE = _table(
    group="patient control Patient control patient CONTROL control patient",
    age="30 41 25 63 52 38 47 29",
    sex="M m Male F female f M F",
    site="1 2 3 1 2 3 1 2",
    code="1 2 1 2 1 1 2 2",
)


def test_spellings_of_a_level_merge_and_the_sign_is_stated():
    design = build_design(PEOPLE, "group + age + sex", "group")
    assert design.levels == {"group": ["control", "patient"], "sex": ["F", "M"]}
    assert design.meaning == "group patient is higher than control"
    np.testing.assert_array_equal(design.matrix[:, design.tested], [1, 0, 1, 0, 1, 0, 0, 1])
    np.testing.assert_array_equal(design.matrix[:, 3], [1, 1, 1, 0, 0, 0, 1, 0])


@pytest.mark.parametrize(
    ("formula", "contrast", "reference", "meaning"),
    [
        ("group", "group", {"group": "Patient"}, "group control is higher than patient"),
        ("~ Age + sex", "age", {}, "values rise with Age"),
        ("code", "code", {}, "code 2 is higher than 1"),
        ("C(site)", "site[3]", {}, "site 3 is higher than 1"),
        (
            "group * age",
            "group",
            {},
            "group patient is higher than control, where age = 40.62 (its mean)",
        ),
        (
            "group * age",
            "age:group",
            {},
            "the slope of age is higher in group patient than in control",
        ),
        (
            "group * sex",
            "group:sex",
            {},
            "sex M minus F is higher in group patient than in control",
        ),
        ("1", "Intercept", {}, "the mean is above zero"),
        ("0 + group", "group[patient]", {}, "the mean of group patient is above zero"),
    ],
)
def test_what_a_positive_effect_means(formula, contrast, reference, meaning):
    assert build_design(PEOPLE, formula, contrast, reference).meaning == meaning


@pytest.mark.parametrize(
    ("contrast", "tested"),
    [
        ("site", [1, 2]),
        ("site[3]; age", [2, 3]),
        ("lateVsMid = site[3] - site[2]", [[0, -1, 1, 0]]),
        ("site[1] - site[2]", [[0, -1, 0, 0]]),
        ("0.5*site[2] + .5 * site[3] - site[1], 10*age", [[0, 0.5, 0.5, 0], [0, 0, 0, 10]]),
    ],
)
def test_a_contrast_is_a_term_columns_or_weights(contrast, tested):
    design = build_design(PEOPLE, "C(site) + age", contrast)
    np.testing.assert_array_equal(design.tested, tested)
    assert design.name == ("lateVsMid" if "=" in contrast else None)


def test_levels_may_hold_the_signs_of_a_contrast():
    table = _table(kind="a+ b-,c d a+ b-,c d")
    np.testing.assert_array_equal(
        build_design(table, "kind", "kind[b-,c] - kind[d]").tested, [[0, 1, -1]]
    )


@pytest.mark.parametrize(
    ("ages", "message"),
    [
        ("30 41 89+ 63", r"line 4, column age: '89\+' is not a plain number"),
        ("20-25 25-30 20-25 30-35", "line 2, column age: '20-25'"),
        ("30 unknown 25 63", "line 3, column age: 'unknown'"),
        ("1,250 1,300 1,100 1,400", "line 2, column age: '1,250'"),
        ("30 30 30.0 30", "age is constant"),
    ],
)
def test_a_numeric_column_never_turns_into_a_factor(ages, message):
    with pytest.raises(InputError, match=message):
        build_design(_table(age=ages), "age", "age")


def test_how_each_column_was_read_is_spelled_out():
    table = _table(site="1 2 3 1 2 3", town="Malm\u00f6 Malmo\u0308 Lund Lund Lund Malm\u00f6")
    read = build_design(table, "site + town", "town").variables
    assert (
        read["site"] == "a slope over 3 values from 1 to 3; write C(site) if they stand for groups"
    )
    assert read["town"] == "Lund (n = 3) as the reference; Malm\u00f6 (n = 3)"


def test_decimal_commas():
    design = build_design(_table(age="30,5 41 25,25 63"), "age", "age")
    np.testing.assert_array_equal(design.matrix[:, 1], [30.5, 41, 25.25, 63])


def test_collinear_columns_are_named():
    table = _table(age="1 2 3 5 8 9", months="12 24 36 60 96 108", sex="F M F F M M")
    with pytest.raises(InputError, match=r"collinear.*: age, months\. "):
        build_design(table, "age + months + sex", "sex")


@pytest.mark.parametrize(
    ("formula", "contrast", "message"),
    [
        ("group + weight", "group", "no column 'weight'"),
        ("group", "age", "not in the model"),
        ("C(site)", "site[4] - site[2]", "not in the model"),
        ("C(site)", "site[1]", "names a reference level"),
        ("C(site)", "site[2] - site[2]", "contrast is zero"),
        ("C(site)", "site[2], site[3], site[2] - site[3]", "repeats the others"),
        ("code", "code = 1", r"write code\[1\]"),
        ("thickness ~ group", "group", "right-hand side"),
        ("age * age", "age", "no powers"),
        (".", "age", "must name its columns"),
        ("group +", "group", "cannot be read"),
        ("group * age * sex", "group", "only 8 people"),
    ],
)
def test_a_bad_model_is_explained(formula, contrast, message):
    with pytest.raises(InputError, match=message):
        build_design(PEOPLE, formula, contrast)


@pytest.mark.parametrize(
    "shape", ["age + open({!r}, 'w')", "age + {{open({!r}, 'w')}}", "C(open({!r}, 'w'))"]
)
def test_a_formula_cannot_run_code(shape, tmp_path):
    with pytest.raises(InputError, match="cannot compute"):
        build_design(PEOPLE, shape.format(str(tmp_path / "made")), "age")
    assert not (tmp_path / "made").exists()


def test_a_code_for_a_missing_value_is_no_measurement():
    with pytest.raises(InputError, match="line 4, column age: -999 looks like a code"):
        build_design(_table(age="30 41 -999 63 -999"), "age", "age")
    for ages in ("70 41 99 63", "3 4 99.00 6"):
        assert build_design(_table(age=ages), "age", "age").matrix[2, 1] == 99


def test_a_factor_without_an_intercept_is_not_tested_against_zero_unasked():
    with pytest.raises(InputError, match=r"write 'code\[2\] - code\[1\]'"):
        build_design(PEOPLE, "0 + code", "code")
    assert build_design(PEOPLE, "0 + code", "code[1], code[2]").tested == [0, 1]
    with pytest.raises(InputError, match="cannot name Intercept"):
        build_design(_table(Intercept="3 4 5 9"), "Intercept", "Intercept")
