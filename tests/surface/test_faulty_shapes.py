"""Scans that a cohort's alignment shows to be wrong leave it; unusual ones stay."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morphosphere.core import Spharm, harmonic_basis
from morphosphere.core.icosphere import icosphere
from morphosphere.interfaces.nodes.shape_align import shape_align
from morphosphere.interfaces.nodes.shape_volumes import shape_volumes
from morphosphere.io import read_table, write_coefficients
from morphosphere.surface import fit_spharm
from morphosphere.surface.shapes.cohort import MIRRORED, OUTLIER, TURNED
from morphosphere.surface.shapes.faults import shape_faults
from morphosphere.surface.shapes.series import mirrored

POINTS = icosphere(3).vertices


def twisted(seed, noise=0.15):
    x, y, z = (POINTS * [6, 14, 4]).T
    body = np.column_stack([x + 0.03 * y**2, y, z * (1 + 0.03 * y) + 0.002 * y**3])
    own = harmonic_basis(POINTS, 3) @ np.random.default_rng(seed).normal(0, noise, (16, 3))
    return fit_spharm(body + own, POINTS, degree=6, bandwidth=0).series


def listed(folder, shapes):
    folder.mkdir()
    rows = [
        f"s{k}\t{write_coefficients(folder / f'{k}.npz', s).name}\n" for k, s in enumerate(shapes)
    ]
    (table := folder / "shapes.tsv").write_text("participant_id\tpath\n" + "".join(rows))
    return table


def aligned(folder, shapes, **options):
    return shape_align(listed(folder, shapes), out_dir=folder, size="keep", **options)


def test_a_mirror_image_has_no_part_in_the_mean_or_the_maps(tmp_path):
    turned = Spharm(Rotation.from_euler("z", np.pi).apply(np.array(twisted(6).coefficients)))
    sound = [*map(twisted, range(6)), turned, twisted(7, noise=0.8)]
    without = aligned(tmp_path / "without", sound)
    result = aligned(tmp_path / "with", [*sound, mirrored(twisted(8))])
    assert (without.left_out, without.flagged) == ("nobody", 2)
    assert result.left_out == "s8 has a shape whose mirror image fits better"
    assert read_table(result.faulty, "scan")["participant_id"] == ["s8"]
    assert result.mean.read_bytes() == without.mean.read_bytes()
    for table in (result.displacement, result.volumes, result.members):
        assert read_table(table, "participant_id")["participant_id"] == [f"s{k}" for k in range(8)]
    kept = aligned(tmp_path / "kept", [*sound[:3], mirrored(twisted(8))], keep_faulty=True)
    assert MIRRORED in read_table(kept.members, "scan")["flags"][3]


@pytest.mark.parametrize(("keep", "count"), [(False, 5), (True, 6)])
def test_a_mirror_image_has_no_part_in_the_volumes(keep, count, tmp_path):
    table = listed(tmp_path / "a", [*map(twisted, range(5)), mirrored(twisted(8))])
    result = shape_volumes(table, out_dir=tmp_path, keep_faulty=keep)
    for path in (result.volumes, result.members):
        assert read_table(path, "participant_id")["participant_id"] == [
            f"s{k}" for k in range(count)
        ]
    assert len(result.faulty.read_text().splitlines()) == 1 + (not keep)


@pytest.mark.parametrize(
    ("flags", "is_faulty"),
    [
        ([(OUTLIER,)], False),
        ([(TURNED,)], False),
        ([(TURNED,), (TURNED,), (TURNED,)], False),
        ([(TURNED,), (), ()], True),
        ([(OUTLIER, TURNED)], True),
        ([(), (MIRRORED,)], True),
    ],
)
def test_which_flags_of_a_scans_structures_are_a_fault(flags, is_faulty):
    faults = shape_faults({f"part{k}": [(), (), (), own] for k, own in enumerate(flags)})
    assert list(faults) == ([3] if is_faulty else [])
