"""The examples from file to result, run as written on files with planted effects."""

import re
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from statsmodels.formula.api import ols

from datasets import SPHERE, WALL, write_subject
from morphosphere.diffusion import odf_peaks
from morphosphere.diffusion.simulation import fibre_signal, spread_directions
from morphosphere.io import read_image, read_map
from scans import angles, write_scan

PAGE = (Path(__file__).parents[2] / "docs/python-examples.md").read_text("utf-8")
START, CORTEX, SHAPE, ODFS, REGIONS, IMAGES = re.findall(r"```python\n(.*?)```", PAGE, re.S)


@pytest.fixture
def people(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    ids = pd.Index([f"sub-{k}" for k in range(8)], name="participant_id")
    table = pd.DataFrame({"group": ["control", "patient"] * 4, "age": rng.uniform(20, 60, 8)}, ids)
    table.to_csv("participants.tsv", sep="\t")
    return table


def follow(example):
    exec(START + example, names := {})
    return names


def test_cortex(people, rng):
    for person, group in people["group"].items():
        thickness = rng.normal(2.5 - 0.5 * (group == "patient"), 0.02, SPHERE.n_vertices)
        write_subject(Path("freesurfer", person), "L", thickness)
    found = follow(CORTEX)["cortex"]
    np.testing.assert_allclose(found.effect[found.tested], -0.5, atol=0.1)
    assert not found.tested[: len(WALL)][WALL].any()
    assert np.median(read_map("lh.t.func.gii")) < -10
    assert Path("cortex.png").exists()


def test_shape(people, rng):
    places = np.moveaxis(np.indices((20, 30, 16)), 0, -1) - [9.5, 14.5, 7.5]
    for person, group in people["group"].items():
        radii = np.array([7, 12, 5]) - (group == "patient")
        inside = (((places + rng.uniform(-0.5, 0.5, 3)) / radii) ** 2).sum(axis=-1) < 1
        (folder := Path("freesurfer", person, "mri")).mkdir(parents=True)
        nib.save(nib.MGHImage(17 * inside.astype(np.int32), np.eye(4)), folder / "aseg.mgz")
    assert np.median(follow(SHAPE)["shape"].effect) == pytest.approx(-1, abs=0.15)
    assert Path("hippocampus.vtk").exists()


def test_odfs(people, rng):
    vectors, b = np.vstack([np.zeros((1, 3)), spread_directions(40)]), np.r_[0, [2000] * 40]
    fibres = rng.normal(size=(4, 3, 2, 1, 3))
    signal = 1000 * fibre_signal(fibres, b, vectors).astype(np.float32)
    write_scan(Path("dwi"), signal, b, vectors, np.diag([2.0, 2, 2, 1]))
    assert follow(ODFS)["gfa"].get_fdata().min() > 0.3
    peaks = odf_peaks(read_image("odf.nii.gz", channels=True).values)
    assert angles(peaks[..., 0, :], fibres[..., 0, :]).max() < 2


def test_regions(people, rng):
    people["insula"] = rng.normal(2.5, 0.1, 8) - (people["group"] == "patient")
    people[["insula"]][::-1].to_csv("thickness.tsv", sep="\t")
    follow(REGIONS)
    effect = ols("insula ~ group + age", people).fit().params["group[T.patient]"]
    written = pd.read_csv("results.tsv", sep="\t", index_col=0)
    assert written.loc["insula", "effect"] == pytest.approx(effect)


def test_images(people, rng):
    values = ndimage.gaussian_filter(
        np.pad(rng.random((8, 9, 7)).repeat(2, 0).repeat(2, 1).repeat(2, 2), 4), 1
    )
    affine = np.diag([3.0, 3, 3, 1])
    nib.save(nib.Nifti1Image(values, affine), "first.nii.gz")
    affine[:3, 3] = [4, -2, 1]
    nib.save(
        nib.Nifti1Image(values, affine).as_reoriented([[1, -1], [0, 1], [2, 1]]), "second.nii.gz"
    )
    np.testing.assert_allclose(follow(IMAGES)["found"].matrix[:3, 3], [4, -2, 1], atol=0.3)
    np.testing.assert_allclose(nib.load("second_on_first.nii.gz").get_fdata(), values, atol=0.05)
