"""A pandas DataFrame serves wherever a design wants a table."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

from morphosphere.core import InputError, as_frame, as_table
from morphosphere.stats import build_design, permutation_test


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
