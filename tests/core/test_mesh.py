import numpy as np
import pytest
from mne.surface import _get_ico_surface

from morphosphere.core import InputError, Mesh, closed_surface
from morphosphere.core.icosphere import icosphere
from morphosphere.core.locate import SphereLocator
from morphosphere.core.topology import require_same_faces
from shapes import AXES, ellipsoid, random_directions, random_sphere, torus, with_slivers


@pytest.mark.parametrize("level", [5, 6, 7])
def test_icosphere_is_numbered_as_freesurfer_numbers_it(level):
    theirs, ours = _get_ico_surface(level), icosphere(level)
    np.testing.assert_array_equal(ours.faces, theirs["tris"])
    # FreeSurfer's tables hold four decimals.
    np.testing.assert_allclose(ours.vertices, theirs["rr"], atol=1e-4)


def test_area_and_volume_approach_the_formulas():
    assert ellipsoid(5).volume == pytest.approx(4 / 3 * np.pi * AXES.prod(), rel=1e-3)
    assert icosphere(5).vertex_areas.sum() == pytest.approx(4 * np.pi, rel=1e-3)


@pytest.mark.parametrize("share_reversed", [0.0, 0.3, 1.0])
def test_any_winding_comes_out_outward(share_reversed, rng):
    sphere = random_sphere(300)
    reverse = rng.random(len(sphere.faces)) < share_reversed
    mixed = Mesh(sphere.vertices, np.where(reverse[:, None], sphere.faces[:, ::-1], sphere.faces))
    wound = closed_surface(mixed)
    assert (np.linalg.det(wound.vertices[wound.faces]) > 0).all()
    np.testing.assert_array_equal(wound.vertices, sphere.vertices)


def test_slivers_and_duplicate_positions_are_accepted():
    mesh = with_slivers(ellipsoid(3), share=0.1)
    assert (mesh.face_areas == 0).any()
    np.testing.assert_array_equal(closed_surface(mesh).faces, mesh.faces)


def _two_balls(shared_vertex):
    ball = icosphere(1)
    faces = np.vstack([ball.faces, ball.faces + 42])
    vertices = np.vstack([ball.vertices, ball.vertices + np.array([0, 0, 2])])
    if shared_vertex:
        faces = np.where(faces == 53, 0, faces)
        return Mesh(np.delete(vertices, 53, axis=0), faces - (faces > 53))
    return Mesh(vertices, faces)


BALL = icosphere(2)
DEFECTS = {
    "2 holes with 6 boundary edges": Mesh(BALL.vertices, np.delete(BALL.faces, [0, 17], axis=0)),
    r"1 handle \(genus 1\)": torus(24, 12)[0],
    "2 separate pieces": _two_balls(shared_vertex=False),
    "1 non-manifold pinch": _two_balls(shared_vertex=True),
    "3 non-manifold edges": Mesh(BALL.vertices, np.vstack([BALL.faces, BALL.faces[:1]])),
    "a vertex in no face": Mesh(np.vstack([BALL.vertices, [5, 5, 5]]), BALL.faces),
    "1 face with a repeated vertex": Mesh(BALL.vertices, np.vstack([BALL.faces, [0, 0, 11]])),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_defects_are_refused_with_a_count_and_a_place(defect):
    with pytest.raises(InputError, match=defect + r".*vertex \d+ \(.* mm\)"):
        closed_surface(DEFECTS[defect])


def test_a_small_handle_is_located():
    ball = icosphere(4)
    centres = ball.vertices[ball.faces].mean(axis=1)
    first = 3000
    second = np.argsort(np.linalg.norm(centres - centres[first], axis=1))[40]
    a, b = ball.faces[first], ball.faces[second][::-1]
    tube = [[a[k], a[(k + 1) % 3], b[(k + 1) % 3]] for k in range(3)]
    tube += [[a[k], b[(k + 1) % 3], b[k]] for k in range(3)]
    faces = np.vstack([np.delete(ball.faces, [first, second], axis=0), tube])
    with pytest.raises(InputError, match="1 handle") as refusal:
        closed_surface(Mesh(ball.vertices, faces))
    vertex = int(str(refusal.value).split("vertex ")[1].split()[0])
    assert np.linalg.norm(ball.vertices[vertex] - centres[first]) < 0.35


def test_nan_is_refused_with_its_place():
    vertices = BALL.vertices.copy()
    vertices[[7, 9], 1] = np.nan
    with pytest.raises(InputError, match=r"2 of 162 vertices, first at vertex 7"):
        BALL.with_vertices(vertices)


def test_a_renumbered_mesh_is_not_the_same_mesh(rng):
    require_same_faces(BALL, Mesh(BALL.vertices, rng.permutation(BALL.faces)[:, ::-1]), "a", "b")
    with pytest.raises(InputError, match="not in the same order"):
        require_same_faces(BALL, Mesh(BALL.vertices, rng.permutation(162)[BALL.faces]), "a", "b")


@pytest.mark.parametrize("thorough", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_located_weights_rebuild_the_direction(seed, thorough):
    sphere = random_sphere(30 * 4**seed, seed)
    directions = np.vstack([random_directions(500, seed + 9), sphere.vertices[:20], np.eye(3)])
    corners, weights = SphereLocator(sphere, thorough=thorough).locate(directions)
    hits = np.einsum("nk,nkc->nc", weights, sphere.vertices[corners])
    assert weights.min() >= 0
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(hits / np.linalg.norm(hits, axis=1)[:, None], directions, atol=1e-8)


def test_triangles_that_were_found_sound_excuse_nothing_else():
    ball = closed_surface(icosphere(2))
    mirrored = closed_surface(ball.with_vertices(ball.vertices * [-1, 1, 1]))
    assert mirrored.volume == pytest.approx(ball.volume)
    with pytest.raises(InputError, match="a vertex in no face"):
        closed_surface(Mesh(np.vstack([ball.vertices, [0, 0, 0]]), ball.faces))
