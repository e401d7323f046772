"""No region of a parcellation vanishes, and per-vertex files of other programs are read."""

import nibabel as nib
import numpy as np
import pytest
from nibabel.cifti2 import BrainModelAxis, LabelAxis
from nibabel.freesurfer import io as freesurfer

from morphosphere.core import InputError
from morphosphere.core.labels import Labels, Region, is_cortex
from morphosphere.interfaces.nodes.regions import regions
from morphosphere.interfaces.nodes.smooth import smooth
from morphosphere.io import read_labels, read_map, read_table, write_labels, write_surface
from morphosphere.surface.masks import cortex_from_labels
from shapes import ellipsoid

MESH = ellipsoid(2)
THIRDS = np.arange(162, dtype=np.int32) // 54
VALUES = np.sin(np.arange(162, dtype=np.float32))
RED, GREEN = [200, 20, 20, 0], [20, 200, 20, 0]


def label_gifti(path, keys, names):
    image = nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(keys, "label")])
    for key, name in names:
        image.labeltable.labels.append(row := nib.gifti.GiftiLabel(key, 1, 0, 0, 1))
        row.label = name
    image.to_filename(path)
    return path


def sizes(labels, folder, side=None):
    surface = write_surface(folder / "white.surf.gii", MESH, side)
    table = read_table(regions(surface, labels, out_dir=folder).table, "name")
    return dict(zip(table["name"], map(int, table["vertices"]), strict=True))


@pytest.mark.parametrize(
    ("keys", "names", "expected"),
    [
        (THIRDS + 1, [(1, "upper")], ["upper", "region 2", "region 3"]),
        (THIRDS, [], ["region 1", "region 2"]),
        (THIRDS, [(0, ""), (1, ""), (2, "b")], ["region 1", "b"]),
        (THIRDS - 1, [(-1, "unlabelled -1"), (0, "a"), (1, "b")], ["a", "b"]),
    ],
)
def test_every_key_in_use_is_a_region(keys, names, expected, tmp_path):
    path = label_gifti(tmp_path / "a.label.gii", keys, names)
    assert sizes(path, tmp_path) == dict.fromkeys(expected, 54)


def test_what_is_no_parcellation_is_refused(tmp_path):
    with pytest.raises(InputError, match="key 1 to both 'a' and 'b'"):
        read_labels(label_gifti(tmp_path / "a.label.gii", THIRDS, [(1, "a"), (1, "b")]))
    with pytest.raises(InputError, match="not whole numbers"):
        read_labels(label_gifti(tmp_path / "a.label.gii", VALUES, []))


def test_keys_are_not_smoothed(tmp_path):
    surface = write_surface(tmp_path / "white.surf.gii", MESH)
    with pytest.raises(InputError, match="is a parcellation"):
        smooth(surface, label_gifti(tmp_path / "a.label.gii", THIRDS, []), out_dir=tmp_path)


def annotation(path, names):
    freesurfer.write_annot(path, THIRDS, np.array([RED, GREEN, RED]), names)
    return path


def test_regions_that_share_a_colour_are_refused_unless_they_are_one(tmp_path):
    path = tmp_path / "rh.a.annot"
    with pytest.raises(InputError, match="one colour to upper, lower"):
        read_labels(annotation(path, ["upper", "middle", "lower"]))
    assert sizes(annotation(path, ["unknown", "middle", "Medial_wall"]), tmp_path) == {"middle": 54}
    found = sizes(annotation(path, ["ctx-lh-insula", "middle", "ctx-rh-insula"]), tmp_path)
    assert found == {"ctx-lh-insula": 0, "middle": 54, "ctx-rh-insula": 108}


def test_a_colour_without_a_row_is_a_region(tmp_path):
    path = annotation(tmp_path / "lh.a.annot", ["a", "b", "a"])
    green = (20 + (200 << 8) + (20 << 16)).to_bytes(4)
    path.write_bytes(path.read_bytes().replace(green, bytes([0, 3, 2, 1]), 10))
    found = sizes(path, tmp_path)
    assert (found["b"], found["colour 1 2 3"]) == (44, 10)


def test_the_wall_under_every_spelling():
    walls = [
        *("ctx-lh-unknown", "ctx_rh_Unknown", "ctx-rh-corpuscallosum", "lh.unknown", "unknown-lh"),
        *("L_unknown", "Left-Unknown", "corpus_callosum", "corpuscallosum_1", "ctx_lh_Medial_wall"),
        *("Background+FreeSurfer_Defined_Medial_Wall", "MEDIAL.WALL", "???", "L_???", "Unlabeled"),
        *("unassigned", "non-cortex", ""),
    ]
    parts = ["ctx-lh-insula", "S_pericallosal", "L_1_ROI", "R_4", "17", "cortex", "L", "region 2"]
    assert [name for name in walls + parts if is_cortex(name)] == parts


@pytest.mark.parametrize("seed", range(20))
def test_written_keys_are_never_negative_and_keep_every_region(seed, tmp_path):
    rng = np.random.default_rng(seed)
    named = {key: Region(f"part {key}", (1, 0, 0, 1)) for key in range(-3, 4) if rng.random() < 0.5}
    keys = rng.choice([-1, *named], 162)
    image = nib.load(write_labels(tmp_path / "a.label.gii", Labels(keys, named)))
    table = image.labeltable.get_labels_as_dict()
    assert min(table) >= 0
    expected = [named[key].name if key in named else "???" for key in keys]
    assert [table[key] for key in image.agg_data()] == expected


def test_a_real_annotation_keeps_its_cortex_as_gifti(data, tmp_path):
    path = data / "subject1/label/lh.aparc.annot"
    keys = freesurfer.read_annot(path)[0]
    stored = read_labels(write_labels(tmp_path / "a.label.gii", read_labels(path)))
    np.testing.assert_array_equal(stored.keys, np.maximum(keys, 0))
    np.testing.assert_array_equal(cortex_from_labels(stored), keys > 0)


def test_a_cifti_parcellation_gives_each_side_its_own_regions(tmp_path):
    models = BrainModelAxis.from_mask(THIRDS > 0, "CortexLeft")
    models += BrainModelAxis.from_mask(THIRDS > 1, "CortexRight")
    table = {key: (name, (1, 0, 0, 1)) for key, name in enumerate(["???", "L_a", "L_b", "R_a"])}
    keys = np.repeat(np.float32([1, 2, 3]), 54)[None]
    path = tmp_path / "atlas.dlabel.nii"
    nib.Cifti2Image(keys, (LabelAxis(["x"], [table]), models)).to_filename(path)
    assert sizes(path, tmp_path, "L") == {"L_a": 54, "L_b": 54}
    assert sizes(path, tmp_path, "R") == {"R_a": 54}
    with pytest.raises(InputError, match="which hemisphere"):
        read_labels(path)


@pytest.mark.parametrize("shape", [(162,), (162, 1, 1), (27, 1, 6), (162, 1, 1, 1)])
def test_nifti_overlay(shape, tmp_path):
    path = tmp_path / "lh.x.nii.gz"
    nib.Nifti1Image(VALUES.reshape(shape, order="F"), np.eye(4)).to_filename(path)
    np.testing.assert_array_equal(read_map(path), VALUES)


def test_a_volume_is_no_overlay(tmp_path):
    nib.Nifti1Image(VALUES.reshape(3, 6, 9), np.eye(4)).to_filename(tmp_path / "a.nii")
    with pytest.raises(InputError, match="is a volume"):
        read_map(tmp_path / "a.nii")


def test_mgh_overlay_with_an_intent_in_its_version(tmp_path):
    content = nib.MGHImage(VALUES[:, None, None], np.eye(4)).to_bytes()
    (tmp_path / "lh.x.mgh").write_bytes((2 << 8 | 1).to_bytes(4) + content[4:])
    np.testing.assert_array_equal(read_map(tmp_path / "lh.x.mgh"), VALUES)


def test_cat12_keeps_values_beside_the_mesh(tmp_path):
    arrays = {"none": VALUES, "triangle": MESH.faces, "pointset": np.float32(MESH.vertices)}
    image = nib.GiftiImage(darrays=[nib.gifti.GiftiDataArray(a, i) for i, a in arrays.items()])
    image.to_filename(path := tmp_path / "s15.lh.thickness.resampled.sub-01.gii")
    np.testing.assert_array_equal(read_map(path), VALUES)
