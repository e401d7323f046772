import nibabel
import numpy as np
import pytest

from morphosphere.core.arrays import unit
from morphosphere.core.errors import InputError
from morphosphere.core.topology import closed_surface
from morphosphere.interfaces.nodes.tps_mesh import tps_mesh
from morphosphere.io import read_surface
from morphosphere.io.tables import write_table
from morphosphere.surface.meshing.thin_plate import spline_surface

CENTRE, AXES = np.array([20.0, -30, 10]), np.array([9.0, 16, 7])


def on_ellipsoid(rng, count):
    directions = unit(rng.normal(size=(count, 3)))
    return CENTRE + directions * AXES, unit(directions / AXES)


def mean_error(mesh):
    """The distance to the ellipsoid, to first order."""
    scaled = (mesh.vertices - CENTRE) / AXES
    level = np.linalg.norm(scaled, axis=1)
    return (abs(level - 1) * level / np.linalg.norm(scaled / AXES, axis=1)).mean()


@pytest.mark.parametrize("normals", ["outward", "inward", None])
def test_scattered_points_give_their_ellipsoid(rng, tmp_path, normals):
    points, outward = on_ellipsoid(rng, 300)
    rows = np.hstack([points, -outward if normals == "inward" else outward])
    header = ["x", "y", "z", "nx", "ny", "nz"][: 6 if normals else 3]
    table = write_table(tmp_path / "points.tsv", header, rows[:, : len(header)].tolist())
    result = tps_mesh(table, out_dir=tmp_path)
    # The points are some 2 mm apart.
    assert mean_error(read_surface(result.surface)) < 0.06
    assert result.volume_mm3 == pytest.approx(4 / 3 * np.pi * AXES.prod(), rel=0.02)
    assert result.max_distance_mm < 0.2


def test_normals_are_found_for_a_bent_tube(rng):
    """A horseshoe, whose centre lies outside it."""
    candidates = rng.uniform(-20, 20, (1500, 3)) * [1, 1, 0.3]

    def nearest_on_arc(points):
        angles = np.arctan2(points[:, 1], points[:, 0]).clip(-2.2, 2.2)
        return 12 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])

    feet = nearest_on_arc(candidates)
    mesh = spline_surface(feet + 4 * unit(candidates - feet)).mesh
    assert closed_surface(mesh) is mesh
    radii = np.linalg.norm(mesh.vertices - nearest_on_arc(mesh.vertices), axis=1)
    assert abs(radii - 4).mean() < 0.1


def test_smoothing_trades_closeness_to_noisy_points_for_closeness_to_the_truth(rng):
    points, normals = on_ellipsoid(rng, 600)
    noisy = points + rng.normal(0, 0.4, (600, 1)) * normals
    rough, smooth = (spline_surface(noisy, normals, smoothing=s) for s in (0, 2))
    assert rough.distances.mean() < smooth.distances.mean()
    assert mean_error(smooth.mesh) < 0.8 * mean_error(rough.mesh)


def test_order_and_repeats_of_points_do_not_matter(rng):
    points, normals = on_ellipsoid(rng, 1300)
    shuffled = rng.permutation(np.r_[:1300, :50])
    first, second = (spline_surface(points[k], normals[k], spacing=1.5) for k in (..., shuffled))
    np.testing.assert_allclose(first.mesh.vertices, second.mesh.vertices, atol=1e-6)


@pytest.mark.parametrize(("axis", "step"), [(0, 3), (1, 4), (2, 3), (1, 1)])
def test_sparse_tracings_give_their_ellipsoid(tmp_path, axis, step):
    indices = np.indices((40, 40, 40))
    affine = np.diag([-1.0, 1, 1, 1])
    affine[:3, 3] = CENTRE + np.array([19.7, -19.6, -19.3])
    centres = nibabel.affines.apply_affine(affine, np.moveaxis(indices, 0, -1))
    drawn = (np.linalg.norm((centres - CENTRE) / AXES, axis=-1) < 1) & (indices[axis] % step == 0)
    nibabel.save(nibabel.Nifti1Image(drawn.astype(np.uint8), affine), tmp_path / "a.nii")
    result = tps_mesh(tmp_path / "a.nii", out_dir=tmp_path, labels=["1"])
    # The outlines are on 1 mm pixels, and the ends are known only to within a gap.
    assert mean_error(read_surface(result.surface)) < 0.3
    assert result.volume_mm3 == pytest.approx(4 / 3 * np.pi * AXES.prod(), rel=0.05)


def test_tracings_that_say_too_little(tmp_path):
    drawn = np.zeros((9, 9, 9), np.uint8)
    for axis, message in enumerate(["one slice only", "one direction only"]):
        np.moveaxis(drawn, axis, 0)[4] = 1
        nibabel.save(nibabel.Nifti1Image(drawn, np.eye(4)), tmp_path / "a.nii")
        with pytest.raises(InputError, match=message):
            tps_mesh(tmp_path / "a.nii", out_dir=tmp_path, labels=["1"])
    with pytest.raises(InputError, match="--labels"):
        tps_mesh(tmp_path / "a.nii", out_dir=tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n1,2,3\n", "there are 1 points"),
        ("x,y,z\n1,2,3\n1,two,3\n", "line 3, column y: 'two'"),
        ("x,y,z,nx\n1,2,3,1\n", "no column 'ny'"),
        ("x,y,z\n" + "".join(f"{k},{k * k},1\n" for k in range(20)), "one plane"),
    ],
)
def test_tables_that_say_too_little(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        tps_mesh(tmp_path / "a.csv", out_dir=tmp_path)


@pytest.mark.parametrize("option", [{"smoothing": -1}, {"spacing": 0}, {"spacing": 0.001}])
def test_unusable_options(rng, option):
    with pytest.raises(InputError, match=next(iter(option))):
        spline_surface(*on_ellipsoid(rng, 50), **option)


def test_a_part_that_the_surface_misses_is_refused(rng):
    directions = rng.normal(size=(600, 3))
    ball = 10 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    far_away = 0.1 * ball[:30] + [25, 0, 0]
    with pytest.raises(InputError, match="misses 30 of the 630 points"):
        spline_surface(np.vstack([ball, far_away]), np.vstack([ball, ball[:30]]), spacing=0.7)
