import itertools

import igl
import numpy as np
import pytest
from igl.copyleft.cgal import remesh_self_intersections
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage.measure import euler_number

from morphosphere.core.errors import InputError
from morphosphere.core.topology import closed_surface
from morphosphere.surface.mapping.sphere_map import sphere_map
from morphosphere.surface.meshing.mask_surface import mask_surface

MM = np.eye(4)


def crossings(mesh):
    faces = mesh.faces.astype(np.int64)
    return len(remesh_self_intersections(mesh.vertices, faces, detect_only=True)[2])


def block(*shape):
    return np.ones(shape, bool)


def defects(found):
    return found.repair.handles, found.repair.cavities, found.repair.islands


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 1, 1.4), (0.5, 2, 0.5), (3, 1, 1)])
def test_a_tilted_ellipsoid_is_recovered_from_voxels_of_any_shape(spacing):
    turn, axes = Rotation.from_rotvec([0.3, 0.5, 0.2]).as_matrix(), np.array([18, 9, 6.0])
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = -19.8
    centres = apply_affine(affine, np.moveaxis(np.indices(np.int32(40 / np.array(spacing))), 0, -1))
    mesh = mask_surface(np.linalg.norm(centres @ turn / axes, axis=-1) < 1, affine).mesh
    own = mesh.vertices @ turn
    level = np.linalg.norm(own / axes, axis=1)
    distances = np.abs(level - 1) * level / np.linalg.norm(own / axes**2, axis=1)
    # The faces of the voxels themselves lie about a quarter of an edge off.
    assert distances.mean() < 0.08 * max(spacing)
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * axes.prod(), rel=0.02)
    assert np.degrees(igl.internal_angles(mesh.vertices, mesh.faces.astype(np.int64))).min() > 15
    assert crossings(mesh) == 0


def test_a_sheet_one_voxel_thick_keeps_its_thickness():
    mask = block(40, 20, 12)
    mask[12:, :, :6] = mask[12:, :, 7:] = False
    x, y, z = mask_surface(mask, MM).mesh.vertices.T
    middle = (abs(x - 26) < 5) & (abs(y - 10) < 4)
    np.testing.assert_allclose(abs(z[middle] - 6), 0.5, atol=0.1)


def test_a_pinhole_is_plugged_and_a_thin_arch_is_cut():
    mask = block(20, 20, 14)
    mask[:, :, 5:] = False
    mask[4, 4] = False
    mask[[8, 17], 12, :] = mask[8:18, 12, -1] = True
    found = mask_surface(mask, MM)
    assert defects(found) == (2, 0, 0)
    assert (found.added, found.removed) == (1, 1)
    plug, cut = (found.voxels.points_at(np.argwhere(found.changes == k))[0] for k in (1, 2))
    assert tuple(plug[:2]) == (4, 4)
    assert cut[1] == 12
    assert cut[2] >= 5


@pytest.mark.parametrize(("hole", "wall", "added", "removed"), [(3, 4, 9, 0), (5, 4, 0, 16)])
def test_a_ring_is_cut_or_filled_whichever_changes_less(hole, wall, added, removed):
    mask = block(hole + 2 * wall, hole + 2 * wall, wall)
    mask[wall:-wall, wall:-wall] = False
    found = mask_surface(mask, MM)
    assert (found.added, found.removed) == (added, removed)


def test_a_cavity_is_filled_and_a_far_island_dropped():
    mask = block(20, 10, 10)
    mask[10:] = mask[4:6, 4:6, 4:6] = False
    mask[17:, 0, 0] = True
    found = mask_surface(mask, np.diag([2.0, 2, 2, 1]))
    assert defects(found) == (0, 1, 1)
    assert (found.added, found.removed, found.mesh.volume) == pytest.approx((64, 24, 8000))


@pytest.mark.parametrize(("start", "joining"), [((6, 6, 0), 1), ((6, 6, 6), 2), ((7, 0, 0), 1)])
def test_a_large_piece_at_an_edge_a_corner_or_across_a_gap_is_joined(start, joining):
    mask = np.zeros((13, 13, 13), bool)
    mask[:6, :6, :6] = mask[tuple(slice(s, s + 5) for s in start)] = True
    found = mask_surface(mask, MM)
    assert (found.added, found.removed) == (joining, 0)
    assert crossings(found.mesh) == 0


def test_too_large_a_repair_is_refused_with_the_numbers():
    mask = block(20, 5, 5)
    mask[10:15] = False
    with pytest.raises(InputError, match=r"remove 125\.0 mm\^3, which is 33\.3% .* 10\.0%"):
        mask_surface(mask, MM)
    assert mask_surface(mask, MM, max_change=0.34).mesh.volume == pytest.approx(250)


@pytest.mark.parametrize(
    ("mask", "limit", "message"),
    [(~block(3, 3, 3), 0.1, "empty"), (block(3, 3, 3), np.nan, "max_change")],
)
def test_unusable_arguments(mask, limit, message):
    with pytest.raises(InputError, match=message):
        mask_surface(mask, MM, max_change=limit)


def test_all_48_storage_orders_give_the_same_mesh(rng):
    mask = ndimage.gaussian_filter(rng.normal(size=(7, 8, 9)), 0.6) > 0
    affine = np.diag([1.0, 1.5, 2.0, 1.0])
    affine[:3] = Rotation.from_rotvec([0.2, -0.1, 0.3]).as_matrix() @ affine[:3] + [0, 0, 0, 30]
    expected = mask_surface(mask, affine, max_change=1).mesh
    for order in itertools.permutations(range(3)):
        for signs in itertools.product((1, -1), repeat=3):
            stored = mask.transpose(order)[tuple(slice(None, None, sign) for sign in signs)]
            flip = np.diag([*signs, 1])
            flip[:3, 3] = np.where(np.less(signs, 0), np.subtract(stored.shape, 1), 0)
            mesh = mask_surface(stored, affine[:, [*order, 3]] @ flip, max_change=1).mesh
            np.testing.assert_array_equal(mesh.faces, expected.faces)
            np.testing.assert_allclose(mesh.vertices, expected.vertices, atol=1e-8)


@pytest.mark.parametrize("seed", range(120))
def test_any_blob_becomes_an_outward_sphere_of_the_reported_volume(seed):
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=rng.integers(1, 13, 3)), rng.choice([0, 0.7]))
    mask = noise >= np.quantile(noise, rng.uniform(0.1, 0.8))
    edges = rng.choice([1, 1, 1, -1, 2], 3)
    found = mask_surface(mask, np.diag([*edges, 1]), max_change=np.inf)
    assert closed_surface(found.mesh) is found.mesh
    labelled = mask.sum() * abs(edges.prod())
    assert found.mesh.volume == pytest.approx(labelled + found.added - found.removed)
    assert ndimage.label(found.repair.ball.values)[1] == 1
    if seed % 6 == 0:
        sphere_map(found.mesh)


def test_defects_are_counted_as_scikit_image_counts_them(rng):
    # Enlarged and then dilated, a mask has no diagonal contacts, on which conventions differ.
    mask = ndimage.maximum_filter(
        np.kron(np.pad(rng.random((9, 9, 9)) < 0.2, 1), block(3, 3, 3)), 2
    )
    handles, cavities, islands = defects(mask_surface(mask, MM, max_change=np.inf))
    assert handles > 5
    assert 1 + islands - handles + cavities == euler_number(mask, connectivity=1)


def test_the_distance_to_a_block_is_as_its_formula_says():
    found = mask_surface(block(10, 8, 6), np.diag([1, 1.2, 2, 1]))
    half = np.array([5, 4.8, 6])
    excess = abs(found.mesh.vertices - [4.5, 4.2, 5]) - half
    exact = np.linalg.norm(excess.clip(0), axis=1) - excess.max(axis=1).clip(None, 0)
    mean = np.average(exact, weights=found.mesh.vertex_areas)
    assert found.mean_distance == pytest.approx(mean, rel=1e-3)
