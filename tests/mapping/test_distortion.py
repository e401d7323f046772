import numpy as np
import pytest

from morphosphere.core.errors import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.io.surfaces import read_sphere, read_surface
from morphosphere.surface.distortion import distortion
from shapes import ellipsoid, random_sphere, with_slivers


def test_a_change_of_size_is_no_distortion():
    result = distortion(ellipsoid(3, np.full(3, 7.0)).flipped(), icosphere(3))
    assert (result.area, result.edge, result.folds) == pytest.approx((0, 0, 0), abs=1e-12)


def test_maps_are_positive_where_the_sphere_is_larger():
    """A spheroid with axes 1, 1, 2 has the area element sqrt(4 - 3 z^2) over the unit sphere."""
    sphere = icosphere(5)
    result = distortion(ellipsoid(5, np.array([1, 1, 2])), sphere)
    mean_element = 0.5 + 2 * np.pi / 27**0.5
    exact = np.log2(mean_element / np.sqrt(4 - 3 * sphere.vertices[:, 2] ** 2))
    # A vertex averages over its faces.
    np.testing.assert_allclose(result.area_map, exact, atol=0.01)
    assert result.edge_map[0] == pytest.approx(exact[0] / 2, abs=0.01)


def test_degenerate_triangles_stay_finite():
    result = distortion(with_slivers(ellipsoid(3), 0.3), with_slivers(icosphere(3), 0.3, seed=1))
    assert np.isfinite(np.r_[result.area, result.edge, result.area_map, result.edge_map]).all()


def test_folds_are_counted_in_single_precision():
    sphere = random_sphere(200)
    vertices = sphere.vertices.copy()
    first, second, _ = sphere.faces[100]
    vertices[first] = vertices[second] + 1e-12 * (vertices[first] - vertices[second])
    assert distortion(sphere, sphere.with_vertices(vertices)).folds >= 2
    assert distortion(sphere, sphere.flipped()).folds == len(sphere.faces)


def test_meshes_must_correspond():
    with pytest.raises(InputError, match="vertices"):
        distortion(icosphere(1), icosphere(2))


@pytest.mark.parametrize(
    ("name", "area", "edge"), [("lh.sphere", 0.344, 0.300), ("lh.sphere.reg", 0.537, 0.356)]
)
def test_freesurfer_spheres_have_their_independently_measured_distortion(data, name, area, edge):
    folder = data / "freesurfer/sub-ecog/surf"
    result = distortion(read_surface(folder / "lh.white"), read_sphere(folder / name))
    assert (result.area, result.edge, result.folds) == pytest.approx((area, edge, 0), abs=5e-4)
