"""S0, where the b = 0 volumes disagree; and signal or b-values on another scale."""

import re
import subprocess

import nibabel as nib
import numpy as np
import pytest

from morphosphere.core import InputError
from morphosphere.diffusion import csa_model, fit_odf, fit_tensor
from morphosphere.diffusion.response import estimate_response
from morphosphere.diffusion.simulation import spread_directions
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.tensor import tensor
from morphosphere.io import read_mrtrix_gradients
from scans import values_of, write_scan

MD = 8e-4


def isotropic(layout):
    """0 is a b = 0 volume, and w stands for eight at b = 1000. Signal, b-values and vectors."""
    b = np.concatenate([[1000.0] * 8 if one == "w" else [0.0] for one in layout])
    vectors, rng = np.zeros((len(b), 3)), np.random.default_rng(0)
    vectors[b > 0] = rng.permutation(spread_directions(int((b > 0).sum())))
    return 1000 * np.exp(-b * MD) + rng.normal(0, 1, (6, 6, 6, len(b))), b, vectors


def fit(folder, signal, b, vectors):
    scan = write_scan(folder / "scan", signal.astype("f4"), b, vectors)
    return execute(tensor, out_dir=folder, **scan)


GAINS = {
    "runs that start with b = 0": ("00ww00ww", lambda v: np.where(v < 18, 1, 0.75)),
    "one b = 0 in each": ("0ww0ww", lambda v: np.where(v < 17, 1, 1.4)),
    "runs that end with it": ("ww0ww0", lambda v: np.where(v < 17, 1, 0.8)),
    "three runs": ("0ww0ww0ww", lambda v: np.where(v // 17 == 1, 0.85, 1)),
    "a small step": ("00ww00ww", lambda v: np.where(v < 18, 1, 0.955)),
    "a join between weighted volumes": ("0wwww0", lambda v: np.where(v < 12, 1, 0.7)),
    "drift that goes on": ("0ww0ww", lambda v: np.exp(-0.003 * v)),
    "drift": ("0w0w0w0w0", lambda v: 1 - 0.003 * v),
    "a weighted volume among them": ("000wwww", lambda v: np.where(v == 2, np.exp(-0.8), 1)),
    "a slightly weighted one": ("0ww0ww0", lambda v: np.where(v == 17, 0.85, 1)),
}


@pytest.mark.parametrize("case", GAINS)
def test_the_fit_is_right_although_the_b0_volumes_differ(case, tmp_path):
    layout, gain = GAINS[case]
    signal, b, vectors = isotropic(layout)
    found = fit(tmp_path, signal * gain(np.arange(len(b))), b, vectors)
    # Noise of 1 in 450 leaves an FA of about 0.003.
    assert values_of(found.fa).mean() < 0.006
    assert values_of(found.md).mean() == pytest.approx(MD, rel=2e-3)
    assert re.search("that is corrected|it is not used", f"{found.notes} {found.warnings}")


@pytest.mark.parametrize(
    ("layout", "gain"),
    [
        ("00wwww", lambda v: np.where(v == 1, 0.8, 1)),
        ("00wwww", lambda v: np.where(v == 1, 1.5, 1)),
        ("0wwww0", lambda v: np.where((v // 9) % 2, 0.7, 1)),
    ],
)
def test_a_scan_is_refused_if_nothing_shows_which_b0_holds(layout, gain, tmp_path):
    signal, b, vectors = isotropic(layout)
    with pytest.raises(InputError, match=r"b = 0 volumes differ in brightness: 1 \(\d+%\)"):
        fit(tmp_path, signal * gain(np.arange(len(b))), b, vectors)


def test_a_small_b_is_not_averaged_with_true_zeros(tmp_path):
    signal, b, vectors = isotropic("00wwww")
    signal[..., 1], b[1], vectors[1] = signal[..., 1] * np.exp(-90 * MD), 90, [1, 0, 0]
    assert values_of(fit(tmp_path, signal, b, vectors).md).mean() == pytest.approx(MD, rel=2e-3)


def test_a_b0_volume_listed_as_weighted_is_refused(tmp_path):
    signal, b, vectors = isotropic("00wwww")
    signal[..., 9] = signal[..., 0]
    with pytest.raises(InputError, match="volume 10 should be diffusion-weighted"):
        fit(tmp_path, signal, b, vectors)


def test_a_real_scan_gives_the_same_whatever_the_gain_of_its_later_runs(hardi, tmp_path):
    """Volume 37 starts the second shell, and 77 is a b = 0 volume within it."""
    plain, image = execute(tensor, out_dir=tmp_path / "plain", **hardi), nib.load(hardi["dwi"])
    assert plain.warnings is None
    # The first shell moves into the second half, so that a join falls within it.
    order = np.r_[0:21, 36:38, 21:36]
    b, vectors = np.loadtxt(hardi["bval"])[order], np.loadtxt(hardi["bvec"])[:, order]
    np.savetxt(tmp_path / "bval", b)
    np.savetxt(tmp_path / "bvec", vectors)
    signal = image.get_fdata(dtype="f4")[..., order] * np.where(np.arange(38) < 21, 1, 0.8)
    nib.save(nib.Nifti1Image(signal.astype("f4"), image.affine), tmp_path / "dwi.nii")
    files = {"dwi": tmp_path / "dwi.nii", "bval": tmp_path / "bval", "bvec": tmp_path / "bvec"}
    joined = execute(tensor, out_dir=tmp_path / "joined", **hardi | files)
    inside = values_of(plain.mask) > 0
    assert np.median(np.abs(values_of(joined.fa) - values_of(plain.fa))[inside]) < 0.003
    assert np.median(values_of(joined.md)[inside] / values_of(plain.md)[inside]) == pytest.approx(
        1, abs=0.005
    )


@pytest.mark.parametrize("scale", [np.log, lambda x: 100 * x, lambda x: 1000 * x])
def test_signal_that_is_no_share_of_s0_is_refused(scale, rng):
    directions, attenuation = spread_directions(30), rng.uniform(0.2, 0.7, (9, 30))
    tensors, signal = fit_tensor(attenuation, np.full(30, 1000.0), directions), scale(attenuation)
    for call in (
        lambda: fit_odf(signal, csa_model(directions, 4)),
        lambda: fit_tensor(signal, np.full(30, 1000.0), directions),
        lambda: estimate_response(signal, np.ones(9), directions, tensors, 4),
    ):
        with pytest.raises(InputError, match="where S/S0, between 0 and 1, is needed"):
            call()


@pytest.mark.parametrize("lengths", [[0.5**0.5], [1, 0.5], [2**0.5], [1]])
def test_lengths_in_a_b_table_scale_b_as_in_mrtrix(lengths, mrtrix, tmp_path):
    signal, b, vectors = isotropic("0ww")
    dwi, table = write_scan(tmp_path / "scan", signal, b, vectors)["dwi"], tmp_path / "table.b"
    np.savetxt(table, np.column_stack([vectors * np.resize(lengths, len(b))[:, None], b]))
    command = [mrtrix / "mrinfo", dwi, "-grad", table, "-dwgrad", "-quiet"]
    peer = np.loadtxt(subprocess.check_output(command, text=True).splitlines())
    np.testing.assert_allclose(read_mrtrix_gradients(table).b, peer[:, 3], rtol=1e-5)
