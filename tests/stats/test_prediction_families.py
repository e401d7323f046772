import numpy as np
import pandas as pd
import pytest

from morphosphere.core import InputError
from morphosphere.interfaces.nodes.manifold_predict import manifold_predict
from morphosphere.stats import predict
from morphosphere.stats.prediction import _shuffled

PAIR = np.arange(60) // 2


@pytest.mark.parametrize("target", ["group", "age"])
def test_a_twin_does_not_give_the_answer_away(tmp_path, rng, target):
    np.save(tmp_path / "points.npy", rng.normal(size=(30, 80))[PAIR])
    columns = {"participant_id": range(60), "path": "points.npy", "index": range(60)}
    columns |= {"group": np.where(PAIR % 2, "a", "b"), "age": rng.uniform(20, 80, 30)[PAIR]}
    pd.DataFrame(columns | {"family_id": PAIR}).to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    given = {"out_dir": tmp_path, "manifold": "euclidean", "target": target, "permutations": 99}
    found = manifold_predict(tmp_path / "t.tsv", **given)
    folds = pd.read_csv(found.predictions, sep="\t")
    assert folds.groupby(folds.participant_id // 2).fold.nunique().max() == 1
    assert found.p > 0.05
    assert "30 families" in found.notes
    assert manifold_predict(tmp_path / "t.tsv", ignore_columns=["family_id"], **given).p == 0.01


def test_families_are_shuffled_whole(rng):
    family = np.array([4, 0, 4, 1, 2, 1, 3, 3, 3])
    shuffled = _shuffled(np.tile(np.arange(9), (200, 1)), family, rng)
    assert (np.sort(shuffled) == np.arange(9)).all()
    assert not np.ptp(family[shuffled][:, [0, 2]], axis=1).any()
    assert [set(shuffled[:, k]) for k in (0, 1, 6)] == [{0, 2, 3, 5}, {1, 4}, {6, 7, 8}]


def test_each_fold_needs_a_family_of_each_class(rng):
    with pytest.raises(InputError, match="at most the 3 families in the smallest class"):
        predict(rng.normal(size=(60, 4)), PAIR < 3, families=PAIR)
