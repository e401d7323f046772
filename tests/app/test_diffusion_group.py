"""From diffusion scans in a BIDS dataset to the group report."""

import json
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from scipy.spatial.transform import Rotation

import odf_references as reference
from datasets import bids_errors, morphosphere, write_dataset
from morphosphere.io import read_image, read_table
from morphosphere.pipelines.simulation.diffusion import PATCH
from scans import angles, crossings, head_scan, values_of, write_scan

TURN, SIZE = np.array([8.0, -10, 22]), 6
GROUPS = {"plain": (0, 90), "narrow": (0, 65), "turned": (1, 90)}
ARMS = {"plain": "a", "turned": "b", "narrow": "c"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three groups as QSIPrep writes them, each person with a true transform in LPS."""
    rng, bids = np.random.default_rng(5), tmp_path_factory.mktemp("fields") / "bids"
    rows = ["participant_id\tgroup\tarm"]
    for group, (turned, angle) in GROUPS.items():
        for name in (f"sub-{group}{number}" for number in range(SIZE)):
            turn, folder = rng.normal(0, 2, 3) + turned * TURN, bids / "derivatives/qsiprep" / name
            write_scan(
                folder / f"dwi/{name}_space-ACPC_desc-preproc_dwi", *head_scan(rng, turn, angle)
            )
            lps = Rotation.from_rotvec(turn * [-1, -1, 1], degrees=True).as_matrix()
            (folder / "anat").mkdir()
            sitk.WriteTransform(
                sitk.CompositeTransform([sitk.AffineTransform(lps.ravel().tolist(), (0, 0, 0))]),
                folder / f"anat/{name}_from-ACPC_to-MNI152NLin2009cAsym_mode-image_xfm.h5",
            )
            rows.append(f"{name}\t{group}\t{ARMS[group]}")
    write_dataset(bids, "\n".join(rows))
    morphosphere(bids, bids.with_name("out"), "participant")
    return bids, bids.with_name("out")


def compare(study, other, *options, status=0):
    people = [f"{group}{number}" for group in ("plain", other) for number in range(SIZE)]
    model = ("--formula", "group", "--contrast", "group", "--reference", "group=plain")
    words = (*study, "group", *model, "--permutations", 400, "--participant-label", *people)
    said = morphosphere(*words, *options, status=status)
    name = said.rpartition("group_")[2].partition(".html")[0]
    return said, study[1] / "group" / name


def significant(folder, level=0.05):
    (path,) = folder.glob("*_stat-p_desc-fwe_statmap.nii.gz")
    return nib.affines.apply_affine(nib.load(path).affine, np.argwhere(values_of(path) <= level))


def crossing_at_the_patch(path):
    place = (
        nib.affines.apply_affine(np.linalg.inv(nib.load(path).affine), PATCH).round().astype(int)
    )
    points = reference.spiral(5000)
    values = reference.basis(points, 8)[0] @ values_of(path)[tuple(place)]
    first = points[values.argmax()]
    return angles(first, points[np.where(angles(points, first) > 50, values, 0).argmax()])


# The phantom has next to no texture, so the study's own warps take part of the change for shape.
@pytest.mark.parametrize(
    ("space", "least_found", "most_strays"), [("MNI152NLin2009cAsym", 50, 0), ("study", 25, 1)]
)
def test_a_narrower_crossing_is_found_where_it_was_planted(space, least_found, most_strays, study):
    said, folder = compare(study, "narrow", *["--odf-space", "study"] * (space == "study"))
    distances = np.linalg.norm(significant(folder) - PATCH, axis=1)
    # The patch has a radius of 9 mm and a soft edge, and smoothing widens it.
    assert (distances < 9).sum() > least_found
    assert (distances >= 18).sum() <= most_strays
    assert "Check" not in said
    low, high = (
        next(folder.glob(f"*_space-{space}_desc-{e}_dwimap.nii.gz")) for e in ("low", "high")
    )
    assert crossing_at_the_patch(low) > 85
    assert crossing_at_the_patch(high) < 80
    page = (study[1] / f"group_{folder.name}.html").read_text()
    people = (study[1] / f"people_{folder.name}.html").read_text()
    assert (page + people).count("<img") == 4
    assert "Fréchet mean" in page
    assert f"template {'made from the study' if space == 'study' else space}" in page


def test_of_three_groups_the_picture_shows_the_one_that_differs(study):
    """The first tested column, b against a, holds no difference."""
    model = ("--formula", "arm", "--contrast", "arm")
    said = morphosphere(*study, "group", *model, "--permutations", 100)
    page = Path(said.rpartition("Report: ")[2].splitlines()[0])
    folder = study[1] / "group" / page.stem.removeprefix("group_")
    low, high = (next(folder.glob(f"*_desc-{end}_dwimap.nii.gz")) for end in ("low", "high"))
    assert crossing_at_the_patch(low) - crossing_at_the_patch(high) > 5
    assert "high end of arm[c]" in page.read_text()
    table = read_table(next(folder.glob("*_values.tsv")), "cluster")
    first = np.array(table["cluster"]) == "1"
    values, in_c = (
        np.array(table["cluster_value"], float)[first],
        np.array(table["arm"])[first] == "c",
    )
    assert values[in_c].min() - values[~in_c].max() > np.ptp(values[~in_c])


def test_a_group_that_only_lay_differently_yields_nothing(study):
    said, folder = compare(study, "turned", "--odf-space", "study")
    # One null cohort in 20 has a voxel at 0.05. A real difference reaches the least p, about 0.005.
    assert not len(significant(folder, 0.015))
    assert json.loads(next(folder.glob("*summary.json")).read_text())["TestedVertices"] > 3000
    assert "Check the head pose: heads are turned by 2" in said
    scores = read_table(folder / "fields/scores.tsv", "path")
    poses = np.array([scores[f"pose_{axis}"] for axis in "xyz"], float)
    np.testing.assert_allclose(poses[:, SIZE:].mean(1) - poses[:, :SIZE].mean(1), TURN, atol=3)


@pytest.mark.parametrize("measure", ["tensor", "fa"])
def test_tensors_and_their_maps_find_the_patch_too(measure, study):
    _, folder = compare(study, "narrow", "--measure", measure, "--odf-space", "study")
    assert np.linalg.norm(significant(folder).mean(axis=0) - PATCH) < 3
    if measure == "fa":
        # Fibres that are nearer to parallel make a more anisotropic tensor.
        assert float(read_table(next(folder.glob("*peaks.tsv")), "cluster")["t"][0]) > 0
        assert bids_errors(study[1]) == []


def test_models_of_different_measures_share_one_registration(study):
    folders = [
        compare(study, "narrow", "--measure", measure, "--odf-space", "study")[1]
        for measure in ("fa", "tensor")
    ]
    first, second = (folder / "transforms/scan-0001_xfm.txt" for folder in folders)
    assert first.samefile(second)


def test_fibre_density_is_compared_from_the_scans_to_the_report(tmp_path):
    """Half of the people have lost three tenths of the signal of their fibres at one side."""
    rng, bids, rows = np.random.default_rng(3), tmp_path / "bids", ["participant_id\tgroup"]
    for n in range(6):
        signal, b, vectors, _ = crossings(rng, (8, 6, 4))
        signal[:2] *= 1 - 0.3 * (n % 2) * (b > 100)
        stem = f"derivatives/prepared/sub-{n}/dwi/sub-{n}_space-MNI305_desc-preproc_dwi"
        write_scan(bids / stem, signal, b, vectors)
        rows.append(f"sub-{n}\t{'ab'[n % 2]}")
    write_dataset(bids, "\n".join(rows))
    morphosphere(bids, out := tmp_path / "out", "participant", "--odf-model", "csd")
    model = ("--formula", "group", "--contrast", "group", "--measure", "density")
    morphosphere(bids, out, "group", *model, "--odf-fwhm", 0, "--min-fa", 0, "--permutations", 20)
    effect, mean = (
        read_image(next(out.glob(f"group/*/*_{name}.nii.gz")))
        for name in ("stat-effect_statmap", "desc-mean_dwimap")
    )
    x = (tested := effect.support()).places()[:, 0]
    shares = effect.within(tested) / mean.within(tested).ravel()
    # The first voxels lie at x = 10, where the mean of everyone is 0.85 of the whole density.
    assert shares[x == 10].mean() == pytest.approx(-0.3 / 0.85, abs=0.02)
    assert shares[x < 4].mean() == pytest.approx(0, abs=0.02)


def test_unlike_scans_and_a_missing_transform_are_refused(study, tmp_path):
    copy = [
        shutil.copytree(f, tmp_path / f.name, ignore=shutil.ignore_patterns(".work")) for f in study
    ]
    next(copy[0].glob("**/sub-plain1_*.h5")).unlink()
    assert (
        "no transform to MNI152NLin2009cAsym for sub-plain1" in compare(copy, "narrow", status=2)[0]
    )
    morphosphere(*copy, "participant", "--participant-label", "plain2", "--odf-degree", 6)
    assert "ODF degree: 6 for sub-plain2" in compare(copy, "narrow", status=2)[0]


def test_a_scan_with_a_wrong_transform_is_left_out_and_listed(study, tmp_path):
    copy = [
        shutil.copytree(f, tmp_path / f.name, ignore=shutil.ignore_patterns(".work")) for f in study
    ]
    wrong = sitk.CompositeTransform([sitk.Euler3DTransform((0, 0, 0), 1.2, 0, 1.5, (9, 9, 0))])
    sitk.WriteTransform(wrong, next(copy[0].glob("**/sub-plain1_*.h5")))
    said, folder = compare(copy, "narrow", "--measure", "fa")
    assert "sub-plain1 fits the template badly" in said
    assert len(json.loads(next(folder.glob("*summary.json")).read_text())["People"]) == 11
    assert set(read_table(next(folder.glob("*peaks.tsv")), "cluster")["space"]) == {
        "MNI152NLin2009cAsym"
    }


def test_the_tensor_read_as_its_sidecar_says_has_the_published_fa(study):
    stem = str(study[1] / "sub-plain0/dwi/sub-plain0_space-ACPC_model-tensor_param-")
    sidecar = json.loads(Path(f"{stem}tensor_dwimap.json").read_text())
    assert (type(sidecar["Model"]), "OrientationEncoding" in sidecar) == (dict, False)
    fa = values_of(f"{stem}fa_dwimap.nii.gz")
    values = values_of(f"{stem}tensor_dwimap.nii.gz")[fa > 0].T.astype(float)
    d = dict(zip(sidecar["TensorComponents"], values, strict=True))
    trace = d["Dxx"] + d["Dyy"] + d["Dzz"]
    square = sum(value**2 * (1 if name[1] == name[2] else 2) for name, value in d.items())
    np.testing.assert_allclose(np.sqrt(1.5 - trace**2 / (2 * square)), fa[fa > 0], atol=1e-4)


def test_tracts_are_tested_and_tabulated_with_an_atlas_on_another_grid(study, tmp_path):
    affine = nib.affines.from_matvec(np.diag([-2.0, 2, 2]), [30, -30, -30])
    points = nib.affines.apply_affine(affine, np.moveaxis(np.indices((31, 31, 31)), 0, -1))
    near = [np.linalg.norm(points - centre, axis=-1) < 6 for centre in (PATCH, [-15, -5, 5])]
    nib.save(nib.Nifti1Image(np.select(near, [3, 8]).astype("i2"), affine), tmp_path / "tracts.nii")
    (tmp_path / "tracts.tsv").write_text("index\tname\n3\tpatch\n8\tleft tract\n")
    atlas = ("--regions", tmp_path / "tracts.nii")
    assert "give --measure fa" in compare(study, "narrow", *atlas, status=2)[0]
    _, folder = compare(study, "narrow", *atlas, "--measure", "gfa")
    regions = read_table(next(folder.glob("*_regions.tsv")), "name")
    assert regions["name"] == ["patch", "left tract"]
    assert [float(p) < 0.015 for p in regions["p_corrected"]] == [True, False]
    assert "left tract" in (study[1] / f"group_{folder.name}.html").read_text()
    morphosphere("tables", study[1])
    table = read_table(study[1] / f"tables/atlas-tracts_{folder.name}_gfa.tsv", "participant_id")
    assert table["participant_id"][::SIZE] == ["sub-narrow0", "sub-plain0"]
    narrow, plain = np.array(table["patch_gfa"], float).reshape(2, SIZE)
    assert narrow.min() > plain.max()


def test_measures_that_the_scans_cannot_give_are_refused(study):
    assert "--odf-model csd" in compare(study, "narrow", "--measure", "density", status=2)[0]
    assert "This run has neither" in compare(study, "narrow", "--regions", "aparc", status=2)[0]


def test_a_model_of_raw_scans_must_be_asked_for(rng, tmp_path):
    bids, rows = tmp_path / "bids", ["participant_id\tgroup"]
    for n in range(4):
        write_scan(bids / f"sub-{n}/dwi/sub-{n}_dwi", *crossings(rng)[:3])
        rows.append(f"sub-{n}\t{'ab'[n % 2]}")
    write_dataset(bids, "\n".join(rows))
    morphosphere(bids, tmp_path / "out", "participant")
    model = ("group", "--formula", "group", "--contrast", "group", "--measure", "rd")
    assert "--allow-raw" in morphosphere(bids, tmp_path / "out", *model, status=2)
    said = morphosphere(bids, tmp_path / "out", *model, "--allow-raw", "--permutations", 20)
    assert "eddy currents and distortion are not corrected" in said
