import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import unit
from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.io.fsaverage import fsaverage_map, fsaverage_sphere, fsaverage_surface
from morphosphere.surface.distortion import distortion, stored_folds
from morphosphere.surface.mapping.sphere_map import sphere_map
from morphosphere.surface.registration.cohort import build_template
from morphosphere.surface.registration.form import form_of
from morphosphere.surface.registration.register import register
from morphosphere.surface.registration.symmetric import as_left, symmetric_template
from morphosphere.surface.registration.template import (
    Template,
    template_from_maps,
    template_from_surface,
)
from morphosphere.surface.registration.untangle import untangled
from shapes import ellipsoid

SPHERE = fsaverage_sphere()
EDGE = 0.038


@pytest.fixture(scope="module")
def white():
    return fsaverage_surface("white", "L")


@pytest.fixture(scope="module")
def itself(white):
    return template_from_surface(white, SPHERE)


def fsaverage(hemi, *, with_white=True):
    maps = fsaverage_map("sulc", hemi), fsaverage_map("curv", hemi)
    return template_from_maps(
        SPHERE, *maps, fsaverage_surface("white", hemi) if with_white else None
    )


def warped(amplitude, phase=1.0):
    points = SPHERE.vertices
    return SPHERE.with_vertices(unit(points + amplitude * np.sin(3 * points[:, [1, 2, 0]] + phase)))


def error(sphere):
    return np.linalg.norm(sphere.vertices - SPHERE.vertices, axis=1).mean()


@pytest.mark.parametrize("seed", range(8))
def test_any_rotation_is_undone(white, itself, seed):
    turn = Rotation.random(rng=seed)
    sphere = SPHERE.with_vertices(100 * turn.apply(SPHERE.vertices))
    result = register(white, sphere, itself, rigid_only=True)
    assert (Rotation.from_matrix(result.rotation) * turn).magnitude() < EDGE / 10
    np.testing.assert_allclose(
        100 * result.sphere.vertices, sphere.vertices @ result.rotation.T, atol=1e-9
    )
    assert not result.failed


def test_a_surface_registered_to_itself_stays(white, itself):
    assert error(register(white, SPHERE, itself).sphere) < EDGE / 20


@pytest.mark.parametrize("seed", range(3))
def test_a_known_warp_is_undone(white, itself, seed):
    start = warped(0.1, phase=seed)
    sphere = start.with_vertices(Rotation.random(rng=seed).apply(start.vertices))
    result = register(white, sphere, itself)
    assert result.converged
    assert distortion(white, result.sphere).folds == 0
    # The pattern says little about sliding along a sulcus, so some of the warp stays.
    assert error(result.sphere) < error(start) / 4


def test_stiffness_trades_the_match_against_distortion(white, itself):
    start = warped(0.1)
    stiff, soft = (register(white, start, itself, stiffness=value) for value in (100, 0.1))
    assert stiff.score < soft.score
    assert distortion(start, stiff.sphere).edge < distortion(start, soft.sphere).edge


@pytest.mark.parametrize("name", ["white", "pial"])
def test_fsaverage_finds_its_own_sphere(name):
    surface = fsaverage_surface(name, "R")
    result = register(surface, sphere_map(surface).sphere, fsaverage("R"))
    assert not result.failed
    # Averaging shrank the surface unevenly, so it is not quite what its maps describe.
    assert error(result.sphere) < 1.5 * EDGE


@pytest.mark.parametrize(
    ("rigid_only", "with_white"), [(False, True), (False, False), (True, True)]
)
def test_the_wrong_side_and_other_shapes_are_flagged(white, rigid_only, with_white):
    left, right = (fsaverage(hemi, with_white=with_white) for hemi in "LR")
    assert register(white, SPHERE, right, rigid_only=rigid_only).failed
    for shape in (ellipsoid(3), icosphere(0)):
        assert register(shape, sphere_map(shape).sphere, left, rigid_only=rigid_only).failed


def test_the_form_of_a_surface_ignores_its_pose_size_and_stretch(white, rng):
    """The fit undoes any affine map, a mirroring one too, and turns the normals with it."""
    linear = Rotation.random(rng=rng).as_matrix() * [-2.0, 3.0, 2.5]
    own, moved = form_of(white), form_of(white.with_vertices(white.vertices @ linear + 40))
    for bend in (False, True):
        fitted = moved.fitted_to(own, SPHERE.vertices, bend=bend)
        np.testing.assert_allclose(fitted.columns, own.columns, atol=1e-6)


def test_the_symmetric_template_of_mirror_images_is_the_left_one(white):
    left = fsaverage("L")
    mirrored = as_left(SPHERE, "R"), left.depth, left.curvature, as_left(white, "R")
    found = symmetric_template(left, template_from_maps(*mirrored))
    # The right one is interpolated twice, which blurs it a little.
    assert np.corrcoef(found.depth, left.depth)[0, 1] > 0.995
    assert np.linalg.norm(found.white - white.vertices, axis=1).mean() < 0.5


def test_a_template_may_be_denser_than_the_grid(white):
    maps = (fsaverage_map(name, "L", "41k") for name in ("sulc", "curv"))
    dense = template_from_maps(fsaverage_sphere("41k"), *maps)
    assert error(register(white, SPHERE, dense, rigid_only=True).sphere) < EDGE / 2


def test_places_of_high_variance_do_not_pull(white, itself):
    """The template is wrong in the north, and says so."""
    wrong = template_from_surface(white, warped(0.1))
    north = SPHERE.vertices[:, 2] > 0
    maps = [np.where(north, getattr(wrong, n), getattr(itself, n)) for n in ("depth", "curvature")]
    variance = np.where(north, 1.0, 0.0)
    told = register(white, SPHERE, Template(SPHERE, *maps, variance, variance))
    assert error(told.sphere) < error(register(white, SPHERE, Template(SPHERE, *maps)).sphere)


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_opened_locally(seed):
    rng = np.random.default_rng(seed)
    points = SPHERE.vertices.copy()
    chosen = rng.choice(len(points), 20)
    points[chosen] = unit(points[chosen] + EDGE * rng.normal(size=(20, 3)))
    points[points[:, 2] > 0.995] *= [-1, 1, 1]
    assert stored_folds(SPHERE.with_vertices(points)).any()
    result = untangled(SPHERE.with_vertices(points))
    assert np.linalg.det(result.vertices[result.faces]).min() > 0
    assert (result.vertices != points).any(axis=1).mean() < 0.05


def test_a_sphere_with_folds_registers_without_any(white, itself):
    points = SPHERE.vertices.copy()
    points[SPHERE.faces[500, :2]] = points[SPHERE.faces[500, 1::-1]]
    for rigid_only in (False, True):
        result = register(white, SPHERE.with_vertices(points), itself, rigid_only=rigid_only)
        assert distortion(white, result.sphere).folds == 0


def test_a_hopeless_sphere_is_refused():
    sphere = icosphere(4)
    with pytest.raises(ConvergenceError, match="folded"):
        untangled(sphere.with_vertices(sphere.vertices * [1, 1, -1]))


def test_the_template_of_opposite_warps_lies_between_them(white):
    subjects = [(white, warped(amplitude)) for amplitude in (0.05, -0.05)]
    result = build_template(subjects, rounds=3)
    assert result.scores.shape == (3, 2)
    assert result.scores[-1].min() > 0.99
    assert error(register(white, SPHERE, result.template).sphere) < error(subjects[0][1]) / 4


def test_the_order_of_subjects_changes_nothing(white):
    subjects = [(white, warped(0.05, phase)) for phase in range(3)]
    forward, backward = (build_template(order, rounds=1) for order in (subjects, subjects[::-1]))
    np.testing.assert_array_equal(forward.scores, backward.scores[:, ::-1])
    np.testing.assert_array_equal(forward.template.on_grid(), backward.template.on_grid())


def test_bad_arguments_are_refused(white, itself):
    good = itself.depth
    for maps, message in [
        ((good[:-1], good), "shape"),
        ((good, good * np.nan), "NaN"),
        ((0 * good, good), "constant"),
        ((good, good, good**2), "both"),
        ((good, good, good, good), "negative"),
    ]:
        with pytest.raises(InputError, match=message):
            Template(SPHERE, *maps)
    with pytest.raises(InputError, match="not a sphere"):
        register(white, white, itself)
    with pytest.raises(InputError, match="stiffness"):
        register(white, SPHERE, itself, stiffness=0)
    with pytest.raises(InputError, match="2 subjects"):
        build_template([(white, SPHERE)])
    with pytest.raises(InputError, match="subject 2 of 2"):
        build_template([(white, SPHERE), (white, icosphere(2))])


DIGEST = """
import hashlib
from morphosphere.io.fsaverage import *
from morphosphere.surface.mapping.sphere_map import sphere_map
from morphosphere.surface.registration.register import register
from morphosphere.surface.registration.template import template_from_maps
surface = fsaverage_surface("pial", "L", "41k")
maps = (fsaverage_map(name, "L") for name in ("sulc", "curv"))
template = template_from_maps(fsaverage_sphere(), *maps, fsaverage_surface("white", "L"))
result = register(surface, sphere_map(surface).sphere, template)
print(hashlib.sha256(result.sphere.vertices.tobytes() + result.depth.tobytes()).hexdigest())
"""


def test_the_number_of_threads_changes_no_bit():
    def digest(threads):
        environment = os.environ | {"OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        return subprocess.check_output([sys.executable, "-c", DIGEST], env=environment)

    assert digest("1") == digest("2")
