"""Every format that the app writes, compared with a copy that was changed by a known amount."""

import json

import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from datasets import SPHERE
from morphosphere.core import Mesh, Volume
from morphosphere.io import write_image, write_map, write_surface
from morphosphere.io.tables import write_table
from morphosphere.io.vtk import write_vtk
from morphosphere.pipelines.reproduce.comparison import compare_files

WRITERS = {
    "a.shape.gii": write_map,
    "a.surf.gii": lambda path, v: write_surface(path, Mesh(np.tile(v, (3, 1)).T, SPHERE.faces)),
    "a.nii.gz": lambda path, v: write_image(path, Volume(v.reshape(2, 3, -1), np.eye(4))),
    "a.npz": lambda path, v: np.savez(path, values=v, kind="text"),
    "a.vtk": lambda path, v: write_vtk(path, SPHERE, {"a map": v}),
    "a.tsv": lambda path, v: write_table(path, ["id", "v"], [("x", None), *enumerate(v.tolist())]),
    "a.json": lambda path, v: path.write_text(json.dumps({"a": {"b": v.tolist()}, "c": None})),
    "a.txt": np.savetxt,
}


def compared(folder, name, write, before, after):
    for side, values in {"old": before, "new": after}.items():
        (folder / side).mkdir(exist_ok=True)
        write(folder / side / name, values)
    return compare_files(folder / "old" / name, folder / "new" / name, 1e-3)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(("share", "result"), [(2e-4, "within tolerance"), (5e-3, "different")])
def test_the_largest_change_is_measured(name, share, result, rng, tmp_path):
    before = rng.uniform(1, 2, SPHERE.n_vertices)
    before[7] = 2
    after = before.copy()
    after[7] *= 1 - share
    found = compared(tmp_path, name, WRITERS[name], before, after)
    # Most formats hold float32.
    assert found[:2] == (result, pytest.approx(share, abs=1e-6))


@pytest.mark.parametrize("name", ["a.shape.gii", "a.npz", "a.tsv"])
def test_nan_equals_only_nan(name, tmp_path):
    holed, whole = np.array([1, np.nan, 3]), np.array([1.0, 2, 3])
    assert compared(tmp_path, name, WRITERS[name], holed, holed)[0] == "within tolerance"
    assert compared(tmp_path, name, WRITERS[name], holed, whole)[0] == "different"


def test_labels_and_words_get_no_tolerance(tmp_path):
    def write_labels(path, labels):
        nib.save(nib.Nifti1Image(np.int32(labels).reshape(1, 1, -1), np.eye(4)), path)

    found = compared(tmp_path, "a.nii.gz", write_labels, [1, 20001], [1, 20002])
    assert found == ("different", None, "voxels: 1 of 2 differ")

    def write_ids(path, ids):
        write_table(path, ["id"], [[one] for one in ids])

    assert compared(tmp_path, "a.tsv", write_ids, ["a", "b"], ["b", "a"])[0] == "different"
    assert compared(tmp_path, "a.tsv", write_ids, [50001, 50002], [50002, 50001])[0] == "different"
    assert compared(tmp_path, "a.tsv", write_ids, ["a", "b"], ["a"])[0] == "different"
    peaks = [50001, -1, None], [50002, -1, None]
    assert compared(tmp_path, "a.tsv", write_ids, *peaks)[0] == "different"


def test_the_same_numbers_in_another_space_are_different(tmp_path):
    def write(path, space):
        image = nib.Nifti1Image(np.ones((2, 2, 2), np.float32), np.eye(4))
        image.set_sform(np.eye(4), space)
        nib.save(image, path)

    assert compared(tmp_path, "a.nii.gz", write, "scanner", "mni")[0] == "different"


def test_a_picture_may_differ_in_a_few_pixels(rng, tmp_path):
    def write(path, pixels):
        Image.fromarray(pixels).save(path)

    pixels = rng.integers(0, 256, (60, 60, 3), np.uint8)
    touched = pixels.copy()
    touched[0, :2] = 0
    assert compared(tmp_path, "a.png", write, pixels, touched)[0] == "within tolerance"
    assert compared(tmp_path, "a.png", write, pixels, pixels[:, ::-1].copy())[0] == "different"
