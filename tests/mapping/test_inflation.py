import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morphosphere.core.icosphere import icosphere
from morphosphere.io.fsaverage import fsaverage_map, fsaverage_surface
from morphosphere.io.surfaces import read_map, read_surface
from morphosphere.surface.inflation import inflate
from shapes import with_slivers


@pytest.mark.parametrize("level", [5, 6])
def test_ripples_on_a_ball_are_its_depth(level):
    """Ripples of degree 20 fade to a ten-thousandth, so a vertex travels their whole height."""
    sphere = icosphere(level)
    x, y, _ = sphere.vertices.T
    heights = 0.5 * ((x + 1j * y) ** 20).real
    surface = sphere.with_vertices((50 + heights)[:, None] * sphere.vertices)
    result = inflate(surface)
    # A fifth of the height, for the simplified mesh that the flow runs on.
    np.testing.assert_allclose(result.depth, -heights, atol=0.1)
    assert np.linalg.norm(result.inflated.vertices, axis=1).std() < 0.2 * heights.std()
    assert result.inflated.face_areas.sum() == pytest.approx(surface.face_areas.sum())


def test_depth_scales_with_size_and_ignores_pose_and_mirroring(rng):
    surface = fsaverage_surface("white", "L")
    copy = surface.with_vertices(-0.3 * Rotation.random(rng=rng).apply(surface.vertices) + 40)
    np.testing.assert_allclose(inflate(copy).depth, 0.3 * inflate(surface).depth, atol=1e-8)


@pytest.mark.parametrize("density", ["10k", "41k"])
def test_depth_is_fsaverage_sulc_despite_slivers(density):
    depth = inflate(with_slivers(fsaverage_surface("white", "R", density))).depth
    assert np.corrcoef(depth, fsaverage_map("sulc", "R", density))[0, 1] > 0.97


def test_depth_is_freesurfer_sulc_on_a_real_brain(data):
    folder = data / "freesurfer/sub-ecog/surf"
    depth, sulc = inflate(read_surface(folder / "lh.white")).depth, read_map(folder / "lh.sulc")
    assert np.corrcoef(depth, sulc)[0, 1] > 0.97
    assert depth.std() == pytest.approx(sulc.std(), rel=0.2)
