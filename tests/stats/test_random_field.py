import numpy as np
import pytest
from scipy import io, ndimage, special, stats

from morphosphere.core import InputError, Mesh
from morphosphere.core.harmonics import harmonic_basis
from morphosphere.core.icosphere import icosphere
from morphosphere.stats import permutation_test, random_field_p

DESIGN = np.column_stack([np.ones(30), np.arange(30) % 3 == 1, np.arange(30) % 3 == 2])


def test_peaks_follow_worsleys_formula_with_surfstats_stored_edges(data):
    given = io.loadmat(data / "surfstat/thickness.mat", simplify_cells=True)
    stored = io.loadmat(data / "surfstat/thickness_slm.mat", simplify_cells=True)["slm"]
    faces, design = given["tri"].astype(int) - 1, stored["X"].astype(float)
    test = permutation_test(given["T"], design, 1, permutations=1, variance="equal")
    sides = np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], axis=-1).reshape(-1, 2))
    of_side = np.unique(sides, axis=0, return_inverse=True)[1].reshape(-1, 3)
    # A small patch, where the theory and not Bonferroni's bound decides.
    near = np.linalg.norm(given["coord"].T - given["coord"].T[np.abs(test.t).argmax()], axis=1) < 12
    near &= test.tested
    inside = of_side[near[faces].all(axis=1)]
    a, b, c = stored["resl"][inside].T
    area = np.sqrt(np.maximum(4 * a * b - (a + b - c) ** 2, 0)).sum() / 4
    edges, uses = np.unique(inside, return_counts=True)
    rim = np.sqrt(stored["resl"][edges[uses == 1]]).sum() / 2
    t = np.abs(test.t).max()
    tail = (1 + t**2 / 8) ** -3.5
    expected = (near.sum() - len(edges) + len(inside)) * stats.t.sf(t, 8) + rim * tail / (2 * np.pi)
    expected += area * (2 * np.pi) ** -1.5 * special.gamma(4.5) / (2 * special.gamma(4)) * t * tail
    values = np.where(near, given["T"], np.nan)
    patch = permutation_test(values, design, 1, permutations=1, variance="equal")
    found = random_field_p(patch, values, design, Mesh(given["coord"].T, faces)).min()
    bound = 2 * near.sum() * stats.t.sf(t, 8)
    assert 2 * expected < bound
    assert found == pytest.approx(2 * expected, rel=1e-5)


@pytest.mark.parametrize("columns", [1, [1, 2]])
@pytest.mark.parametrize("space", ["sphere", "voxels"])
def test_theory_and_permutation_agree_on_smooth_gaussian_fields(space, columns, rng):
    if space == "sphere":
        where = icosphere(4)
        values = rng.normal(size=(30, 81)) @ harmonic_basis(where.vertices, 8).T
    else:
        where = np.ones((20, 16, 18), bool)
        noise = rng.normal(size=(30, 44, 40, 42))
        values = ndimage.gaussian_filter(noise, (0, 4, 4, 4))[:, 12:-12, 12:-12, 12:-12].reshape(
            30, -1
        )
    values += np.outer(DESIGN[:, 1], np.exp(-np.arange(values.shape[1]) / 40)) * 3 * values.std()
    test = permutation_test(values, DESIGN, columns, permutations=2000, variance="equal")
    close = np.abs(test.p_fwe - 0.05).argmin()
    ratio = random_field_p(test, values, DESIGN, where)[close] / test.p_fwe[close]
    # Sampling the field on a lattice makes the theory a little conservative.
    assert 0.8 < ratio < 1.8


def test_theory_never_undercuts_the_bootstrap_unless_variances_are_said_to_be_equal(rng):
    where = icosphere(2)
    values = rng.normal(size=(30, 9)) @ harmonic_basis(where.vertices, 2).T + 2 * DESIGN[:, 1:2]
    values[0, :20] = np.nan
    test = permutation_test(values, DESIGN, 1, permutations=9)
    assert random_field_p(test, values, DESIGN, where).min() == 0.1
    test = permutation_test(values, DESIGN, 1, permutations=9, variance="equal")
    assert random_field_p(test, values, DESIGN, where)[:20].min() < 0.01


def test_theory_is_refused_where_its_assumptions_fail(rng):
    values = rng.normal(size=(30, 42, 2))
    test = permutation_test(values, DESIGN, 1, permutations=1)
    with pytest.raises(InputError, match="one scalar map per person"):
        random_field_p(test, values[..., 0], DESIGN, icosphere(1))
