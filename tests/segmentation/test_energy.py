from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from morphosphere.core.errors import InputError
from morphosphere.segmentation import Energy, Weights, dice, surface_distances
from morphosphere.segmentation.energy import Minimum, graph_laplacian, neighbour_pairs
from morphosphere.segmentation.model import hardened
from morphosphere.segmentation.rasters import Grid, interpolation, scan_of
from morphosphere.segmentation.views import view_of
from phantoms import phantom

WEIGHTS = [Weights(0.7, 2.0), Weights(0.7, 2.0, 0.3), Weights(0, 50.0, 4.0)]


@pytest.fixture
def problem(rng):
    """Four regions on a ragged 3D mask, and the steps between its voxels found by brute force."""
    mask = rng.random((5, 4, 3)) < 0.85
    points, count = np.argwhere(mask), mask.sum()
    boundary = rng.random(count)
    first, second = map(np.concatenate, zip(*neighbour_pairs(mask), strict=True))
    laplacian = graph_laplacian(count, first, second, 1 - boundary[first])
    sampling = sparse.csr_array(rng.dirichlet(np.ones(20), count))
    energy = Energy(
        rng.normal(size=(count, 3)),
        laplacian,
        rng.normal(size=(count, 3)),
        rng.normal(size=(5, 20, 3)),
        sampling,
    )
    step = points[None] - points[:, None]
    return energy, boundary, np.nonzero((np.abs(step).sum(-1) == 1) & (step.sum(-1) == 1))


@pytest.mark.parametrize("trusted_alike", [True, False])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_the_optimum_is_cvxpys(problem, weights, trusted_alike, rng):
    energy, boundary, (here, ahead) = problem
    if not trusted_alike:
        energy = replace(energy, trust=rng.choice([0, 0.3, 5], (len(energy.mean), 1)))
    alpha, residual = cp.Variable(5), cp.Variable(energy.mean.shape)
    eta = (
        energy.mean
        + residual
        + sum(alpha[k] * (energy.sampling @ energy.modes[k]) for k in range(5))
    )
    steps = cp.multiply(np.sqrt(1 - boundary[here])[:, None], eta[ahead] - eta[here])
    total = cp.sum_squares(cp.multiply(np.sqrt(energy.trust), eta - energy.evidence))
    total += weights.gradient * cp.sum_squares(steps)
    total += weights.shape * cp.sum_squares(alpha)
    if np.isfinite(weights.residual):
        cp.Problem(cp.Minimize(total + weights.residual * cp.sum_squares(residual))).solve(
            cp.CLARABEL
        )
    else:
        cp.Problem(cp.Minimize(total), [residual == 0]).solve(cp.CLARABEL)
    found = energy.minimise(weights, tolerance=1e-12)
    assert found.converged
    # Clarabel stops at 1e-8.
    np.testing.assert_allclose(found.coordinates, eta.value, atol=1e-6)
    np.testing.assert_allclose(found.mode_weights, alpha.value, atol=1e-6)


@pytest.mark.parametrize("weights", WEIGHTS)
def test_the_start_does_not_matter_on_a_scan(trained, weights, rng):
    terms, scan = trained.model.terms, scan_of(phantom(50)[0])
    view = view_of(scan, terms.template, terms.template.finder.find(scan).pose)
    energy = terms.energy(view, terms.band(view))
    usual = energy.minimise(weights)
    for _ in range(3):
        wild = (rng.normal(0, 10, part.shape) for part in usual[:2])
        other = energy.minimise(weights, Minimum(*wild, 1.0, False))
        # Single precision, and a relative gradient of 1e-5.
        np.testing.assert_allclose(other.coordinates, usual.coordinates, atol=2e-3)


def test_weights_that_lose_strict_convexity_are_refused(problem):
    with pytest.raises(InputError, match="strictly convex"):
        problem[0].minimise(Weights(1.0, 0.0))


def test_hardened_probabilities_are_valid(rng):
    found = hardened(rng.dirichlet(np.full(6, 0.2), 500))
    assert found.min() == 0
    np.testing.assert_allclose(found.sum(axis=1), 1)


@pytest.mark.parametrize("shape", [(6, 5), (4, 6, 5)])
def test_interpolation_is_exact_for_a_linear_field(shape, rng):
    grid, mask = Grid(shape, np.diag([*rng.uniform(0.5, 2, len(shape)), 1])), np.ones(shape, bool)
    points, slope = rng.random((40, len(shape))) * grid.corners[-1], rng.normal(size=len(shape))
    found = interpolation(grid, points, mask) @ (grid.positions(mask) @ slope)
    np.testing.assert_allclose(found, points @ slope, atol=1e-5)


def test_scores_of_shifted_slabs():
    first, second = np.zeros((2, 1, 9, 12), int)
    first[..., 2], second[..., 5] = 1, 1
    first[..., 7:11], second[..., 8:12] = 2, 2
    np.testing.assert_allclose(dice(first, second, 4), [0, 0.75, np.nan])
    distances = surface_distances(first, second, 4, np.diag([1, 1, 2.0, 1]))
    np.testing.assert_allclose(distances, [[6, 6], [0.5, 2], [np.nan, np.nan]])
