import numpy as np
import pytest
from sklearn.decomposition import PCA

from morphosphere import segmentation as s
from morphosphere.core.errors import InputError


@pytest.mark.parametrize("parts", [2, 3, 25])
def test_ilr_is_an_isometric_isomorphism(parts, rng):
    p, q = rng.dirichlet(np.ones(parts), (2, 50))
    np.testing.assert_allclose(s.ilr_inverse(s.ilr(p)), p, rtol=1e-10)
    np.testing.assert_allclose(s.ilr(s.perturb(p, q)), s.ilr(p) + s.ilr(q), atol=1e-10)
    np.testing.assert_allclose(s.ilr(s.power(p, -2.5)), -2.5 * s.ilr(p), atol=1e-10)
    np.testing.assert_allclose(s.aitchison_inner(p, q), np.sum(s.ilr(p) * s.ilr(q), 1), atol=1e-10)
    # Aitchison's own form of the distance, over all pairs of parts.
    ratios = np.log(p[:, :, None] / p[:, None]) - np.log(q[:, :, None] / q[:, None])
    exact = np.sqrt(np.sum(ratios**2, axis=(1, 2)) / (2 * parts))
    np.testing.assert_allclose(s.aitchison_distance(p, q), exact)
    np.testing.assert_allclose(np.linalg.norm(s.ilr(p) - s.ilr(q), axis=1), exact)


def test_values_worked_by_formula():
    np.testing.assert_allclose(s.perturb([0.2, 0.8], [0.75, 0.25]), [3 / 7, 4 / 7])
    np.testing.assert_allclose(s.power([1 / 3, 2 / 3], 2), [0.2, 0.8])
    np.testing.assert_allclose(s.ilr([0.8, 0.2]), [np.log(4) / np.sqrt(2)])
    np.testing.assert_allclose(s.log_odds([0.5, 0.3, 0.2]), np.log([2.5, 1.5]))
    np.testing.assert_allclose(s.log_odds_inverse(np.log([2.5, 1.5])), [0.5, 0.3, 0.2])


def test_the_order_of_regions_changes_log_odds_distances_but_not_ilr_ones():
    pair = np.array([[0.8, 0.1, 0.1], [1 / 3, 1 / 3, 1 / 3]])
    ilr, odds = (
        [np.linalg.norm(np.subtract(*chart(p))) for p in (pair, pair[:, ::-1])]
        for chart in (s.ilr, s.log_odds)
    )
    assert ilr[0] == pytest.approx(ilr[1])
    assert odds == pytest.approx([np.log(8), np.sqrt(2) * np.log(8)])


def test_any_coordinates_give_probabilities_and_crisp_labels_are_refused(rng):
    found = s.ilr_inverse(rng.normal(0, 1e4, (100, 5)))
    assert found.min() >= 0
    np.testing.assert_allclose(found.sum(axis=1), 1)
    with pytest.raises(InputError, match="Soften"):
        s.ilr(np.eye(3))
    np.testing.assert_allclose(s.soften(np.eye(2), 0.1), [[0.95, 0.05], [0.05, 0.95]])


@pytest.mark.parametrize(
    ("space", "chart"), [("ilr", s.ilr), ("log-odds", s.log_odds), ("simplex", np.asarray)]
)
def test_pca_equals_scikit_learns_and_only_the_simplex_one_leaves_the_simplex(space, chart, rng):
    maps = s.soften(np.eye(3)[rng.integers(3, size=(8, 6, 5))], 0.05)
    ours, peer = s.segmentation_pca(maps, space), PCA(7).fit(chart(maps).reshape(8, -1))
    np.testing.assert_allclose(ours.variances, peer.explained_variance_)
    np.testing.assert_allclose(
        abs(ours.modes.reshape(7, -1) @ peer.components_.T), np.eye(7), atol=1e-8
    )
    np.testing.assert_allclose(ours.probabilities(ours.weights(maps[3])), maps[3], atol=1e-10)
    far = ours.probabilities(3 * np.sqrt(ours.variances))
    assert (far.min() < 0) == (space == "simplex")
