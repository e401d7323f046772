"""The tutorial on phantom heads, whose crossing angles are known."""

import numpy as np
import pytest
from pandas import read_csv

from morphosphere.pipelines.simulation.diffusion import ANGLES, PATCH, PATCH_RADIUS_MM


def test_the_narrower_crossing_is_found_and_measured(follow, tmp_path):
    printed = follow("odf.md", tmp_path)
    assert "in MNI152NLin2009cAsym, by their own transforms" in printed
    clusters = read_csv(tmp_path / "paper/clusters.csv")
    distances = np.linalg.norm(clusters[["x", "y", "z"]] - PATCH, axis=1)
    # The patch has a soft edge, and smoothing widens it.
    assert distances.max() < 2 * PATCH_RADIUS_MM
    assert clusters.volume_mm3[0] > 2 * PATCH_RADIUS_MM**3
    angles = read_csv(tmp_path / "paper/angles.csv", index_col=0)
    assert angles.control["50%"] == pytest.approx(ANGLES["control"], abs=3)
    assert angles.patient["min"] == pytest.approx(ANGLES["patient"], abs=4)
    assert len(list(tmp_path.glob("paper/*.p[nd][gf]"))) == 4
