import numpy as np
import pytest

from morphosphere.io import read_labels, read_map, read_surface, read_table


def test_amounts_keep_their_totals_on_the_grid_and_in_regions(one_subject):
    surf = one_subject / "bids/derivatives/freesurfer/sub-01/surf"
    white, pial = (read_surface(surf / f"lh.{name}") for name in ("white", "pial"))
    stem = one_subject / "out/sub-01/anat/sub-01_hemi-L"
    # Prisms in which these coarse surfaces cross count by their size.
    for name, total, tolerance in (
        ("volume", pial.volume - white.volume, 0.01),
        ("desc-pial_area", pial.face_areas.sum(), 1e-5),
    ):
        on_grid = read_map(f"{stem}_space-fsaverage_den-10k_{name}.shape.gii")
        assert on_grid.sum() == pytest.approx(total, rel=tolerance)
    table = read_table(stem.with_name(f"{stem.name}_seg-aparc_morph.tsv"), "name")
    keys = read_labels(f"{stem}_seg-aparc_dseg.label.gii").keys
    expected = np.bincount(keys, pial.vertex_areas)[1:]
    np.testing.assert_allclose(np.array(table["pial_area_sum"], float), expected, rtol=1e-5)
    assert all(1 < float(mean) < 2.5 for mean in table["gyrification_mean"])
