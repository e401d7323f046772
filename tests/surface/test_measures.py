"""Grey-matter volume and the folding indices, against closed forms and FreeSurfer's tables."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morphosphere.core.errors import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.io import read_labels, read_surface
from morphosphere.surface import folding_indices, grey_volume
from shapes import random_sphere, torus, with_slivers


def test_volume_between_folded_spheres_has_its_closed_form():
    """With r = R + a cos(k z), the integral of r^2 over the sphere is elementary."""
    sphere, radius, height, waves, thick = icosphere(6), 40.0, 5.0, 4 * np.pi, 2.5
    radii = radius + height * np.cos(waves * sphere.vertices[:, 2:])
    white, pial = (sphere.with_vertices(r * sphere.vertices) for r in (radii, radii + thick))
    volumes = grey_volume(white, pial)
    exact = 4 * np.pi * (thick * (radius**2 + height**2 / 2) + thick**2 * radius + thick**3 / 3)
    # Flat triangles of 0.02 rad cut off a ten-thousandth.
    assert volumes.sum() == pytest.approx(exact, rel=1e-3)
    cones = ((radii + thick) ** 3 - radii**3)[:, 0] / 3 * sphere.vertex_areas
    np.testing.assert_allclose(volumes, cones, rtol=0.01)


def test_volume_of_a_torus_is_greater_on_its_convex_side():
    """Steiner: a layer of thickness t over an area A holds A (t + H t^2 + K t^3 / 3)."""
    (white, mean, gaussian), thick = torus(), 3.0
    exact = white.vertex_areas * (thick + mean * thick**2 + gaussian * thick**3 / 3)
    np.testing.assert_allclose(grey_volume(white, torus(minor=13.0)[0]), exact, rtol=2e-3)


def test_twisted_prisms_fill_the_space_between_the_surfaces_exactly(rng):
    sphere = icosphere(3)
    white = sphere.with_vertices(30 * sphere.vertices)
    pial = sphere.with_vertices(33 * sphere.vertices + rng.uniform(-0.5, 0.5, (642, 3)))
    volumes = grey_volume(white, pial)
    assert volumes.sum() == pytest.approx(pial.volume - white.volume, rel=1e-12)
    np.testing.assert_allclose(grey_volume(white.flipped(), pial.flipped()), volumes)
    assert not grey_volume(white, white).any()
    with pytest.raises(InputError, match="pial"):
        grey_volume(white, random_sphere(642))


def test_indices_of_a_ball_and_a_torus():
    """A convex surface has a curvature index of 1, and so has the outer half of a torus."""
    sphere = icosphere(5)
    ball = folding_indices(sphere.with_vertices(20 * sphere.vertices))
    # A parabola through two rings bends a little more than the circle.
    assert ball.curvature.sum() == pytest.approx(1, rel=0.01)
    assert ball.folding.sum() < 0.01
    mesh, mean, gaussian = torus()
    found, areas = folding_indices(mesh), mesh.vertex_areas
    assert found.curvature.sum() == pytest.approx(1, rel=0.02)
    exact = 0.1 * (0.1 - np.abs(gaussian) * 10) * areas / (4 * np.pi)
    assert found.folding.sum() == pytest.approx(exact.sum(), rel=0.02)
    np.testing.assert_allclose(found.rectified_mean, mean * areas, rtol=0.02)
    assert found.rectified_gaussian.sum() == pytest.approx(8 * np.pi, rel=0.02)


def test_indices_ignore_pose_size_and_winding_and_survive_slivers(rng):
    mesh = torus(40, 20)[0]
    moved = mesh.with_vertices(7 * Rotation.random(random_state=rng).apply(mesh.vertices) + 100)
    first, second = folding_indices(mesh), folding_indices(moved.flipped())
    np.testing.assert_allclose(second.folding, first.folding, atol=1e-8)
    np.testing.assert_allclose(second.curvature, first.curvature, atol=1e-8)
    assert np.isfinite(list(vars(folding_indices(with_slivers(mesh))).values())).all()


def test_indices_equal_freesurfers_to_its_printed_digits(data):
    found = folding_indices(read_surface(data / "subject1/surf/lh.white"))
    labels = read_labels(data / "subject1/label/lh.aparc.annot")
    keys = {region.name: key for key, region in labels.regions.items()}
    lines = (data / "subject1/stats/lh.aparc.stats").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    assert len(rows) == 34
    for name, *columns in rows:
        inside = labels.keys == keys[name]
        means = [
            f"{m[inside].mean():.3f}" for m in (found.rectified_mean, found.rectified_gaussian)
        ]
        sums = [f"{found.folding[inside].sum():.0f}", f"{found.curvature[inside].sum():.1f}"]
        assert means + sums == columns[5:], name
