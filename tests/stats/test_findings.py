import numpy as np
import pandas as pd
import pytest
from scipy import stats

from morphosphere.interfaces.nodes.glm_regions import glm_regions
from morphosphere.interfaces.nodes.manifold_test import manifold_test
from morphosphere.studies.glm.headline import p_text, with_limits

GROUP = np.repeat(["a", "b"], [20, 10])


def _table(folder, **columns):
    rows = pd.DataFrame({"participant_id": range(30), "group": GROUP} | columns)
    rows.to_csv(folder / "table.tsv", sep="\t", index=False)
    return folder / "table.tsv"


def _points(folder, points, formula="group", manifold="euclidean", **options):
    np.save(folder / "points.npy", points)
    table = _table(folder, path="points.npy", index=range(30), dose=np.arange(30) % 3)
    model = {"formula": formula, "contrast": formula, "permutations": 99}
    return manifold_test(table, out_dir=folder, manifold=manifold, **model, **options)


@pytest.mark.parametrize(
    ("formula", "contrast", "claim"),
    [
        ("group", "group", "group b is lower than a"),
        ("x", "x", "values fall with x"),
        ("group * x", "group:x", "the slope of x is lower in group b than in a"),
        ("group", "2*group[b]", "2*group[b] is below zero"),
        ("1", "Intercept", "the mean is below zero"),
        ("x + I(x**2)", "I(x**2)", "the coefficient of I(x**2) is negative"),
    ],
)
def test_a_negative_effect_is_put_in_words(tmp_path, rng, formula, contrast, claim):
    x = np.tile(np.linspace(1, 2, 10), 3)
    y = -(x**2) * (1 + (GROUP == "b") * ("group" in formula) * 3) + rng.normal(0, 0.01, 30)
    model = {"formula": formula, "contrast": contrast, "permutations": 99}
    found = glm_regions(_table(tmp_path, x=x, y=y), out_dir=tmp_path, columns=["y"], **model)
    assert f"regions, {claim}; most clearly at y" in found.finding


def test_a_finding_of_change_cannot_pass_for_one_of_size(tmp_path, rng):
    person, visit = np.divmod(np.arange(30), 2)
    ill = person < 7
    y = 100 + 50 * ill - 10 * ill * visit + rng.normal(size=30)
    columns = {"participant_id": person, "session_id": visit + 1, "years": visit, "y": y}
    table = _table(tmp_path, **columns, group=np.where(ill, "ill", "fit"))
    model = {"formula": "group", "contrast": "group", "time": "years", "change": "rate"}
    found = glm_regions(table, out_dir=tmp_path, columns=["y"], permutations=99, **model)
    assert "for the rate of change, group ill is lower than fit" in found.finding


def test_rounding_hides_neither_a_size_nor_a_near_miss():
    assert [p_text(p) for p in (0.05, 0.0504, 0.1234)] == ["0.05", "0.0504", "0.12"]
    assert with_limits(-1234.4, -2500, 0.012345) == "-1234 [-2500, 0.0123]"


def test_points_get_a_sentence_and_either_variance(tmp_path, rng):
    points = rng.normal(size=(30, 3)) * np.where(GROUP == "b", 3, 1)[:, None]
    points[20:, 1] -= 12
    for variance in ("equal", "auto"):
        found = _points(tmp_path, points, variance=variance)
        t = stats.ttest_ind(points[20:, 1], points[:20, 1], equal_var=variance == "equal")
        assert pd.read_csv(found.coordinates, sep="\t").t[1] == pytest.approx(t.statistic)
        assert found.finding.startswith("In the points as a whole, there is an effect of group[b]")
        difference = points[20:, 1].mean() - points[:20, 1].mean()
        assert f"group b is lower than a, the effect is {difference:.3g} [" in found.finding
    assert _points(tmp_path, points, "C(dose)").finding.startswith("Nothing is significant")


@pytest.mark.parametrize(("formula", "shape"), [("group", (2, 2)), ("C(dose)", (2, 2, 2))])
def test_points_of_one_dimension(tmp_path, rng, formula, shape):
    angles = rng.normal(0, 0.05, 30) - 0.5 * (GROUP == "b")
    turns = np.array([[[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]] for a in angles])
    found = _points(tmp_path, turns, formula, "so2")
    assert np.load(found.effect).shape == shape
    assert ("group b is lower than a" in found.finding) == (formula == "group")
