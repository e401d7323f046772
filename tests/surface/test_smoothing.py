import subprocess

import igl
import numpy as np
import pytest
from scipy.linalg import eigh

from morphosphere.core import Mesh, harmonic_basis
from morphosphere.core.icosphere import icosphere
from morphosphere.io import fsaverage_map, fsaverage_surface, read_map, write_map, write_surface
from morphosphere.surface import fill_outside, heat_smooth, without_wall
from shapes import ellipsoid, random_sphere, with_slivers

BALL = Mesh(50 * icosphere(5).vertices, icosphere(5).faces)


def _time(fwhm):
    return (fwhm / np.sqrt(8 * np.log(2))) ** 2 / 2


@pytest.mark.parametrize("fwhm", [3.0, 15.0, 60.0])
@pytest.mark.parametrize("mesh", [BALL, with_slivers(BALL)], ids=["regular", "slivers"])
def test_a_harmonic_decays_at_its_rate(mesh, fwhm):
    harmonic = harmonic_basis(mesh.vertices, 4)[:, 22]
    expected = harmonic * np.exp(-20 / 50**2 * _time(fwhm))
    error = heat_smooth(mesh, harmonic, fwhm) - expected
    assert error.std() < 0.001
    # A collapsed triangle ties its corners together, which costs less than one edge's change.
    assert np.abs(error).max() < np.ptp(harmonic[mesh.faces], axis=1).max() / 3


@pytest.mark.parametrize("fwhm", [0, 1e-300, 1e-158, 1e-9])
def test_a_vanishing_width_changes_nothing(fwhm, rng):
    values = rng.normal(size=BALL.n_vertices)
    np.testing.assert_allclose(heat_smooth(BALL, values, fwhm), values, atol=1e-12)


def test_a_point_spreads_to_the_width_asked_for():
    mesh = Mesh(50 * icosphere(6).vertices, icosphere(6).faces)
    impulse = np.zeros(mesh.n_vertices)
    impulse[5000] = 1
    spread = heat_smooth(mesh, impulse, 12.0)
    area = mesh.vertex_areas[spread >= spread.max() / 2].sum()
    assert 2 * np.sqrt(area / np.pi) == pytest.approx(12.0, rel=0.03)


def test_very_uneven_triangles_match_the_exact_flow_of_libigls_operator(rng):
    mesh = Mesh(30 * random_sphere(900).vertices, random_sphere(900).faces)
    values, faces = rng.normal(size=900), mesh.faces.astype(np.int64)
    mass = igl.massmatrix(mesh.vertices, faces, igl.MASSMATRIX_TYPE_BARYCENTRIC).toarray()
    rates, modes = eigh(-igl.cotmatrix(mesh.vertices, faces).toarray(), mass)
    exact = modes @ (np.exp(-rates * _time(10)) * (modes.T @ mass @ values))
    np.testing.assert_allclose(heat_smooth(mesh, values, 10.0), exact, atol=2e-3)


@pytest.mark.parametrize("filler", [0.0, np.nan, 1e9])
def test_the_wall_never_enters_and_a_constant_stays_constant(filler):
    cortex = BALL.vertices[:, 0] < 40
    smoothed = heat_smooth(BALL, np.where(cortex, 2.5, filler), 20.0, cortex)
    np.testing.assert_allclose(smoothed[cortex], 2.5)
    assert np.isnan(smoothed[~cortex]).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_integral_inside_a_mask_is_conserved(seed):
    rng, mesh = np.random.default_rng(seed), with_slivers(ellipsoid(4), seed=seed)
    values, mask = rng.random((mesh.n_vertices, 2)), mesh.vertices @ rng.normal(size=3) < 5
    areas = mesh.vertex_areas[mask]
    np.testing.assert_allclose(
        areas @ heat_smooth(mesh, values, 8.0, mask)[mask], areas @ values[mask], rtol=1e-6
    )
    amounts = values[:, 0] * mesh.vertex_areas
    spread = heat_smooth(mesh, amounts, 8.0, mask, amount=True)
    assert spread[mask].sum() == pytest.approx(amounts[mask].sum())


def test_a_patch_of_zeros_is_a_wall_but_sparse_or_mostly_zero_maps_are_data(rng):
    wall = BALL.vertices[:, 0] > 40
    np.testing.assert_array_equal(np.isnan(without_wall(BALL, 2.5 * ~wall)), wall)
    for values in (1.0 * wall, 1.0 * (rng.random(BALL.n_vertices) > 0.05)):
        np.testing.assert_array_equal(without_wall(BALL, values), values)
    assert not np.isnan(without_wall(BALL, 2.5 * ~wall, np.ones(BALL.n_vertices, bool))).any()


def test_a_filled_gap_stays_within_the_values_around_it():
    values = np.where(BALL.vertices[:, 0] > 40, np.nan, BALL.vertices[:, 1])
    filled = fill_outside(BALL, values)
    assert np.abs(filled[np.isnan(values)]).max() < 31
    np.testing.assert_array_equal(filled[~np.isnan(values)], values[~np.isnan(values)])


def test_agrees_with_workbench(wb_command, tmp_path):
    white, values = fsaverage_surface("white", "L", "41k"), fsaverage_map("curv", "L", "41k")
    files = [
        write_surface(tmp_path / "w.surf.gii", white),
        write_map(tmp_path / "v.shape.gii", values),
    ]
    out = tmp_path / "out.shape.gii"
    subprocess.run([wb_command, "-metric-smoothing", *files, "10", out, "-fwhm"], check=True)
    # Workbench cuts its Gaussian at 3 sigma and overestimates distances, so its kernel is narrower.
    difference = heat_smooth(white, values, 10.0) - read_map(out)
    assert difference.std() < 0.06 * read_map(out).std()
