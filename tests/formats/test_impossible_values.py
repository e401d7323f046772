"""Surfaces and maps that no brain can have are refused, and small or odd ones are not."""

import numpy as np
import pytest

from morphosphere.core import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.core.sizes import require_thickness
from morphosphere.interfaces.nodes.cortex_mask import cortex_mask
from morphosphere.interfaces.nodes.import_map import import_map
from morphosphere.interfaces.nodes.smooth import smooth
from morphosphere.io import (
    fsaverage_map,
    fsaverage_sphere,
    fsaverage_surface,
    read_map,
    read_surface,
    write_map,
    write_sphere,
    write_surface,
)
from morphosphere.io.gifti import write_mask

WHITE, THICKNESS = fsaverage_surface("white", "L"), fsaverage_map("thickness", "L")
BALL = icosphere(3)


def scaled(folder, mesh, factor):
    return write_surface(folder / "a.surf.gii", mesh.with_vertices(mesh.vertices * factor))


@pytest.mark.parametrize(
    ("factor", "said"),
    [
        (1e-3, "in metres"),
        (0.1, "in centimetres"),
        (1e3, "in micrometres"),
        (0, "at one place"),
        ([1, 0, 0], "no area"),
    ],
)
def test_a_hemisphere_in_another_unit_is_refused(factor, said, tmp_path):
    with pytest.raises(InputError, match=said):
        read_surface(scaled(tmp_path, WHITE, factor), topology="any")


@pytest.mark.parametrize(
    ("mesh", "factor"),
    [(BALL, 1), (BALL, 0.3), (BALL, [2.5, 6.5, 3]), (BALL, [4, 9, 5]), (WHITE, 0.4)],
    ids=["unit sphere", "nucleus", "mouse", "rat", "macaque"],
)
def test_small_brains_and_structures_are_read(mesh, factor, tmp_path):
    found = read_surface(scaled(tmp_path, mesh, factor))
    np.testing.assert_allclose(found.vertices, mesh.vertices * factor, atol=1e-4)


def test_a_unit_sphere_is_smoothed_unless_the_kernel_would_flatten_the_map(tmp_path):
    z = BALL.vertices[:, 2]
    files = scaled(tmp_path, BALL, 1), write_map(tmp_path / "z.shape.gii", 2 + z)
    with pytest.raises(InputError, match="would flatten"):
        smooth(*files, out_dir=tmp_path)
    found = read_map(smooth(*files, fwhm=0.5, out_dir=tmp_path).smoothed)
    # z has the eigenvalue -2; the mesh is coarse.
    np.testing.assert_allclose(found, 2 + z * np.exp(-2 * 0.5**2 / (16 * np.log(2))), atol=2e-3)


@pytest.mark.parametrize(
    ("values", "said"),
    [
        (fsaverage_map("sulc", "L"), "negative"),
        (fsaverage_map("curv", "L"), "negative"),
        (THICKNESS / 1000, "median is 0.002"),
        (THICKNESS * 1000, "median is 2"),
        (THICKNESS * 0, "nothing but zeros"),
    ],
)
def test_what_cannot_be_thickness_is_refused(values, said, tmp_path):
    path = write_map(tmp_path / "sub-01_hemi-L_thickness.shape.gii", values)
    sphere = write_sphere(tmp_path / "sphere.surf.gii", fsaverage_sphere())
    with pytest.raises(InputError, match=said):
        cortex_mask(sphere, hemi="L", thickness=path, out_dir=tmp_path)
    with pytest.raises(InputError, match=said):
        import_map(scaled(tmp_path, WHITE, 1), path, out_dir=tmp_path)


def test_thickness_is_judged_by_the_size_of_the_brain(data):
    white = read_surface(data / "subject1/surf/lh.white")
    thickness, length = read_map(data / "subject1/surf/lh.thickness"), white.length
    require_thickness(thickness, length)
    require_thickness(thickness / 4, length / 12)
    for other in (thickness / 10, white.vertex_areas):
        with pytest.raises(InputError, match="another measure"):
            require_thickness(other, length)


def test_a_change_of_thickness_may_be_negative(tmp_path):
    path = write_map(tmp_path / "sub-01_hemi-L_desc-change_thickness.shape.gii", THICKNESS - 9)
    found = import_map(scaled(tmp_path, WHITE, 1), path, out_dir=tmp_path)
    assert found.mean == pytest.approx(THICKNESS.mean() - 9)


def test_a_map_without_a_number_is_refused(tmp_path):
    surface, upper = scaled(tmp_path, BALL, 50), BALL.vertices[:, 2] > 0
    empty = write_map(tmp_path / "a.shape.gii", np.where(upper, np.nan, np.inf))
    with pytest.raises(InputError, match="are NaN or infinite"):
        import_map(surface, empty, out_dir=tmp_path)
    lower = write_map(tmp_path / "b.shape.gii", np.where(upper, np.nan, 1))
    with pytest.raises(InputError, match="nothing but NaN inside"):
        import_map(
            surface, lower, mask=write_mask(tmp_path / "m.label.gii", upper), out_dir=tmp_path
        )
