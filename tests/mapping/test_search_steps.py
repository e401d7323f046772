"""The parts that the searches on the sphere repeat most often."""

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import unit
from morphosphere.surface.mapping.coarsening import coarsen, finest_level, simplified
from morphosphere.surface.mapping.secants import Secants
from morphosphere.surface.registration.grid import grid
from morphosphere.surface.registration.lookup import looked_up, tabulated
from morphosphere.surface.registration.tracking import Tracker
from shapes import ellipsoid


def test_the_heading_is_that_of_the_dense_bfgs_formula(rng):
    """Nocedal and Wright's update of a scaled preconditioner, by the last four moves."""
    hessian, preconditioner = (m @ m.T + np.eye(12) for m in rng.normal(size=(2, 12, 12)) / 3)
    places = rng.normal(size=(7, 12))
    gradients = places @ hessian

    def vectors(gradient):
        return (v.reshape(4, 3).astype(np.float32) for v in (gradient, preconditioner @ gradient))

    secants = Secants(*vectors(gradients[0]))
    for start, end, gradient in zip(places, places[1:], gradients[1:], strict=False):
        secants.add(start.reshape(4, 3), end.reshape(4, 3), *vectors(gradient))
    heading, slope = secants.heading()

    moves, changes = np.diff(places, axis=0)[-4:], np.diff(gradients, axis=0)[-4:]
    inverse = preconditioner * (moves[-1] @ changes[-1])
    inverse /= changes[-1] @ preconditioner @ changes[-1]
    for move, change in zip(moves, changes, strict=True):
        across = np.eye(12) - np.outer(move, change) / (move @ change)
        inverse = across @ inverse @ across.T + np.outer(move, move) / (move @ change)
    # The memory is in single precision, and the numbers are near 1.
    np.testing.assert_allclose(heading.ravel(), inverse @ gradients[-1], atol=1e-5)
    np.testing.assert_allclose(slope, gradients[-1] @ inverse @ gradients[-1], rtol=1e-5)


def test_a_table_gives_a_linear_map_in_every_direction(rng):
    axis, points = unit(rng.normal(size=3)), grid(3).vertices
    turns = np.array([np.eye(3), *Rotation.random(3, rng=rng).as_matrix()])
    found = looked_up(tabulated(grid(4).vertices @ axis), points, turns)
    # Cells of a degree are bent where they cross an edge of the octahedron.
    np.testing.assert_allclose(found, (axis @ turns) @ points.T, atol=5e-3)


def test_tracked_weights_lead_back_to_the_points(rng):
    points = unit(rng.normal(size=(500, 3)))
    tracker = Tracker(3, points)
    for shift in (0, 0.02, 5):
        points = unit(points + shift * rng.normal(size=points.shape))
        corners, weights = tracker.locate(points)
        assert weights.min() >= 0
        found = np.einsum("nk,nki->ni", weights, grid(3).vertices[corners])
        np.testing.assert_allclose(unit(found), points, atol=1e-9)


def test_sharing_the_first_passes_does_not_change_a_simplified_mesh():
    surface = ellipsoid(6)
    direct = coarsen(finest_level(surface)[0], 12_000)[0]
    np.testing.assert_array_equal(simplified(surface, 12_000).coarse.mesh.faces, direct.mesh.faces)
