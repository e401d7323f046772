import subprocess

import numpy as np
import pytest
import tfce as peer
from scipy import ndimage, stats

from morphosphere.core.icosphere import icosphere
from morphosphere.core.mesh import joined
from morphosphere.core.topology import adjacency
from morphosphere.io import fsaverage_map, fsaverage_surface, read_map, write_map, write_surface
from morphosphere.stats import Domain, find_clusters, permutation_test, tfce

SPATIAL = ("cluster-extent", "cluster-mass", "tfce")


@pytest.fixture
def heights(rng):
    """Rough, of both signs, with ties and zeros."""
    return np.round(3 * fsaverage_map("sulc", "L") + rng.normal(0, 0.3, 10242), 2)


def test_tfce_with_unit_areas_equals_the_tfce_package(heights):
    neighbours = adjacency(icosphere(5))
    expected = peer.tfce(heights, adjacency=neighbours, E=1.0)
    # The package works in float32.
    np.testing.assert_allclose(tfce(heights, Domain(neighbours, np.ones(10242))), expected, 1e-4)


def test_tfce_of_voxels_equals_the_tfce_package(rng):
    values = 12 * ndimage.gaussian_filter(rng.normal(size=(12, 9, 14)), 1)
    mask = rng.random(values.shape) < 0.9
    expected = peer.tfce(values * mask, connectivity=6)[mask]
    np.testing.assert_allclose(tfce(values[mask], Domain.of_voxels(mask)), expected, 1e-4)


def test_tfce_by_area_equals_workbench(heights, wb_command, tmp_path):
    white = fsaverage_surface("white", "L")
    files = [
        write_surface(tmp_path / "a.surf.gii", white),
        write_map(tmp_path / "a.func.gii", heights),
    ]
    subprocess.run([wb_command, "-metric-tfce", *files, tmp_path / "b.func.gii"], check=True)
    expected = read_map(tmp_path / "b.func.gii")
    np.testing.assert_allclose(tfce(heights, Domain.of_mesh(white)), expected, 1e-4)


def test_clusters_equal_scipys_and_signs_never_join(rng):
    values = 12 * ndimage.gaussian_filter(rng.normal(size=(12, 9, 14)), 0.8)
    found = find_clusters(values.ravel(), Domain.of_voxels(np.ones(values.shape, bool), 8.0), 1.0)
    expected = []
    for signed in (values, -values):
        numbers = ndimage.label(signed > 1)[0].ravel()
        expected += zip(
            *(8 * np.bincount(numbers, w)[1:] for w in (None, signed.ravel())), strict=True
        )
    np.testing.assert_allclose(sorted(zip(*found[1:], strict=True)), sorted(expected), 1e-6)


def test_a_weak_wide_effect_is_found_by_its_area_over_both_meshes(rng, monkeypatch):
    ball = icosphere(3)
    mesh = joined([ball.with_vertices(10 * ball.vertices), ball.with_vertices(30 * ball.vertices)])
    patch, group = mesh.vertices[:, 2] > 24, np.arange(30) % 2
    data = rng.normal(size=(30, mesh.n_vertices)) - 1.2 * np.outer(group, patch)
    options = {"domain": Domain.of_mesh(mesh), "corrections": SPATIAL, "cluster_p": 0.01}
    results = []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(
            permutation_test(data, np.c_[np.ones(30), group], 1, permutations=199, **options)
        )
    test = results[0]
    assert (test.p_fwe[patch] <= 0.05).mean() < 0.3
    for name in SPATIAL:
        found = test.corrected[name].p <= 0.05
        assert found[patch].mean() > 0.5
        assert found[~patch].mean() < 0.01
        np.testing.assert_array_equal(test.corrected[name].p, results[1].corrected[name].p)
    area = test.corrected["cluster-extent"].score
    largest = area == area.max()
    assert area.max() == pytest.approx(mesh.vertex_areas[largest].sum())
    assert test.t[largest].max() < stats.t.ppf(0.005, 28)
