import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from scipy import stats

from morphosphere.core import InputError, Table
from morphosphere.stats import build_design
from morphosphere.stats.formula import formula_variables

RNG = np.random.default_rng(5)
AGE, DOSE = RNG.uniform(20, 80, 40).round(1), RNG.uniform(1, 9, 40).round(2)
PATIENT = np.arange(40) % 2


def _table(**columns):
    cells = {name: [str(cell) for cell in own] for name, own in columns.items()}
    return Table(cells, [f"line {row + 2}" for row in range(len(next(iter(cells.values()))))])


PEOPLE = _table(
    age=AGE, dose=DOSE, group=np.array(["control", "patient"])[PATIENT], **{"a b.c": DOSE}
)


def _estimate(design, y):
    return np.linalg.lstsq(design.matrix, y)[0][design.tested]


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(age**2)", AGE**2),
        ("I(age^2 / 10 - -1)", AGE**2 / 10 + 1),
        ("np.log(age)", np.log(AGE)),
        ("log10(`a b.c` + 1)", np.log10(DOSE + 1)),
        ("center(age)", AGE - AGE.mean()),
        ("I(center(age) ** 2)", (AGE - AGE.mean()) ** 2),
        ("scale(sqrt(age))", stats.zscore(AGE**0.5, ddof=1)),
        ("I(dose / age)", DOSE / AGE),
    ],
)
def test_a_function_gives_its_column(term, expected):
    design = build_design(PEOPLE, f"group + {term}", term)
    np.testing.assert_allclose(design.matrix[:, design.tested], expected)


@pytest.mark.parametrize(
    "term", ["poly(age, 3)", "poly(age, degree=2)", "bs(age, df=5)", "bs(age, 4, degree=2)"]
)
def test_curves_are_those_of_formulaic(term):
    peer = model_matrix(term.replace("4,", "df=4,"), pd.DataFrame({"age": AGE})).to_numpy()
    for contrast in ("age", term):
        design = build_design(PEOPLE, term, contrast)
        np.testing.assert_allclose(design.matrix, peer, atol=1e-12)
        assert (design.tested, design.involved) == (list(range(1, peer.shape[1])), ["age"])


@pytest.mark.parametrize(
    ("contrast", "columns"),
    [
        ("age", ["age", "I(age**2)"]),
        ("age, I(age ** 2)", ["age", "I(age**2)"]),
        ("I(age^2)", ["I(age**2)"]),
        ("age:group", ["group[patient]:age", "group[patient]:I(age**2)"]),
    ],
)
def test_a_variable_stands_for_its_whole_curve(contrast, columns):
    design = build_design(PEOPLE, "group * (age + I(age**2))", contrast)
    assert [design.columns[i] for i in np.atleast_1d(design.tested)] == columns


def test_the_only_function_of_a_variable_is_tested_by_its_name():
    design = build_design(PEOPLE, "group + log(age)", "age")
    assert (design.meaning, design.slopes) == ("values rise with log(age)", ["log(age)"])


@pytest.mark.parametrize(
    ("formula", "gap", "age"),
    [
        ("group * age", lambda age: 3 - 0.1 * age, AGE.mean()),
        ("group * log(age)", np.log, AGE.mean()),
        ("group * (age + I(age**2))", np.square, AGE.mean()),
        ("group * poly(age, 2)", np.square, AGE.mean()),
        ("group * bs(age, df=4) + dose", lambda age: age**3, AGE.mean()),
        ("group * I(age - 30)", lambda age: 3 + age, 30),
    ],
)
def test_a_main_effect_is_the_gap_at_the_mean(formula, gap, age):
    design = build_design(PEOPLE, formula, "group")
    assert _estimate(design, PATIENT * gap(AGE)) == pytest.approx(gap(age))
    assert f"where age = {age:.4g}" in design.meaning


@pytest.mark.parametrize(
    ("formula", "contrast"), [("age", "1"), ("0 + group + age", "group[patient]")]
)
def test_a_mean_is_that_at_the_mean_age(formula, contrast):
    assert _estimate(build_design(PEOPLE, formula, contrast), AGE) == pytest.approx(AGE.mean())


def test_centring_changes_neither_a_model_nor_weights_that_name_an_age():
    design = build_design(PEOPLE, "dose + dose:age:group", "dose")
    np.testing.assert_allclose(design.matrix[:, 2:].sum(axis=1), DOSE * AGE)
    assert design.meaning.endswith("where age = 0 and group = control")
    design = build_design(PEOPLE, "group * age", "group[patient] + 30*group[patient]:age")
    assert design.tested @ np.linalg.lstsq(design.matrix, PATIENT * AGE)[0] == pytest.approx(30)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("age**2", r"write age \+ I\(age\*\*2\)"),
        (f"log(age - {AGE.min()})", f"line {AGE.argmin() + 2}: .* no finite value where age is"),
        ("I(age**9**9**9)", "no finite value"),
        ("log(group)", "needs numbers, but group holds groups"),
        ("bs(age, df=2)", "at least its degree"),
        ("poly(age, 1000)", "cannot compute"),
        ("poly(age, 2, 3)", "cannot compute"),
        ("I(age.__class__())", "cannot compute"),
        ("I(__import__('os'))", "cannot compute"),
        ("I([age for age in age])", "cannot compute"),
        ("log(age)(age)", "cannot be read"),
        ("log(age", "cannot be read"),
        ("log(weight)", "no column 'weight'"),
    ],
)
def test_what_is_not_listed_or_has_no_value_is_refused(term, message):
    with pytest.raises(InputError, match=message):
        build_design(PEOPLE, f"group + {term}", "group")


def _rescans(contrast, **covariates):
    person = np.repeat(np.arange(20), 2)
    table = _table(group=person % 2, visit=np.tile([0, 1], 20), **covariates)
    formula = " + ".join(dict.fromkeys([contrast, *covariates]))
    return build_design(table, formula, contrast, people=[str(one) for one in person])


@pytest.mark.parametrize(
    ("name", "contrast"), [("size", "group"), ("size", "visit"), ("eTIV", "eTIV")]
)
def test_a_variable_that_is_only_measured_again_is_the_mean_of_the_person(name, contrast):
    size = np.repeat(AGE[:20], 2) + np.random.default_rng(0).normal(0, 1, 40)
    design = _rescans(contrast, **{name: size})
    np.testing.assert_allclose(design.matrix[:, -1], np.repeat(size.reshape(-1, 2).mean(axis=1), 2))
    assert "each person's mean" in design.variables[name]


@pytest.mark.parametrize(
    ("name", "values", "contrast"),
    [
        ("AgeAtScan", np.repeat(AGE[:20], 2) + (np.arange(40) == 1), "group"),
        ("weight", np.repeat(AGE[:20], 2) + np.tile([0, 1], 20) * DOSE / 5, "group"),
        ("mood", DOSE, "group"),
        ("score", np.repeat(AGE[:20], 2) + DOSE / 9, "score"),
    ],
)
def test_what_really_changes_or_is_tested_keeps_its_values(name, values, contrast):
    np.testing.assert_allclose(_rescans(contrast, **{name: values}).matrix[:, -1], values)


def test_a_product_of_long_sums_is_refused_before_it_is_multiplied_out():
    sums = ["(" + " + ".join(f"x{k}_{i}" for i in range(10)) + ")" for k in range(8)]
    with pytest.raises(InputError, match="too many sums"):
        formula_variables(":".join(sums))
    assert len(formula_variables(" + ".join(sums))) == 80
