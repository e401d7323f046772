"""Multi-tissue fits, their responses and their normalised intensities."""

import subprocess
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from morphosphere.core import InputError
from morphosphere.diffusion import odf_peaks
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.interfaces.nodes.odf_regions import odf_regions
from morphosphere.interfaces.nodes.odf_response import odf_response
from morphosphere.io import read_image, read_table, write_image
from morphosphere.io.images import read_header
from morphosphere.pipelines.store.provenance.recipes import rebuilt_graph
from morphosphere.studies import read_cohort_images
from scans import angles, crossings, values_of, write_scan
from tissue_phantom import DIFFUSIVITIES, tissue_scan

NAMES = ("response", "gm_response", "csf_response")


@pytest.fixture(scope="module")
def phantom(tmp_path_factory):
    *scan, truth = tissue_scan(np.random.default_rng(0))
    files = write_scan(tmp_path_factory.mktemp("tissues") / "scan", *scan)
    return files, truth, execute(odf, model="msmt", out_dir=files["dwi"].parent, **files)


def test_three_tissues_are_found_without_help(phantom):
    _, truth, fit = phantom
    assert (fit.warnings, fit.converged, fit.degree) == (None, True, 12)
    for tissue, path in (("gm", fit.gm_response), ("csf", fit.csf_response)):
        rows = np.loadtxt(path)
        assert np.log(rows[0] / rows[1]) / 1000 == pytest.approx(DIFFUSIVITIES[tissue], rel=0.03)
    assert np.abs(values_of(fit.fractions) - truth).mean() < 0.03
    assert (truth.argmax(3) + 1 == values_of(fit.response_voxels))[
        values_of(fit.response_voxels) > 0
    ].all()
    assert not values_of(fit.peaks)[truth[..., 2] == 1].any()
    np.testing.assert_allclose(
        values_of(fit.fod), values_of(fit.odf) * values_of(fit.density)[..., None], atol=1e-6
    )


def test_a_voxel_without_fibres_is_not_taken_for_a_missing_one(phantom, tmp_path):
    """Most of the CSF has a uniform ODF. Leaving it out would raise a region's mean."""
    fit = phantom[2]
    assert all(values_of(path).all() for path in (fit.density, fit.gm, fit.csf))
    gfa, fluid = read_image(fit.gfa), phantom[1][..., 2] == 1
    atlas = write_image(tmp_path / "fluid.nii", gfa.with_values(fluid))
    write_image(tmp_path / "copy.nii", gfa, read_header(fit.gfa).notes)
    (table := tmp_path / "images.tsv").write_text(f"path\n{fit.gfa}\ncopy.nii\n")
    found = execute(odf_regions, table=table, atlas=atlas, aligned=True, out_dir=tmp_path / "out")
    means = np.array(read_table(found.means, "participant_id")["mean_1"], float)
    np.testing.assert_allclose(means, gfa.values[fluid].mean(), atol=0.01)


def test_one_shell_gives_two_tissues(phantom, tmp_path):
    files, truth, _ = phantom
    fit = execute(odf, model="msmt", shell=2500, out_dir=tmp_path, **files)
    assert (fit.gm, fit.gm_response) == (None, None)
    no_grey = truth[..., 1] == 0
    assert np.abs(values_of(fit.fractions) - truth[..., ::2])[no_grey].mean() < 0.02


def test_density_does_not_follow_the_gain_or_the_coil(phantom, tmp_path):
    first = phantom[2]
    signal, b, vectors, truth = tissue_scan(np.random.default_rng(1))
    x, y, z = np.indices(signal.shape[:3]) / 12
    gain = 3 * np.exp(0.5 * x - 0.4 * y * z)
    scan = write_scan(tmp_path / "scan", np.float32(signal * gain[..., None]), b, vectors)
    given = scan | {name: getattr(first, name) for name in NAMES} | {"model": "msmt"}
    fit, white = execute(odf, out_dir=tmp_path / "a", **given), truth[..., 0] == 1
    assert fit.warnings is None
    np.testing.assert_allclose(values_of(fit.gain), gain, rtol=0.03)
    assert values_of(fit.density)[white].mean() == pytest.approx(1, abs=0.03)
    kept = execute(odf, out_dir=tmp_path / "b", keep_intensity=True, **given)
    assert "the usual cutoffs do not hold" in kept.warnings
    np.testing.assert_allclose(values_of(kept.fractions), values_of(fit.fractions), atol=0.01)
    scan = write_scan(tmp_path / "scan", 3 * signal, b, vectors)
    single = execute(odf, model="csd", response=first.response, out_dir=tmp_path / "c", **scan)
    assert single.median_gain == pytest.approx(3, rel=0.02)
    # Fibres that are 10 degrees blunter than the true one need 4% more density to fit it.
    assert values_of(single.density)[white].mean() == pytest.approx(1.04, abs=0.02)
    (table := tmp_path / "images.tsv").write_text(f"path\n{first.density}\n{fit.density}\n")
    assert len(read_cohort_images(table)) == 2
    for other, trait in ((single, "their responses"), (kept, "being normalised")):
        table.write_text(f"path\n{first.density}\n{other.density}\n")
        with pytest.raises(InputError, match=f"must agree in {trait}"):
            read_cohort_images(table)


def test_poor_responses_are_named(phantom, rng, tmp_path):
    files, _, fit = phantom
    _, b, vectors, _ = crossings(rng)
    flat = np.tile(np.exp(-b * 1e-3 * (1 + 0.3 * vectors[:, 0] ** 2)), (4, 4, 3, 1))
    scan = write_scan(tmp_path / "scan", np.float32(flat), b, vectors)
    said = execute(odf, model="csd", out_dir=tmp_path / "a", **scan).warnings
    assert "response is blunt" in said
    assert "rests on only 5 voxel" in said
    (rippled := tmp_path / "wm.txt").write_text("500 -200 -150 50 0")
    said = execute(odf, model="csd", response=rippled, out_dir=tmp_path / "b", **files).warnings
    assert "does not rise steadily" in said
    assert "own fibre response differs" in said
    given = {"response": fit.response, "gm_response": fit.gm_response, "model": "msmt"}
    np.savetxt(impure := tmp_path / "csf.txt", [7000, 2400, 500])
    said = execute(odf, csf_response=impure, out_dir=tmp_path / "c", **given, **files).warnings
    assert "not pure fluid" in said


@pytest.mark.parametrize(
    ("order", "more", "message"),
    [
        ((0, 2, 1), {}, "seem to be swapped"),
        ((0, 0, 2), {}, "is a fibre's response"),
        ((1, 1, 2), {}, "no fibre's response"),
        ((0,), {}, "takes --response and --gm-response and --csf-response"),
        ((0, 1, 2), {"shell": 1000}, "takes --response and --csf-response"),
        ((), {"method": "grid"}, "msmt takes only the method exact"),
        ((), {"degree": 14}, "one of 2, 4"),
    ],
)
def test_wrong_requests_are_refused(order, more, message, phantom, tmp_path):
    files, _, fit = phantom
    given = {name: getattr(fit, NAMES[k]) for name, k in zip(NAMES, order, strict=False)}
    with pytest.raises(InputError, match=message):
        execute(odf, model="msmt", out_dir=tmp_path, **files, **given, **more)


def test_a_cohorts_mean_ignores_order_gain_and_a_bad_scan(rng, tmp_path):
    for name, gain in (("a", 1), ("b", 4), ("c", 2), ("mixed", 1)):
        signal, b, vectors, _ = tissue_scan(rng, size=8, crossed=name == "mixed")
        write_scan(tmp_path / name, gain * signal, b, vectors)
    means = []
    for names in (["a", "b", "c", "mixed"], ["c", "a", "b"]):
        rows = "".join(f"{name}.nii.gz\t{name}.bval\t{name}.bvec\n" for name in names)
        (table := tmp_path / "scans.tsv").write_text("path\tbval\tbvec\n" + rows)
        means.append(execute(odf_response, table=table, out_dir=tmp_path / f"out-{names[0]}"))
    assert [mean.left_out for mean in means] == ["mixed.nii.gz", None]
    assert "blunt" in read_table(means[0].members, "scan")["left_out"][3]
    assert all(len({getattr(m, name).read_text() for m in means}) == 1 for name in NAMES)
    # The geometric mean of the gains is 2.
    assert np.loadtxt(means[0].response)[0, 0] == pytest.approx(2000 * np.sqrt(4 * np.pi), rel=0.02)


def test_an_earlier_recipe_still_fits_the_harmonics_that_its_response_reaches(phantom, tmp_path):
    (response := tmp_path / "wm.txt").write_text("800 -520 230 -77")
    files = phantom[0] | {"response": response}
    step = {"Parameters": {"model": "csd", "degree": None, "method": "exact"}, "Node": "odf"}
    step["Links"] = {name: [str(path)] for name, path in files.items()}
    fit = execute(odf, out_dir=tmp_path, **rebuilt_graph({"fit": step}, Path).steps["fit"].bound())
    assert "The degree is 6: the response's terms allow no more" in fit.notes


def test_real_tissues_agree_with_msmt_csd_and_mtnormalise(hardi, mrtrix, tmp_path):
    fit = execute(odf, model="msmt", out_dir=tmp_path, **hardi)
    grid, inside = nib.load(fit.mask), values_of(fit.mask) > 0
    some = inside & (np.cumsum(inside).reshape(inside.shape) % 15 == 0)
    nib.save(nib.Nifti1Image(some.astype("u1"), grid.affine), tmp_path / "some.nii")

    def run(program, *words):
        subprocess.run([mrtrix / program, "-quiet", *words], check=True, cwd=tmp_path)

    def read(name):
        return read_image(tmp_path / name, channels=True).stored_as(grid.shape, grid.affine).values

    table = ("-fslgrad", hardi["bvec"], hardi["bval"])
    chosen = values_of(fit.response_voxels) == 1
    nib.save(nib.Nifti1Image(chosen.astype("u1"), grid.affine), tmp_path / "one.nii")
    run("mrconvert", hardi["dwi"], *table, "dwi.mif")
    run("amp2response", "dwi.mif", "one.nii", fit.direction, "wm.txt", "-lmax", "0,8,8")
    # MRtrix takes the tensor's axes here, and forces the response to rise steadily.
    np.testing.assert_allclose(np.loadtxt(fit.response), np.loadtxt(tmp_path / "wm.txt"), atol=10)
    pairs = [word for name in NAMES for word in (getattr(fit, name), f"{name}.mif")]
    run("dwi2fod", "msmt_csd", "dwi.mif", *pairs, "-mask", "some.nii")
    theirs = np.column_stack([read(f"{name}.mif")[some][:, 0] for name in NAMES])
    shares, ours = theirs / theirs.sum(axis=1, keepdims=True), values_of(fit.fractions)[some]
    assert np.diag(np.corrcoef(ours.T, shares.T), 3).min() > 0.99
    white = (shares[:, 0] > 0.7) & values_of(fit.peaks)[some].any(axis=1)
    peaks = odf_peaks(read("response.mif")[some][white])[:, 0]
    assert np.median(angles(peaks, values_of(fit.peaks)[some][white, :3])) < 5
    for name in ("density", "gm", "csf"):
        raw = values_of(getattr(fit, name)) * values_of(fit.gain) / np.sqrt(4 * np.pi)
        nib.save(nib.Nifti1Image(np.float32(raw), grid.affine), tmp_path / f"{name}.nii")
    pairs = [f"{name}.{ending}" for name in ("density", "gm", "csf") for ending in ("nii", "mif")]
    run("mtnormalise", *pairs, "-mask", fit.mask, "-check_norm", "gain.mif")
    errors = np.abs(values_of(fit.gain)[inside] / read("gain.mif")[inside, 0] - 1)
    # The programs leave out other outliers, which tells most at the mask's edge.
    assert np.all(np.percentile(errors, [50, 99, 100]) < [0.005, 0.02, 0.03])
