"""Surfaces from probabilities, against balls and ellipsoids."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import expit, softmax

from morphosphere.core.errors import InputError
from morphosphere.core.topology import closed_surface
from morphosphere.core.volume import Volume
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.label_mesh import label_mesh
from morphosphere.io import read_surface, write_image
from morphosphere.surface import mask_surface, probability_surface

TURN, AXES = Rotation.from_rotvec([0.3, 0.5, 0.2]).as_matrix(), np.array([14, 8, 5.0])


def lattice(spacing=(1, 1, 1), reach=17):
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = 0.2 - reach
    grid = np.int32(2 * reach / np.array(spacing))
    return Volume(np.empty(0), affine).points_at(np.moveaxis(np.indices(grid), 0, -1)), affine


def beyond_ellipsoid(points):
    """In mm, to first order."""
    own = points @ TURN
    level = np.linalg.norm(own / AXES, axis=-1)
    return (level - 1) * level / np.linalg.norm(own / AXES**2, axis=-1)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (-0.7, 0.7, 0.7), (1, 2, 1)])
def test_an_ellipsoid_is_found_to_a_fiftieth_of_a_voxel(spacing):
    points, affine = lattice(np.abs(spacing))
    if spacing[0] < 0:
        points[..., 0], affine[0] = -points[..., 0], -affine[0]
    chance = expit(-2 * beyond_ellipsoid(points) / max(spacing))
    soft = probability_surface(chance, 1 - chance, affine).mesh
    hard = mask_surface(chance > 0.5, affine).mesh
    errors = [np.abs(beyond_ellipsoid(mesh.vertices)).mean() for mesh in (soft, hard)]
    assert errors[0] < min(0.02 * max(spacing), errors[1] / 3)
    assert soft.volume == pytest.approx(4 / 3 * np.pi * AXES.prod(), rel=0.015)


def test_a_ball_grows_by_less_than_any_label_can_show():
    points, affine = lattice(reach=9)
    distances = np.linalg.norm(points - 0.2, axis=-1)
    # No voxel lies between the square roots of 27 and 29 from the centre.
    radii = (5.22, 5.36)
    assert np.array_equal(*(distances < radius for radius in radii))
    for radius in radii:
        chance = expit(2 * (radius - distances))
        mesh = probability_surface(chance, 1 - chance, affine).mesh
        assert np.linalg.norm(mesh.vertices - 0.2, axis=1).mean() == pytest.approx(radius, abs=0.01)


def test_repairs_hold_and_a_barely_likely_strand_keeps_its_length():
    points, affine = lattice(reach=14)
    chance = expit(2 * (6 - np.linalg.norm(points, axis=-1)))
    chance[14, 14, 14], chance[2, 2, 2], chance[14, 14, 20:26] = 0, 1, 0.51
    found = probability_surface(chance, 1 - chance, affine)
    assert (found.repair.cavities, found.repair.islands) == (1, 1)
    closed_surface(found.mesh)
    assert found.mesh.vertices[:, 2].max() > points[14, 14, 24, 2]
    assert found.mesh.volume == pytest.approx(4 / 3 * np.pi * 6**3, rel=0.02)


@pytest.fixture
def halves(tmp_path):
    """A ball of radius 7, cut at x = 0.5. Its probabilities are cropped, as segment crops them."""
    points, affine = lattice()
    depth, right = 7 - np.linalg.norm(points, axis=-1), points[..., 0] - 0.5
    within = expit(2 * depth)[..., None] * softmax(np.stack([right, -right], -1), -1)
    chances = Volume(np.concatenate([1 - within.sum(-1, keepdims=True), within], -1), affine)
    labels = np.int16([0, 53, 17])[chances.values.argmax(axis=-1)]
    (tmp_path / "dseg.tsv").write_text("index\tname\n53\tright\n17\tleft\n")
    crop = chances.cropped((slice(5, 30), slice(7, 28), slice(6, 29)))
    return {
        "image": write_image(tmp_path / "dseg.nii", chances.with_values(labels)),
        "probabilities": write_image(tmp_path / "probseg.nii.gz", crop),
        "lookup": tmp_path / "dseg.tsv",
        "out_dir": tmp_path / "out",
    }


def vertices(halves, *labels):
    execute(label_mesh, **halves, labels=list(labels), overwrite=True)
    return read_surface(halves["out_dir"] / "surface.surf.gii").vertices


def test_neighbours_share_their_wall_and_their_union_has_no_seam(halves):
    for label, sign in (("left", -1), ("53", 1)):
        x, y, z = vertices(halves, label).T
        assert sign * x.mean() > 1
        np.testing.assert_allclose(x[(np.hypot(y, z) < 3) & (abs(x) < 3)], 0.5, atol=0.05)
    np.testing.assert_allclose(np.linalg.norm(vertices(halves, "17", "53"), axis=1), 7, atol=0.05)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("17\tleft\n53\tright\n", "does not make 17 likeliest"),
        ("17\tleft\n", "has 3 volumes"),
        ("1\tone\n2\ttwo\n", "has no label 17"),
        (None, "needs --lookup"),
    ],
)
def test_a_table_that_does_not_fit_the_probabilities_is_refused(halves, rows, message):
    halves["lookup"].write_text(f"index\tname\n{rows}")
    with pytest.raises(InputError, match=message):
        vertices(halves | {"lookup": rows and halves["lookup"]}, "17")


def test_other_values_are_refused(halves):
    write_image(halves["probabilities"], Volume(np.ones((9, 9, 9, 3)), np.eye(4)))
    with pytest.raises(InputError, match="holds no probabilities"):
        vertices(halves, "17")
