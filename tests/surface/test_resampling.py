import subprocess

import igl
import nibabel as nib
import numpy as np
import pytest

from morphosphere.core import Labels, Mesh, Region
from morphosphere.core.icosphere import icosphere
from morphosphere.io import (
    read_map,
    read_sphere,
    read_surface,
    write_map,
    write_sphere,
    write_surface,
)
from morphosphere.surface import Resampler, mesh_thickness, summarise_regions, thickness
from morphosphere.surface.rendering import render
from shapes import ellipsoid, random_sphere


@pytest.mark.parametrize(("points", "level"), [(20_000, 3), (3000, 4), (800, 5)])
class TestUnevenSource:
    def test_total_area_is_conserved_and_spread_evenly(self, points, level):
        source, target = random_sphere(points), icosphere(level)
        areas = Resampler(source, target).amounts(source.vertex_areas)
        assert areas.sum() == pytest.approx(source.face_areas.sum(), rel=1e-12)
        assert np.percentile(np.abs(areas / target.vertex_areas - 1), 90) < 0.1

    def test_a_constant_stays_constant_beside_nan(self, points, level):
        source, target = random_sphere(points), icosphere(level)
        result = Resampler(source, target).values(
            np.where(source.vertices[:, 0] > 0.7, np.nan, 2.5)
        )
        np.testing.assert_allclose(result[np.isfinite(result)], 2.5)
        assert np.isnan(result[target.vertices[:, 0] > 0.85]).all()
        assert np.isfinite(result[target.vertices[:, 0] < 0.55]).all()

    def test_a_smooth_map_keeps_its_place(self, points, level):
        source, target = random_sphere(points), icosphere(level)
        error = Resampler(source, target).values(source.vertices) - target.vertices
        coarser_spacing = np.sqrt(4 * np.pi / min(points, target.n_vertices))
        assert np.sqrt((error**2).mean()) < coarser_spacing / 5


def test_the_same_sphere_changes_nothing(rng):
    sphere, values = random_sphere(500), rng.normal(size=500)
    resampler, keys = Resampler(sphere, sphere), rng.integers(-1, 9, 500)
    np.testing.assert_allclose(resampler.values(values), values)
    np.testing.assert_allclose(resampler.amounts(values), values)
    np.testing.assert_array_equal(resampler.labels(keys), keys)


@pytest.mark.parametrize("level", [5, 7])
def test_agrees_with_workbench_on_a_sphere_with_a_fold(level, data, wb_command, tmp_path):
    surf = data / "freesurfer/sub-ecog/surf"
    white, sphere = read_surface(surf / "rh.white"), read_sphere(surf / "rh.sphere.reg")
    values, resampler = read_map(surf / "rh.sulc"), Resampler(sphere, icosphere(level))
    arguments = [
        write_map(tmp_path / "in.shape.gii", values),
        write_sphere(tmp_path / "from.surf.gii", sphere),
        write_sphere(tmp_path / "to.surf.gii", icosphere(level)),
        "ADAP_BARY_AREA",
        out := tmp_path / "out.shape.gii",
        "-area-surfs",
        write_surface(tmp_path / "white.surf.gii", white),
        write_surface(tmp_path / "new.surf.gii", resampler.surface(white)),
    ]
    subprocess.run([wb_command, "-metric-resample", *arguments], check=True)
    difference = resampler.values(values, white.vertex_areas) - read_map(out)
    assert difference.std() < 0.015 * values.std()


def test_the_164k_grid_is_fsaverages(data):
    path = data / "freesurfer/fsaverage/fsaverage.L.sphere.164k_fs_L.surf.gii"
    np.testing.assert_allclose(
        100 * icosphere(7).vertices, nib.load(path).agg_data()[0], atol=0.015
    )


def test_regional_means_are_weighted_by_area_and_skip_the_wall():
    """Height is uniform over a sphere's area, however its vertices crowd."""
    crowded = random_sphere(20_000).vertices + np.array([0, 0, 0.8])
    mesh = random_sphere(20_000).with_vertices(crowded / np.linalg.norm(crowded, axis=1)[:, None])
    z, black = mesh.vertices[:, 2], (0, 0, 0, 1)
    names = ["Medial_wall", "north", "empty"]
    labels = Labels((z > 0).astype(int), {k: Region(n, black) for k, n in enumerate(names)})
    maps = {"z": z, "holed": np.where(z > 0.5, np.nan, z)}
    north, empty = summarise_regions(mesh, labels, maps)
    assert z[z > 0].mean() > 0.6
    assert north.means == pytest.approx({"z": 0.5, "holed": 0.25}, abs=0.005)
    assert north.deviations["z"] == pytest.approx(np.sqrt(1 / 12), abs=0.005)
    assert north.area == pytest.approx(2 * np.pi, rel=0.01)
    assert empty.vertices == 0
    assert np.isnan(empty.means["z"])


@pytest.fixture(params=["every vertex", "few vertices"])
def searched(request, monkeypatch):
    """A very dense mesh is searched through a small share of its vertices."""
    if request.param == "few vertices":
        monkeypatch.setattr(thickness, "_MOST_FLOODED", 0)
        monkeypatch.setattr(thickness, "_SITES", 2000)


def test_thickness_is_the_gap_even_where_vertices_slide(searched):
    sphere = icosphere(5)
    cos, sin = np.cos(0.1), np.sin(0.1)
    slid = sphere.vertices @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    found = mesh_thickness(
        sphere.with_vertices(30 * sphere.vertices), sphere.with_vertices(32.5 * slid)
    )
    np.testing.assert_allclose(found, 2.5, atol=0.01)


def test_thickness_does_not_reach_across_a_sulcus(searched):
    """The pial bank at x = 1 is nearer to the white one at x = -0.5 than its own is."""
    sphere = icosphere(5)
    side, banks = np.sign(sphere.vertices[:, 0]), np.abs(sphere.vertices[:, 0]) > 0.7
    white, pial = 30 * sphere.vertices, 30 * sphere.vertices
    pial[side < 0, 0], white[side < 0, 0] = -3.5, -0.5
    pial[side > 0, 0], white[side > 0, 0] = 1.0, 4.0
    found = mesh_thickness(sphere.with_vertices(white), sphere.with_vertices(pial))
    np.testing.assert_allclose(found[banks], 3)


def test_no_vertex_is_thicker_than_the_way_to_its_partner(searched, data):
    surf = data / "freesurfer/fsaverage5/surf"
    white, pial = read_surface(surf / "lh.white"), read_surface(surf / "lh.pial")
    way = np.linalg.norm(pial.vertices - white.vertices, axis=1)
    assert (mesh_thickness(white, pial) < way + 1e-6).all()


def test_thickness_of_a_real_brain_agrees_with_libigls_distances(data):
    surf = data / "freesurfer/sub-ecog/surf"
    white, pial = read_surface(surf / "lh.white"), read_surface(surf / "lh.pial")
    squares = [
        igl.point_mesh_squared_distance(a.vertices, b.vertices, b.faces.astype(np.int64))[0]
        for a, b in ((white, pial), (pial, white))
    ]
    excess = mesh_thickness(white, pial) - np.sqrt(squares).mean(axis=0)
    # libigl may find a nearer point across a sulcus; nothing can be nearer than what it finds.
    assert excess.min() > -1e-9
    assert (excess < 1e-6).mean() > 0.9


def test_pictures_are_not_mirrored():
    """Seen from the left, the front is on the left, and the top is up."""
    mesh = Mesh(ellipsoid(3).vertices, ellipsoid(3).faces)
    image = render(mesh, 1.0 * (mesh.vertices > 0), (-1, 0, 0), 80, 60)
    np.testing.assert_array_equal(image[20, 28] > 0, [False, True, True])
    np.testing.assert_array_equal(image[40, 52] > 0, [False, False, False])


def test_a_closed_surface_looks_as_it_does_with_every_face_drawn():
    """A vertex in no face keeps a mesh from passing as closed."""
    ball = icosphere(3)
    lobed = ball.with_vertices(ball.vertices * (2 + np.sin(5 * ball.vertices[:, :1])))
    colours = np.random.default_rng(0).random((ball.n_vertices + 1, 3))
    for mesh in (lobed, lobed.flipped()):
        whole = Mesh(np.vstack([mesh.vertices, np.zeros(3)]), mesh.faces)
        for eye in ((-1, 0.1, 0.2), (0.3, 1, -0.4)):
            drawn = render(mesh, colours[:-1], eye, 80, 60)
            np.testing.assert_allclose(drawn, render(whole, colours, eye, 80, 60), atol=1e-6)


def test_rounding_does_not_move_the_thickness_of_a_crumpled_cortex(rng):
    sphere = icosphere(5)
    white, pial = (
        r * sphere.vertices + rng.normal(0, 0.3, sphere.vertices.shape) for r in (30, 33)
    )
    exact, rounded = (
        mesh_thickness(sphere.with_vertices(white * (1 + error)), sphere.with_vertices(pial))
        for error in (0, rng.normal(0, 1e-14, white.shape))
    )
    np.testing.assert_allclose(rounded, exact, atol=1e-10)
