"""A study whose right hemispheres are mirror images of the left, but for a planted difference."""

import numpy as np
import pytest
from nibabel.freesurfer import io as freesurfer

from datasets import SPHERE, write_dataset, write_subject
from morphosphere.io import fsaverage_surface, read_map
from morphosphere.pipelines.cli import main

GRID = "hemi-L_space-fsaverage_den-10k"
FACTORS = (0.8, 0.81, 0.82)


def write_person(folder, factor, rng):
    """The right cortex is thinner in front. Its vertices are numbered in another order."""
    write_subject(folder, "L", without=("*.annot",))
    order = rng.permutation(SPHERE.n_vertices)
    faces = np.argsort(order)[SPHERE.faces][:, ::-1]
    for name in ("sphere.reg", "pial", "white"):
        vertices = freesurfer.read_geometry(folder / f"surf/lh.{name}")[0][order] * [-1, 1, 1]
        freesurfer.write_geometry(folder / f"surf/rh.{name}", vertices, faces, "")
    for name, scale in (("thickness", np.where(vertices[:, 1] > 0, factor, 1)), ("sulc", 1)):
        values = freesurfer.read_morph_data(folder / f"surf/lh.{name}")[order] * scale
        freesurfer.write_morph_data(folder / f"surf/rh.{name}", values)


def run(*words):
    return main(list(map(str, words)))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("asymmetry"), np.random.default_rng(0)
    bids = write_dataset(folder / "bids", "participant_id\nsub-0\nsub-1\nsub-2\n")
    for person, factor in enumerate(FACTORS):
        write_person(bids / f"derivatives/freesurfer/sub-{person}", factor, rng)
    options = ("--density", "10k", "--degree", 4, "--nprocs", 1)
    asked = ("--asymmetry", "thickness", "grey-volume", "sulc")
    assert run(bids, folder / "out", "participant", *options, *asked) == 0
    return bids, folder / "out"


def planted(values, factors):
    """The map well in front of the step and well behind it, and the index expected in front."""
    forward = fsaverage_surface("white", "L").vertices[:, 1]
    parts = (values[np.isfinite(values) & where] for where in (forward > 30, forward < -40))
    return *parts, np.mean([2 * (1 - factor) / (1 + factor) for factor in factors])


def test_a_mirror_image_has_no_asymmetry_but_what_was_planted(study):
    def own(name):
        return read_map(study[1] / f"sub-0/anat/sub-0_{GRID}_desc-asymmetry_{name}.shape.gii")

    front, back, expected = planted(own("thickness"), FACTORS[:1])
    np.testing.assert_allclose(front, expected, atol=2e-3)
    np.testing.assert_allclose(back, 0, atol=2e-3)
    # The two registrations stop at slightly different places. Depth itself spans about 3.
    assert np.nanmean(np.abs(own("sulc"))) < 0.02
    assert np.nanmean(np.abs(own("volume"))) < 0.02
    assert 0.05 < np.isnan(own("volume")).mean() < 0.25


def test_the_group_level_estimates_it_and_refuses_what_it_cannot(study, capsys):
    model = ("group", "--formula", "1", "--contrast", "Intercept", "--permutations", 8, "--measure")
    assert run(*study, *model, "thickness-asymmetry") == 0
    (effect,) = study[1].glob("group/*/*_stat-effect_statmap.func.gii")
    assert GRID in effect.name
    values = read_map(effect)
    front, _, expected = planted(np.where(values == 0, np.nan, values), FACTORS)
    np.testing.assert_allclose(front, expected, atol=2e-3)
    assert run(*study, *model, "area-asymmetry") == 2
    assert run(*study, *model, "thickness-asymmetry", "--regions", "aparc") == 2
    printed = "".join(capsys.readouterr())
    assert "--asymmetry area" in printed
    assert "Leave out --regions" in printed


def test_the_command_refuses_swapped_sides_and_other_spheres(study, tmp_path, capsys):
    def files(ending):
        return [study[1] / f"sub-0/anat/sub-0_hemi-{hemi}_{ending}.gii" for hemi in "LR"]

    maps, spheres = files("thickness.shape"), files("desc-symmetric_sphere.surf")
    assert run("asymmetry", *maps[::-1], *spheres[::-1], "--out-dir", tmp_path / "a") == 2
    usual = files("space-fsaverage_desc-reg_sphere.surf")
    assert run("asymmetry", *maps, *usual, "--out-dir", tmp_path / "b") == 2
    signed = (*files("sulc.shape"), *spheres, "--relative")
    assert run("asymmetry", *signed, "--out-dir", tmp_path / "c") == 2
    printed = "".join(capsys.readouterr())
    assert "Give the result of symmetric-register" in printed
    assert "leave out --relative" in printed
