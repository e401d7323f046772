"""A scan that does not reach the template is left out, and its gaps cost others nothing."""

import numpy as np
import pytest
from nibabel.affines import from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError, Volume
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.odf_align import odf_align
from morphosphere.io import read_table, write_affine, write_image
from morphosphere.pipelines.analyses.odf.review import review_fields
from scans import values_of

GRID, AFFINE = (20, 20, 20), from_matvec(3 * np.eye(3), [-30] * 3)
RADII = np.linalg.norm(np.indices(GRID).T - 9.5, axis=-1)
WRONG = {
    "fits the template badly": from_matvec(Rotation.from_rotvec([0, 0, 2]).as_matrix()),
    "does not overlap": from_matvec(np.eye(3), [300, 0, 0]),
}


def anatomy(rng):
    field = ndimage.gaussian_filter(rng.normal(size=GRID), 1.5)
    return (0.5 + 0.1 * field / field.std()) * (RADII < 9)


@pytest.fixture
def heads(rng):
    shared = anatomy(rng)
    return [shared * rng.normal(1, 0.03, GRID) for _ in range(10)]


def aligned(folder, heads, matrices=None, **options):
    rows = ["path\tgroup\ttransform"]
    for n, head in enumerate(heads):
        write_image(folder / f"sub-{n}_fa.nii", Volume(head, AFFINE))
        way = "n/a"
        if matrices is not None:
            way = f"sub-{n}_from-T1w_to-MNI305_mode-image_xfm.txt"
            write_affine(folder / way, matrices.get(n, np.eye(4)))
        rows.append(f"sub-{n}_fa.nii\t{'ab'[n % 2]}\t{way}")
    (table := folder / "table.tsv").write_text("\n".join(rows))
    return execute(odf_align, table=table, kind="scalar", out_dir=folder / "fields", **options)


def modelled(found, folder):
    model = {"formula": "group", "contrast": "group", "permutations": 50}
    return execute(glm, table=found.scores, mask=found.mask, out_dir=folder / "glm", **model)


@pytest.mark.parametrize("why", WRONG)
def test_a_wrong_transform_is_as_if_the_scan_were_not_there(why, heads, tmp_path):
    found = aligned(tmp_path, heads, {9: WRONG[why]})
    assert found.left_out.startswith(f"9 {why}")
    test = modelled(found, tmp_path)
    assert (test.people, test.left_out[:2]) == (9, "9 ")
    for source, ending in ((test.design, "design.tsv"), (test.model, "summary.json")):
        (tmp_path / f"model_{ending}").write_bytes(source.read_bytes())
    assert why in review_fields(tmp_path / "model").left_out["sub-9"]
    (others := tmp_path / "others").mkdir()
    without = aligned(others, heads[:9], {})
    np.testing.assert_array_equal(values_of(found.mean), values_of(without.mean))


def test_a_badly_fitting_scan_can_be_kept(heads, tmp_path):
    found = aligned(tmp_path, heads, {9: WRONG["fits the template badly"]}, keep_faulty=True)
    assert (found.flagged, found.left_out, modelled(found, tmp_path).people) == (1, None, 10)


def test_a_first_scan_that_cannot_be_registered_is_left_out(heads, rng, tmp_path):
    noise = rng.uniform(0.1, 1, GRID)
    found = aligned(tmp_path, [noise, *heads[:3]])
    assert found.left_out.startswith("0 ")
    assert read_table(found.scores, "path")["path"].count(None) == 1


def test_a_gap_in_one_scan_is_nan_there_and_stays_in_the_mask(heads, tmp_path):
    whole = int(values_of(aligned(tmp_path, heads, {}).mask).sum())
    heads[0][:7] = 0
    heads[1][13:] = 0
    found = aligned(tmp_path, heads, {})
    inside = values_of(found.mask) > 0
    scores = values_of(found.scores.with_name("scan-0001_scores.nii.gz"))
    assert (inside.sum(), found.left_out) == (whole, None)
    assert np.isnan(scores[inside]).sum() == (RADII < 9)[:7].sum()
    assert values_of(modelled(found, tmp_path).coverage)[inside].min() == pytest.approx(0.9)


def test_the_space_of_the_transforms_reaches_the_table_of_peaks(heads, tmp_path):
    found = aligned(tmp_path, [head * (1 + n % 2) for n, head in enumerate(heads)], {})
    assert set(read_table(modelled(found, tmp_path).peaks, "cluster")["space"]) == {"MNI305"}


def test_images_in_another_unit_are_refused(heads, tmp_path):
    with pytest.raises(InputError, match=r"not in one unit.* but not in 9 \("):
        aligned(tmp_path, [*heads[:9], 1000 * heads[9]], {})
