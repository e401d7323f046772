"""The nodes, on planted and on real data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pyriemann.geometry.mean import mean_riemann
from scipy import stats
from scipy.spatial.transform import Rotation

from datasets import morphosphere
from morphosphere import manifolds as m
from morphosphere.core import InputError
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes import node_named
from morphosphere.io.arrays import read_array
from spaces import cloud, random_points, random_steps


@pytest.fixture
def run(tmp_path):
    return lambda name, **given: execute(node_named(name), out_dir=tmp_path / name, **given)


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        if isinstance(content, np.ndarray):
            np.save(tmp_path / name, content)
        else:
            pd.DataFrame(content).to_csv(tmp_path / name, sep="\t", index=False)
        return tmp_path / name

    return save


def table(path):
    return pd.read_csv(path, sep="\t")


def test_the_command_averages_each_voxel(saved, tmp_path, rng):
    points = cloud(m.SPD(3), rng, 1, 9, 4).astype("f4")
    morphosphere("frechet-mean", saved("p.npy", points), "--manifold", "spd", "--out-dir", tmp_path)
    expected = mean_riemann(points.swapaxes(0, 1).astype(float))
    assert_allclose(np.load(tmp_path / "mean.npy"), expected, atol=1e-6)


def test_a_points_p_is_that_of_hotellings_test_against_the_others(run, saved, rng):
    first, *others = points = rng.normal(size=(8, 3))
    gap = first - np.mean(others, axis=0)
    t_squared = 7 / 8 * gap @ np.linalg.solve(np.cov(others, rowvar=False), gap)
    found = run("frechet_mean", points=saved("p.npy", points), manifold="euclidean")
    assert table(found.distances).p[0] == pytest.approx(stats.f.sf(t_squared * 4 / 18, 3, 4))


def test_an_outlier_gets_the_least_p_and_does_not_move_the_median(run, saved, rng):
    points = m.Rotations(3).unchart(np.eye(3), random_steps(m.Rotations(3), rng, 0.02, 60))
    points[17] = Rotation.from_rotvec([2, 0, 0]).as_matrix()
    found = run("frechet_mean", points=saved("p.npy", points), manifold="so3", power=1)
    assert Rotation.from_matrix(np.load(found.mean)).magnitude() < 0.01
    assert table(found.distances).query("p < 1e-6")["index"].tolist() == [17]


@pytest.mark.parametrize(
    ("array", "manifold", "message"),
    [
        (np.eye(3), "spd", "is a matrix"),
        (np.zeros((5, 3, 4)), "spd", r"shape \(4, 4\)"),
        (np.zeros((5, 3, 3)), "spd", "index 0 is not positive definite"),
        (np.zeros((0, 3)), "sphere", "holds 0"),
        (np.zeros((5, 3), complex), "sphere", "real numbers"),
        (np.array([{}]), "sphere", "cannot be read"),
        (np.zeros((5, 3, 20)), "kendall", "one in each row"),
    ],
)
def test_unusable_arrays_are_refused(array, manifold, message, run, saved):
    with pytest.raises(InputError, match=f"p.npy.*{message}"):
        run("frechet_mean", points=saved("p.npy", array), manifold=manifold)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2\n3 4e0",
        "\ufeff1.5,-2\r\n\r\n3,4\r\n,\r\n",
        "# r\n1.5, -2\n3, 4",
        "1,5;-2\n3;4",
        "1,5\t-2\n3\t4",
        '"1,5",-2\n"3,0",4',
    ],
)
def test_matrices_as_people_save_them(text, tmp_path):
    (tmp_path / "matrix.csv").write_text(text, "utf-8")
    assert_allclose(read_array(tmp_path / "matrix.csv"), [[1.5, -2], [3, 4]])


def test_modes_rebuild_points_of_several_parts(run, saved, rng):
    space = m.RigidMotions(3, 25.0)
    points = space.unchart(random_points(space, rng, 2), random_steps(space, rng, 0.3, 5, 2))
    found = run("manifold_pca", points=saved("p.npy", points), manifold="se3")
    vectors = np.tensordot(table(found.scores).to_numpy()[:, 1:], np.load(found.modes), 1)
    assert_allclose(space.exp(np.load(found.mean), vectors), points, atol=1e-5)


def test_regression_joins_covariates_by_id(run, saved, rng):
    ages = rng.uniform(20, 80, 10)
    turns = Rotation.from_rotvec(np.outer(ages, [0, 0, 0.02])).as_matrix()
    files = {"path": [saved(f"sub-{n}.npy", turn).name for n, turn in enumerate(turns)]}
    people = pd.DataFrame({"participant_id": range(10), "age": ages})[::-1]
    given = {"table": saved("t.tsv", files), "covariates": saved("c.tsv", people)}
    found = run("geodesic_regression", **given, manifold="so3", formula="age")
    assert table(found.terms).distance_per_unit[0] == pytest.approx(0.02)
    assert_allclose(np.load(found.fitted), turns, atol=1e-7)


def test_a_paired_test_in_flat_space_is_hotellings(run, saved, rng):
    points = rng.normal(size=(20, 1, 3)) * 10 + rng.normal(size=(20, 2, 3)) + [[0], [0.5]]
    saved("p.npy", points.reshape(40, 3))
    rows = {"participant_id": np.arange(40) // 2, "path": "p.npy", "index": range(40)}
    rows = pd.DataFrame(rows | {"when": ["pre", "post"] * 20})[:39].sample(frac=1, random_state=0)
    model = {"formula": "when", "contrast": "when", "reference": ["when=pre"], "paired": True}
    found = run("manifold_test", table=saved("t.tsv", rows), manifold="euclidean", **model)
    changes = points[:19, 1] - points[:19, 0]
    mean = changes.mean(axis=0)
    assert found.t_squared == pytest.approx(19 * mean @ np.linalg.solve(np.cov(changes.T), mean))
    assert_allclose(np.load(found.effect), mean)
    assert_allclose(table(found.coordinates).t, stats.ttest_1samp(changes, 0).statistic, rtol=1e-6)
    assert table(found.left_out).to_numpy().tolist() == [[19, "has no pair"]]


def spines(rng, people=30):
    """Landmarks in LPS of chains whose first joint bends about the left-right axis."""
    bends, rows = rng.normal(10, 4, people), []
    for person, bend in enumerate(bends):
        pose = random_points(m.RigidMotions(3), rng)
        for level, turn in (("T12", bend), ("L1", 0), ("L2", 0)):
            places = np.array([[0, 0, 0, 1], [-15, -22, 0, 1], [15, -22, 0, 1]]) @ pose[:3].T
            rows.append([person, level, *(places * [-1, -1, 1]).flat])
            step = np.array([np.radians(turn), 0, 0, 0, 0, -30])
            pose = pose @ m.RigidMotions(3).unchart(np.eye(4), step)
    names = [f"{name}_{axis}" for name in ("body", "left", "right") for axis in "xyz"]
    return bends, pd.DataFrame(rows, columns=["participant_id", "level", *names])


def test_a_planted_bend_is_the_mean_and_the_only_mode(run, saved, rng):
    bends, rows = spines(rng)
    rows.iloc[1, 5:] = rows.iloc[1, [8, 9, 10, 5, 6, 7]].to_numpy()
    rows = pd.concat([rows.drop(index=5), rows[9:12]]).sample(frac=1, random_state=0)
    found = run("articulated_model", table=saved("v.tsv", rows), modes=1)
    assert (found.levels, found.explained) == ("T12 L1 L2", pytest.approx(1))
    assert table(found.left_out).why.tolist() == ["has an impossible joint L1-L2", "lacks L2"]
    joint = table(found.joints).iloc[0]
    expected = [bends[2:].mean(), bends[2:].std(ddof=1), -30]
    assert_allclose([joint.turn_x_degrees, joint.sd_turn_x_degrees, joint.shift_z_mm], expected)


def test_real_spines_curve_as_anatomy_says_and_change_with_posture(run, data):
    model = run("articulated_model", table=data / "spine/vertebrae.tsv", by="posture")
    joints = table(model.joints).set_index("from")
    # Lumbar lordosis tilts each lower vertebra forward; vertebrae lie about 3 cm apart.
    assert (joints.turn_x_degrees["L1":] < 0).all()
    assert joints.shift_z_mm.between(-40, -25).all()
    assert joints.turn_y_degrees.abs().max() < 1
    given = {"formula": "posture", "contrast": "posture", "paired": True, "permutations": 199}
    test = run("manifold_test", table=model.table, manifold="se3", **given)
    assert test.people > 400
    assert test.p == pytest.approx(1 / 200)


def test_real_connectomes_tell_the_groups_apart(run, data):
    folder = data / "connectomes"
    given = {"columns": ["FNC*"], "labels": folder / "train_labels.csv", "id_column": "Id"}
    imported = run("import_connectomes", table=folder / "train_FNC.csv", **given)
    assert table(imported.table).Class.value_counts().tolist() == [46, 40]
    first = pd.read_csv(folder / "train_FNC.csv").iloc[0]
    assert np.load(imported.table.with_suffix(".npy"))[0, 2, 1] == first.FNC28
    found = run(
        "manifold_predict", table=imported.table, manifold="spd", target="Class", permutations=199
    )
    assert found.p < 0.05


def test_the_intercept_cannot_be_tested(run, saved, rng):
    saved("p.npy", rng.normal(size=(8, 2)))
    rows = saved("t.tsv", {"participant_id": range(8), "path": "p.npy", "index": range(8)})
    with pytest.raises(InputError, match="not the intercept"):
        run("manifold_test", table=rows, manifold="euclidean", formula="1", contrast="Intercept")
