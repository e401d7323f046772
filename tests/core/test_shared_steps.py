"""The PCA, Procrustes alignment and words for sides that every method shares."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from sklearn.decomposition import PCA

from morphosphere.core.pca import leading_axes, principal_axes
from morphosphere.core.sides import side_of
from morphosphere.surface.procrustes import mean_shape


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_both_ways_to_principal_axes_agree_with_scikit_learn(shape, rng):
    """It too makes each axis's largest entry positive."""
    rows = rng.normal(size=shape)
    rows -= rows.mean(axis=0)
    peer = PCA(4, svd_solver="full").fit(rows)
    for axes, squares in (principal_axes(rows), leading_axes(rows, 4)):
        np.testing.assert_allclose(axes[:4], peer.components_, atol=1e-10)
        np.testing.assert_allclose(squares[:4], peer.singular_values_**2)


def test_the_mean_of_moved_copies_is_the_shape_in_their_mean_pose(rng):
    shape = rng.normal(size=(40, 3)) * [9, 4, 2]
    shape -= shape.mean(axis=0)
    turns, shifts = Rotation.from_rotvec(rng.normal(0, 0.5, (6, 3))), rng.normal(0, 20, (6, 1, 3))
    mean = mean_shape(shape @ turns.as_matrix().mT + shifts)
    np.testing.assert_allclose(pdist(mean), pdist(shape))
    np.testing.assert_allclose(mean, turns.mean().apply(shape) + shifts.mean(axis=0), atol=1e-9)


def test_a_side_is_a_whole_word_in_any_case():
    assert {side_of(word) for word in ("L", "l", "lh", "LH", "Left")} == {"L"}
    assert {side_of(word) for word in ("R", "r", "rh", "Rh", "RIGHT")} == {"R"}
    assert {side_of(word) for word in ("", "lateral", "lr", "bright")} == {None}
