"""The tutorial on simulated visits, whose three yearly changes are known."""

import numpy as np
import pytest
from pandas import read_csv

from morphosphere.io import fsaverage_sphere, read_map
from morphosphere.pipelines.simulation import planted_effect, visits

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def study(follow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    printed = follow("longitudinal.md", folder)
    assert "39 longitudinal from" in printed
    assert "The 39 scans are repeated measures of 18 people" in printed
    assert "Left out: sub-11 has no second visit" in printed
    return folder


def test_thinning_is_found_where_it_was_planted_at_its_yearly_rate(study):
    effect, p = (
        np.concatenate([read_map(f) for f in sorted(study.glob(f"out/*/*thickness/*-{n}_*.gii"))])
        for n in ("effect", "p")
    )
    planted = np.r_[planted_effect(fsaverage_sphere().vertices), np.zeros(10242)]
    assert (p[planted > 0.9] <= 0.05).mean() > 0.5
    assert not (p[planted == 0] <= 0.05).any()
    # Smoothing by 10 mm leaves 93% of the plateau, and each estimate's error is about 0.01.
    assert effect[planted > 0.98].mean() == pytest.approx(-0.93 * visits.THINNING_MM, abs=0.025)


def test_the_sinking_crown_grows_less_convex(study):
    peak = read_csv(study / "paper/clusters.csv").query("measure == 'curvature'").iloc[0]
    assert (peak.hemi, peak["name"]) == ("R", "parietal")
    assert np.linalg.norm(peak[["x", "y", "z"]].to_numpy(float) - visits.SINKING_CENTRE_MM) < 6
    assert peak.effect < 0


def test_every_lobe_loses_area_at_the_planted_rate(study):
    area = read_csv(study / "paper/area.csv")
    assert len(area) == 8
    assert (area.p_corrected <= 0.05).all()
    # Each scan's area is off by 0.2%, which leaves a standard error near 0.08% a year.
    np.testing.assert_allclose(area.effect, -100 * visits.AREA_LOSS, atol=0.2)


def test_the_paper_gets_its_figures(study):
    names = {path.name for path in study.glob("paper/*")}
    assert {"picture.png", "model-thickness_desc-trajectories_figure.pdf"} < names
