import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score, r2_score

from morphosphere.core import InputError
from morphosphere.core.harmonics import Spharm
from morphosphere.core.icosphere import icosphere
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.shape_align import shape_align
from morphosphere.interfaces.nodes.shape_modes import shape_modes
from morphosphere.io import read_table, write_coefficients
from morphosphere.stats import karhunen_loeve, predict
from morphosphere.surface import fit_spharm
from morphosphere.surface.shapes.placing import shape_vectors


def test_modes_are_scikit_learns_components_and_rebuild_the_shapes(rng):
    shapes = rng.normal(size=(12, 16, 3)) * rng.uniform(0.1, 3, (16, 1))
    modes, expected = karhunen_loeve(shapes), PCA(11).fit(shapes.reshape(12, -1))
    np.testing.assert_allclose(modes.variances, expected.explained_variance_)
    np.testing.assert_allclose(modes.axes.reshape(11, -1), expected.components_, atol=1e-9)
    np.testing.assert_allclose(modes.mean + np.tensordot(modes.scores, modes.axes, 1), shapes)
    rescanned = [0, 0, 0, *range(12)]
    np.testing.assert_allclose(
        karhunen_loeve(shapes[rescanned], rescanned).variances, modes.variances
    )


def test_shape_vectors_ignore_pose_and_measure_millimetres():
    ball = np.zeros((9, 3))
    ball[[3, 1, 2]] = np.sqrt(4 * np.pi / 3) * np.diag([-1, -1, 1])
    moved = Rotation.from_rotvec([0.3, -0.5, 0.2]).apply(12 * ball)
    moved[0] = 40
    small, large = shape_vectors([Spharm(10 * ball), Spharm(moved)])
    assert np.linalg.norm(large - small) == pytest.approx(2)


def test_planted_classes_and_numbers_are_predicted(rng):
    group, age = np.array(list("aaabc") * 12), rng.normal(50, 10, 60)
    features = rng.normal(size=(60, 20))
    features[:, :3] += np.c_[5 * (group == "b"), 5 * (group == "c"), age / 3]
    classes, number = (predict(features, target, permutations=99) for target in (group, age))
    assert classes.score == pytest.approx(balanced_accuracy_score(group, classes.predicted))
    assert number.score == pytest.approx(r2_score(age, number.predicted))
    assert (classes.score > 0.9, number.score > 0.7, classes.p, number.p) == (
        True,
        True,
        0.01,
        0.01,
    )
    assert classes.null_scores.mean() == pytest.approx(1 / 3, abs=0.03)


def test_nothing_is_learnt_from_a_persons_other_scans_or_from_a_confound(rng):
    found = []
    for seed in range(100):
        person, group = np.repeat(np.arange(24), 2), np.arange(24) % 2
        age = (group + rng.normal(size=24))[person, None]
        features = rng.normal(size=(24, 30))[person] + age
        found.append(
            predict(
                features, group[person], person, confounds=age, folds=3, permutations=19, seed=seed
            )
        )
    assert np.mean([one.score for one in found]) == pytest.approx(0.5, abs=0.04)
    assert sum(one.p <= 0.05 for one in found) <= stats.binom.ppf(0.995, 100, 0.05)


def test_features_are_fitted_without_the_people_that_they_are_tested_on(rng):
    person, seen = np.repeat(np.arange(10), 2), []

    def features(training):
        seen.append(set(person[training]))
        return rng.normal(size=(20, 4))

    found = predict(features, person % 2, person, permutations=1)
    assert seen == [set(np.flatnonzero(found.folds != fold)) for fold in range(5)]
    with pytest.raises(InputError, match="at most the 5 people in the smallest class"):
        predict(features, person % 2, person, folds=6)


def test_ids_with_punctuation_reach_the_modes(tmp_path, rng):
    rows = ["participant_id\tpath"]
    for person in ("002_S_0295", "002_S_0413", "a.b"):
        points = icosphere(3).vertices
        shape = fit_spharm(points * rng.uniform([5, 9, 14], [6, 10, 15]), points, degree=4).series
        rows.append(f"{person}\t{write_coefficients(tmp_path / f'{person}.npz', shape).name}")
    (tmp_path / "table.tsv").write_text("\n".join(rows))
    aligned = execute(
        shape_align, table=tmp_path / "table.tsv", size="keep", out_dir=tmp_path / "aligned"
    )
    modes = execute(shape_modes, table=aligned.members, out_dir=tmp_path / "modes")
    found = read_table(modes.scores, "participant_id")["participant_id"]
    assert set(found) == {"002_S_0295", "002_S_0413", "a.b"}
