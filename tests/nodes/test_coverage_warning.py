"""The warning about voxels that one scan keeps out of a test."""

import nibabel as nib
import numpy as np
import pytest

from morphosphere.interfaces.nodes.glm import glm

PLACES = np.moveaxis(np.indices((24, 24, 24)), 0, -1) - 11.5


@pytest.mark.parametrize("is_cut", [False, True])
def test_masks_may_differ_at_their_edges_but_a_lost_slab_is_named(is_cut, tmp_path, rng):
    rows = ["participant_id\tpath\tage"]
    for k in range(8):
        radius = 9 if k == 2 else 10
        inside = np.linalg.norm(PLACES - rng.uniform(-0.3, 0.3, 3), axis=-1) < radius
        inside &= PLACES[..., 2] < (4 if is_cut and k == 5 else 99)
        values = np.where(inside, rng.normal(size=inside.shape), np.nan).astype(np.float32)
        nib.save(nib.Nifti1Image(values, np.diag([2.0, 2, 2, 1])), tmp_path / f"{k}.nii")
        rows.append(f"p{k}\t{k}.nii\t{20 + k}")
    (tmp_path / "maps.tsv").write_text("\n".join(rows))
    model = {"formula": "age", "contrast": "age", "permutations": 10}
    warning = glm(tmp_path / "maps.tsv", out_dir=tmp_path, **model).coverage_warning
    named = [f"p{k}" for k in range(8) if f"p{k} (" in (warning or "")]
    assert (named, bool(warning)) == (["p5"] * is_cut, is_cut)
