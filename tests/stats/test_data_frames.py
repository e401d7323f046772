"""A pandas DataFrame serves wherever a design wants a table."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

from morphosphere.core import InputError, as_frame, as_table
from morphosphere.stats import build_design, permutation_test
from morphosphere.studies import Question, read_listing, read_study


@pytest.fixture
def people(rng):
    stage = pd.Categorical([3, 1, 2] * 8, categories=[4, 3, 2, 1])
    columns = {"group": ["b", "a"] * 12, "age": rng.uniform(20, 80, 24), "stage": stage}
    ids = pd.Index([f"{k:02}" for k in rng.permutation(24)], name="participant_id")
    return pd.DataFrame(columns | {"y": rng.normal(size=24)}, ids)


def test_a_design_from_a_data_frame_gives_the_t_of_statsmodels(people):
    design = build_design(people, "group + age + stage", "group", people=people.index)
    test = permutation_test(
        people[["y"]], design.matrix, design.tested, variance="equal", permutations=10
    )
    fit = ols("y ~ group + age + C(stage)", people.astype({"stage": int})).fit()
    np.testing.assert_allclose(test.t, fit.tvalues["group[T.b]"], rtol=1e-6)
    assert design.levels["stage"][0] == "3"
    assert build_design(people, "stage", "stage", {"stage": "2"}).levels["stage"][0] == "2"


def test_a_gap_is_refused_with_the_label_of_its_row(people):
    people.loc["07", "age"] = np.nan
    with pytest.raises(InputError, match="row 07"):
        build_design(people, "group + age", "group")


def test_a_table_converts_back_with_its_numbers_gaps_and_leading_zeros(people):
    people.loc["07", "age"] = np.nan
    back = as_frame(as_table(people))
    assert back.participant_id.tolist() == people.index.tolist()
    np.testing.assert_allclose(back[["age", "y"]], people[["age", "y"]], rtol=1e-12)


def test_a_test_becomes_a_frame_with_the_limits_of_statsmodels(people):
    design = build_design(people, "group + age", "group")
    data = people[["y"]].assign(constant=1.0)
    found = permutation_test(data, design, variance="equal", permutations=10).to_frame(data.columns)
    limits = ols("y ~ group + age", people).fit().conf_int().loc["group[T.b]"]
    np.testing.assert_allclose(found.loc["y", ["effect_low", "effect_high"]], limits, rtol=1e-6)
    assert found.loc["constant"].drop("counts").isna().all()
    np.testing.assert_allclose(design.to_frame()["age"], people["age"])


def test_data_in_another_order_than_the_design_are_refused(people):
    with pytest.raises(InputError, match="in another order"):
        permutation_test(people[["y"]].sort_index(), build_design(people, "group", "group"))


def test_data_by_id_are_not_paired_by_position_with_a_column_of_ids(people):
    design = build_design(people.reset_index(), "group", "group")
    found = permutation_test(people[["y"]], design, permutations=9).to_frame()
    assert found.effect[0] == pytest.approx(ols("y ~ group", people).fit().params["group[T.b]"])
    with pytest.raises(InputError, match="in another order"):
        permutation_test(people[["y"]].sort_index().rename("sub-{}".format), design)


def test_a_mark_for_a_missing_value_is_no_level(people):
    with pytest.raises(InputError, match="group"):
        build_design(people.assign(group=["?", "?", *people.group[2:]]), "group + age", "age")


def test_a_study_joins_frames_by_id_and_keeps_their_reference(people):
    people["group"] = pd.Categorical(people["group"], ["b", "a"])
    maps = pd.DataFrame({"path": [f"sub-{who}.mgh" for who in sorted(people.index)]})
    study = read_study(read_listing(maps), Question("group + age", "group"), people)
    assert study.design.levels["group"] == ["b", "a"]
    np.testing.assert_allclose(study.design.values["age"], people.sort_index()["age"])
