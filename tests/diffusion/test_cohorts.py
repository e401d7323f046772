"""odf-align on tables of images."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from morphosphere.core import InputError, Volume
from morphosphere.diffusion.tensor import tensor_components, tensor_matrices
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.interfaces.nodes.odf_align import odf_align
from morphosphere.interfaces.nodes.odf_effect import odf_effect
from morphosphere.io import read_image, read_table, write_image
from morphosphere.io.itk import write_affine
from morphosphere.pipelines.analyses.odf.model import effect_arguments
from morphosphere.stats import build_design
from scans import LAS, angles, real_scan, values_of


def test_one_head_scanned_twice_agrees_after_a_turn_in_its_header(data, tmp_path):
    """The oblique scan's header is turned by 40 degrees, and its vectors go with it."""
    turn, scan = np.eye(4), real_scan(data, "oblique")
    turn[:3] = np.c_[Rotation.from_rotvec([20, -25, 24], degrees=True).as_matrix(), [9, -20, 14]]
    image = read_image(scan["dwi"], channels=True)
    turned = write_image(tmp_path / "turned.nii", Volume(image.values, turn @ image.affine))
    execute(odf, out_dir=tmp_path / "a", **real_scan(data, "axial"))
    execute(odf, out_dir=tmp_path / "b", **scan | {"dwi": turned})
    (tmp_path / "table.tsv").write_text("path\na/tensor.nii.gz\nb/tensor.nii.gz\n")
    found = execute(
        odf_align, table=tmp_path / "table.tsv", kind="tensor", out_dir=tmp_path / "out"
    )
    poses = np.loadtxt(found.scores, skiprows=1, usecols=(1, 2, 3))
    # Each lies half the turn from the mean, and the head moved a degree or two between scans.
    np.testing.assert_allclose(poses, np.outer([-0.5, 0.5], [20, -25, 24]), atol=1.5)
    fibres = values_of(found.template) > 0.4
    own = values_of(found.deviation)[fibres]
    # Unturned, fibres of FA 0.4 at 40 degrees would lie about 0.3 from their mean.
    assert np.median(own) < 0.12
    assert found.least_correlation > 0.95


@pytest.fixture
def tensors(rng, tmp_path):
    """Four people's uniform fields of one axis, each lying in its own way, and their table."""
    rows, sizes = [], [0.5, 1.0, 2.0, 4.0]
    for person, size in enumerate(sizes):
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.random(rng=rng).as_matrix()
        tensor = matrix[:3, :3] @ np.diag([3e-3 * size, 1e-3, 1e-3]) @ matrix[:3, :3].T
        values = np.tile(tensor_components(tensor), (9, 8, 7, 1))
        write_image(tmp_path / f"sub-{person}_tensor.nii", Volume(values, LAS))
        write_affine(tmp_path / f"{person}.mat", matrix)
        rows.append(f"sub-{person}_tensor.nii\t{person}.mat\t{size}")
    (tmp_path / "table.tsv").write_text("\n".join(["path\ttransform\tsize", *rows]))
    return tmp_path / "table.tsv"


def test_the_mean_is_geometric_and_the_scores_are_logarithms(tensors, tmp_path):
    found = execute(odf_align, table=tensors, kind="tensor", out_dir=tmp_path / "out")
    table, inside = read_table(found.scores, "path"), values_of(found.mask) > 0
    assert (table["participant_id"], table["size"]) == (list("0123"), ["0.5", "1.0", "2.0", "4.0"])
    scores = np.array([values_of(found.scores.with_name(name))[inside] for name in table["path"]])
    everyone = np.isfinite(scores).all(axis=(0, 2))
    values, axes = np.linalg.eigh(tensor_matrices(values_of(found.mean)[inside][everyone]))
    assert 100 < everyone.sum() < len(everyone)
    assert np.abs(values / [1e-3, 1e-3, 3e-3 * 2**0.5] - 1).max() < 1e-4
    assert angles(axes[..., 2], np.eye(3)[0]).max() < 0.01
    assert (
        np.abs(scores[:, everyone, 0].T - np.log(2) * np.array([-1.5, -0.5, 0.5, 1.5])).max() < 1e-4
    )


def test_the_effects_ends_are_the_groups_own_means_however_unequal_their_sizes(tensors, tmp_path):
    """Three people have sizes 0.5, 1 and 2, whose geometric mean is 1; the fourth has 4."""
    found = execute(odf_align, table=tensors, kind="tensor", out_dir=tmp_path / "out")
    (people := tmp_path / "people.tsv").write_text("participant_id\tarm\n0\ta\n1\ta\n2\ta\n3\tb")
    model = {"formula": "arm", "contrast": "arm"}
    test = execute(
        glm,
        table=found.scores,
        mask=found.mask,
        covariates=people,
        permutations=5,
        out_dir=tmp_path,
        **model,
    )
    span = effect_arguments(build_design(read_table(people, "arm"), **model))
    assert span["ends"] == ["a", "b"]
    maps = {"modes": found.modes, "effect": test.effect, "statistic": test.statistic}
    ends = execute(odf_effect, out_dir=tmp_path / "ends", **maps, **span)
    for end, size in ((ends.low, 1), (ends.high, 4)):
        np.testing.assert_allclose(values_of(end)[values_of(test.tested) > 0, 0], 3e-3 * size, 1e-3)


def test_row_order_and_threads_change_no_byte(tensors, tmp_path, monkeypatch):
    header, *rows = tensors.read_text().splitlines()
    made = []
    for threads, order in (("1", rows), ("2", rows[::-1])):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        tensors.write_text("\n".join([header, *order]))
        execute(odf_align, table=tensors, kind="tensor", out_dir=tmp_path / threads)
        made.append({p.name: p.read_bytes() for p in (tmp_path / threads).glob("[!p]*")})
    assert len(made[0]) == 11
    assert made[0] == made[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.mat", "n/a", "having a transform, but not so 2"),
        ("sub-2_", "sub-1_", "name the same file"),
        ("2.mat", "none.mat", "none.mat does not exist"),
    ],
)
def test_faulty_tables_are_refused(old, new, message, tensors, tmp_path):
    tensors.write_text(tensors.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        execute(odf_align, table=tensors, kind="tensor", out_dir=tmp_path / "out")


def aligned_maps(folder, images):
    """What odf-align makes of scalar maps, and each one's turn in degrees."""
    names = [write_image(folder / f"sub-{n}.nii", image).name for n, image in enumerate(images)]
    (folder / "table.tsv").write_text("\n".join(["path", *names]))
    found = execute(odf_align, table=folder / "table.tsv", kind="scalar", out_dir=folder / "out")
    return found, np.loadtxt(found.scores, skiprows=1, usecols=(1, 2, 3))


@pytest.mark.parametrize("pattern", ["none", "ball", "stripe", "ball of either sign"])
def test_a_block_that_hides_its_turn_is_placed_by_its_header(pattern, rng, tmp_path):
    """Registration would fit the noise, and turn each block at random."""
    places, turn, images = np.indices((9, 9, 8)) - 4, np.eye(4), []
    turn[:3, :3] = Rotation.from_rotvec([10, 0, 24], degrees=True).as_matrix()
    marked = np.abs(places[0]) < 2 if pattern == "stripe" else np.linalg.norm(places, axis=0) < 3
    for person in range(6):
        depth = {"none": 0, "ball of either sign": 0.1 * (-1) ** person}.get(pattern, 0.3)
        values = 0.7 - depth * marked + rng.normal(0, 0.03, marked.shape)
        images.append(Volume(values, turn @ LAS if person % 2 else LAS))
    poses = aligned_maps(tmp_path, images)[1]
    np.testing.assert_allclose(poses, np.outer([-0.5, 0.5] * 3, [10, 0, 24]), atol=0.01)


def test_unmasked_tissue_that_turned_under_one_header_is_registered(rng, tmp_path):
    """A sum of waves fills the field of view, whose edges therefore say nothing of the pose."""
    waves, phases = rng.normal(0, 0.25, (3, 20)), rng.uniform(0, 7, 20)
    places = np.moveaxis(np.indices((14, 14, 12)), 0, -1) @ LAS[:3, :3].T - [-13, 13, 11]
    turns, images = np.outer([-1, 1, -1, 1], [3, -4, 8]), []
    for turn in Rotation.from_rotvec(turns, degrees=True).as_matrix():
        values = 30 + np.cos(places @ turn @ waves + phases).sum(axis=-1)
        images.append(Volume(values + rng.normal(0, 0.3, values.shape), LAS))
    # A degree moves the edge of the block by a tenth of a voxel.
    np.testing.assert_allclose(aligned_maps(tmp_path, images)[1], turns, atol=1)
