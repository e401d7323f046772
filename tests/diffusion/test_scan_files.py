"""Diffusion scans as users bring them."""

import itertools
import re
from pathlib import Path

import nibabel as nib
import numpy as np
import psutil
import pytest
from scipy.spatial.transform import Rotation

from datasets import morphosphere
from morphosphere.core import InputError, Volume
from morphosphere.diffusion import brain_mask, find_shells
from morphosphere.diffusion.simulation import fibre_signal
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.interfaces.nodes.tensor import tensor
from morphosphere.io import read_image
from morphosphere.io.gradients import read_bids_gradients
from morphosphere.io.images import each_channel, read_header
from morphosphere.io.responses import read_response
from morphosphere.studies.diffusion.acquisitions import is_preprocessed
from scans import LAS, angles, crossings, real_scan, values_of, write_scan

OBLIQUE = np.eye(4)
OBLIQUE[:3, :3] = Rotation.from_rotvec([0.3, -0.4, 0.2]).as_matrix() * [2, 2.5, 3]


@pytest.fixture
def fitted(tmp_path):
    """Writes a scan, and fits it."""
    numbers = itertools.count()

    def fitted(signal, b, vectors, affine=LAS, **options):
        folder = tmp_path / str(next(numbers))
        scan = write_scan(folder / "scan", signal, b, vectors, affine)
        return execute(odf, out_dir=folder, **scan, **options)

    return fitted


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_every_storage_order_gives_the_same_in_the_world(order, fitted, rng):
    signal, b, vectors, _ = crossings(rng, snr=8)
    first = fitted(signal, b, vectors, OBLIQUE)
    for flips in ([1, 1, 1], [-1, 1, 1], [1, -1, -1]):
        stored = nib.Nifti1Image(signal, OBLIQUE).as_reoriented(np.column_stack([order, flips]))
        other = fitted(np.asarray(stored.dataobj), b, vectors, stored.affine, mask=first.mask)
        for name in ("odf", "peaks", "tensor", "entropy"):
            image = read_image(getattr(other, name), channels=True)
            expected = read_image(getattr(first, name), channels=True).values
            back = image.stored_as(signal.shape[:3], OBLIQUE).values
            # Affines are stored in float32.
            np.testing.assert_allclose(back, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("x_size", [-2, 2])
def test_the_sign_rule_of_bids(x_size, tmp_path):
    """A stored (1, 1, 0) points left and forward, whether x is stored leftward or rightward."""
    (tmp_path / "bval").write_text("1000")
    (tmp_path / "bvec").write_text("1\n1\n0\n")
    found = read_bids_gradients(tmp_path / "bval", tmp_path / "bvec", np.diag([x_size, 2, 2, 1]))
    np.testing.assert_allclose(found.vectors, [[-1, 1, 0]])


def test_a_fibre_points_where_it_was_planted(fitted, rng):
    _, b, vectors, fibres = crossings(rng)
    fit = fitted(fibre_signal(fibres[..., :1, :], b, vectors), b, vectors, OBLIQUE)
    assert angles(values_of(fit.peaks)[..., :3], fibres[..., 0, :]).max() < 1
    assert angles(values_of(fit.direction), fibres[..., 0, :]).max() < 0.01


def _rows(table, separator=" ", end="\n"):
    return "".join(separator.join(f"{x:.9f}" for x in row) + end for row in np.atleast_2d(table))


SPELLINGS = {
    "columns": lambda b, g: (_rows(b[:, None]), _rows(g.T)),
    "nan for b0": lambda b, g: (_rows(b), _rows(np.where(b == 0, np.nan, g))),
    "a vector for b0": lambda b, g: (_rows(b), _rows(np.where(b == 0, 0.577, g))),
    "not unit": lambda b, g: (_rows(b), _rows(g * np.linspace(0.6, 1.7, len(b)))),
    "b0 of 5": lambda b, g: (_rows(np.maximum(b, 5)), _rows(g)),
    "jitter": lambda b, g: (_rows(b + (b > 0) * np.resize([-15, 0, 15], len(b))), _rows(g)),
    "windows": lambda b, g: ("\ufeff" + _rows(b, "\t", "\r\n"), _rows(g, " \t", " \r\n\r\n")),
    "commas": lambda b, g: (",".join(f"{x:.0f}" for x in b), "x,y,z\n" + _rows(g.T, ", ")),
    "decimal commas": lambda b, g: (_rows(b), _rows(g, ";").replace(".", ",")),
    "titles": lambda b, g: ("b values\n" + _rows(b[:9]) + _rows(b[9:]), "# 3 rows\n" + _rows(g)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_gradient_files_as_people_save_them(spelling, rng, tmp_path):
    scan = write_scan(tmp_path / "scan", *crossings(rng)[:3])
    clean = execute(odf, out_dir=tmp_path / "clean", **scan)
    texts = SPELLINGS[spelling](np.loadtxt(scan["bval"]), np.loadtxt(scan["bvec"]))
    for key, text in zip(("bval", "bvec"), texts, strict=True):
        scan[key].write_bytes(text.encode())
    other = execute(odf, out_dir=tmp_path / "other", **scan)
    np.testing.assert_allclose(values_of(other.odf), values_of(clean.odf), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "unweighted", "shells", "chosen"),
    [
        ("ds000221_sub-010002_dwi", 7, {1000: 60}, 1000),
        ("dipy_small_64D", 1, {1000: 64}, 1000),
        ("qsiprep_ABCD", 7, {500: 6, 1000: 15, 2000: 15, 3000: 60}, 3000),
    ],
)
def test_real_tables_fall_into_their_shells(name, unweighted, shells, chosen, data):
    files = (data / "tables" / f"{name}.{ending}" for ending in ("bval", "bvec"))
    scheme = find_shells(read_bids_gradients(*files, LAS))
    assert len(scheme.unweighted) == unweighted
    assert {round(shell.b, -2): len(shell.volumes) for shell in scheme.shells} == shells
    assert round(scheme.shell().b, -2) == chosen
    assert scheme.gradients.b[scheme.tensor_volumes()].max() < 1100


def test_the_command_lists_the_shells_and_says_what_it_used(hardi, tmp_path):
    options = [f"--{key}={hardi[key]}" for key in ("bval", "bvec", "mask")]
    said = morphosphere("odf", hardi["dwi"], *options, "--shell", 1000, "--out-dir", tmp_path)
    assert "13 at b = 0, 30 at b = 1000, 60 at b = 2000\nshell: 1000\ndegree: 6" in said
    assert "not named as preprocessed" in said
    assert values_of(tmp_path / "odf.nii.gz").shape == (104, 104, 2, 28)
    assert '"b0_threshold": 100.0' in (tmp_path / "provenance.json").read_text()


@pytest.mark.parametrize("model", ["csa", "csd"])
def test_impossible_signal_is_clipped_and_counted(model, fitted, rng):
    signal, b, vectors, _ = crossings(rng, snr=200)
    signal[0, 0, 0, 5:8], signal[1, 0, 0, 5:7], signal[2, 0, 0, 9] = 5000, 0, -40
    signal[3, 0, 0, :2], signal[4, 0, 0, 7], signal[4, 1, 0, 0] = 0, np.nan, np.inf
    fit = fitted(signal, b, vectors, model=model)
    assert (fit.samples_above_b0, fit.samples_near_zero, fit.voxels) == (3, 3, 57)
    images = [path for path in fit if str(path).endswith(".nii.gz")]
    assert all(np.isfinite(values_of(path)).all() for path in images)
    np.testing.assert_array_equal(values_of(fit.odf)[..., 0] > 0, values_of(fit.mask) > 0)


def test_an_automatic_degree_is_lowered_and_a_given_one_refused(fitted, rng):
    signal, b, vectors, _ = crossings(rng, count=30)
    # A repeat with reversed gradients adds no direction.
    twice = np.tile(signal, 2), np.tile(b, 2), np.vstack([vectors, -vectors])
    assert fitted(*twice).degree == 6
    with pytest.raises(InputError, match=r"45 coefficients.* only 30 distinct.*degree to 6"):
        fitted(*twice, degree=8)


def test_a_trace_volume_is_left_out(fitted, rng):
    signal, b, vectors, _ = crossings(rng)
    with_trace = np.concatenate([signal, signal[..., 2:].mean(-1, keepdims=True)], -1)
    fit = fitted(with_trace, np.r_[b, 2000], np.vstack([vectors, np.zeros(3)]))
    np.testing.assert_array_equal(values_of(fit.odf), values_of(fitted(signal, b, vectors).odf))
    assert "Volume 63 has no direction" in fit.notes


FAULTS = {
    r"has 61 volume\(s\), but .* has 62": lambda s, b, g: (s[..., 1:], b, g, {}),
    "62 b-values, but .* 61 vectors": lambda s, b, g: (s, b, g[1:], {}),
    r"has 1 volume\(s\)": lambda s, b, g: (s[..., 0], b, g, {}),
    "from 0 to 2, .*s/mm": lambda s, b, g: (s, b / 1000, g, {}),
    r"to 2e\+09, .*s/mm": lambda s, b, g: (s, b * 1e6, g, {}),
    "no volume is unweighted": lambda s, b, g: (s[..., 2:], b[2:], g[2:], {}),
    "b-value 3 is -2000": lambda s, b, g: (s, -b, g, {}),
    "all the vectors are zero": lambda s, b, g: (s, b, 0 * g, {}),
    "form no shell": lambda s, b, g: (s, b * np.linspace(0.2, 1, 62), g, {}),
    "no shell at b = 1000; .* 60 at b = 2000": lambda s, b, g: (s, b, g, {"shell": 1000.0}),
    "one of 2, 4, 6, 8, 10, 12, not 7": lambda s, b, g: (s, b, g, {"degree": 7}),
    "volume 9 is blank": lambda s, b, g: (s * (np.arange(62) != 8), b, g, {}),
    "b = 2000 are no darker": lambda s, b, g: (s, b / np.resize([2, 1, 1], 62), g, {}),
    "needs six well-spread directions": lambda s, b, g: (s, b, g * [1, 1, 0], {}),
    "do not describe": lambda s, b, g: (s[..., ::-1], b, g, {}),
    "no signal": lambda s, b, g: (0 * s, b, g, {}),
    "regularisation must be": lambda s, b, g: (s, b, g, {"regularisation": -1.0}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(message, fitted, rng):
    *scan, options = FAULTS[message](*crossings(rng)[:3])
    with pytest.raises(InputError, match=message):
        fitted(*scan, **options)


def test_b_values_hidden_in_the_lengths_are_refused(fitted, rng):
    _, b, vectors, fibres = crossings(rng)
    lengths = np.resize([1, 0.5**0.5], len(b))
    with pytest.raises(InputError, match="squared length"):
        fitted(fibre_signal(fibres, b * lengths**2, vectors), b, vectors * lengths[:, None])


def test_a_cut_scan_and_a_foreign_mask_are_refused(rng, tmp_path):
    scan = write_scan(tmp_path / "scan", *crossings(rng)[:3])
    nib.save(nib.Nifti1Image(np.ones((5, 4, 3), "u1"), OBLIQUE), tmp_path / "mask.nii")
    with pytest.raises(InputError, match=r"mask\.nii: is not on the grid of scan\.nii\.gz"):
        execute(odf, out_dir=tmp_path, mask=tmp_path / "mask.nii", **scan)
    scan["dwi"].write_bytes(scan["dwi"].read_bytes()[:9000])
    with pytest.raises(InputError, match="truncated"):
        execute(odf, out_dir=tmp_path, **scan)


@pytest.mark.parametrize(
    ("change", "repair"),
    [(np.diag([-1, 1, 1]), "(-x, y, z)"), (np.eye(3)[[0, 2, 1]], "(x, z, y)")],
)
def test_a_flipped_or_swapped_table_is_noticed(change, repair, data, tmp_path):
    scan = real_scan(data, "oblique")
    np.savetxt(tmp_path / "bvec", change @ np.loadtxt(scan["bvec"]))
    assert (
        repair in execute(tensor, out_dir=tmp_path, **scan | {"bvec": tmp_path / "bvec"}).warnings
    )


def test_the_made_mask_of_two_slices_is_near_the_published_one(hardi, tmp_path):
    ours = values_of(execute(tensor, out_dir=tmp_path, **hardi | {"mask": None}).mask) > 0
    theirs = values_of(hardi["mask"]) > 0
    assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) > 0.94


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("9 -4 1\n", None),
        ("9\n-4\n1\n", None),
        ("20 0 0\n12 -3 0.5\n9 -4 1\n", None),
        ("# Shells: 5,1995,3000\n20 0 0\n9 -4 1\n7 -4 2\n", None),
        ("# Shells: 1000\n9 -4 1\n", "is for b = 1000, not for 2000"),
        ("1 2\n" * 5, "5 rows for 2 shell"),
    ],
)
def test_response_files(text, message, tmp_path):
    (path := tmp_path / "response.txt").write_text(text)
    if message:
        with pytest.raises(InputError, match=re.escape(message)):
            read_response(path, 2000, [1000, 2000])
    else:
        assert read_response(path, 2000, [1000, 2000]).tolist() == [9, -4, 1]


def test_a_compressed_scan_is_read_once_and_not_once_a_volume(hardi):
    process, path = psutil.Process(), hardi["dwi"]
    before = process.io_counters().read_chars
    volumes = list(each_channel(path, read_header(path, channels=True), range(103)))
    assert process.io_counters().read_chars - before < 2 * path.stat().st_size
    np.testing.assert_array_equal(np.stack(volumes, -1), values_of(path))


@pytest.mark.parametrize("scale", [0.05, 0.1])
def test_a_small_brain_gets_the_same_mask(scale, data):
    image = read_image(data / "dwi/axial.nii.gz", channels=True)
    b0, weighted = image.values[..., 0], image.values[..., 1:].mean(axis=3)
    large, small = (brain_mask(Volume(b0, image.affine * s), weighted) for s in (1, scale))
    assert (large & small).sum() > 0.95 * (large | small).sum()


def test_thin_bars_are_kept_whole(rng):
    bars = np.zeros((24, 24, 10), bool)
    bars[:, 10:14, 3:7] = bars[10:14, :, 3:7] = True
    b0, weighted = (level * bars + rng.uniform(5, 15, bars.shape) for level in (1000, 300))
    np.testing.assert_array_equal(brain_mask(Volume(b0, LAS), weighted), bars)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sub-Freddy_acq-noeddy_dwi", False), ("sub-1_desc-preproc_dwi", True), ("dwi_eddy", True)],
)
def test_which_names_claim_preprocessing(name, expected):
    assert is_preprocessed(Path(f"{name}.nii.gz")) == expected
