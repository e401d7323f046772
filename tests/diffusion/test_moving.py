"""ODFs and tensors on their way to a template, and as points of a manifold."""

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813
from scipy.spatial.transform import Rotation

import odf_references as reference
from morphosphere.core import InputError, Volume
from morphosphere.diffusion import (
    csa_model,
    fit_odf,
    reorient_odfs,
    reorient_tensors,
    square_roots,
    tangent_field,
)
from morphosphere.diffusion.blurring import blurred_samples
from morphosphere.diffusion.simulation import fibre_signal, spread_directions
from morphosphere.diffusion.square_roots import squared
from morphosphere.diffusion.tensor import tensor_components, tensor_matrices
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.interfaces.nodes.odf_warp import odf_warp
from morphosphere.manifolds import Sphere
from scans import LAS, angles, crossings, values_of, write_scan

POINTS = reference.spiral(2000)
BASIS = reference.basis(POINTS, 8)[0]


def series(values):
    return np.linalg.lstsq(BASIS, values.T)[0].T


@pytest.mark.parametrize("factor", [1.0, 1.3, -1.0])
def test_a_rigid_transform_turns_odfs_exactly(factor, rng):
    """Scaling and mirroring through the centre change nothing more."""
    special = Rotation.from_rotvec(np.pi * np.vstack([np.zeros(3), np.eye(3)]))
    turns = np.vstack([Rotation.random(8, rng=rng).as_matrix(), special.as_matrix()])
    odfs = series(rng.uniform(size=(12, len(POINTS))))
    for before, after, turn in zip(odfs, reorient_odfs(odfs, factor * turns), turns, strict=True):
        expected = reference.basis(POINTS @ turn.T, 8)[0] @ before
        np.testing.assert_allclose(BASIS @ after, expected, atol=1e-10)


def test_shear_turns_only_the_fibres_that_it_tilts():
    shear = np.array([[1, 0.3, 0], [0, 1, 0], [0, 0, 1]])
    tensors = tensor_components(np.array([np.diag(d) for d in ([1, 0, 0], [0, 1, 0], [1, 1, 1.0])]))
    moved = tensor_matrices(reorient_tensors(tensors, np.tile(np.linalg.inv(shear), (3, 1, 1))))
    assert angles(np.linalg.eigh(moved[:2])[1][..., 2], shear.T[:2]).max() < 0.05
    np.testing.assert_allclose(moved[2], np.eye(3), atol=1e-12)


@pytest.mark.parametrize(("fwhm", "variance"), [(0.0, 1.0), (5.0, 25 / (8 * np.log(2)))])
def test_the_blur_is_the_same_at_every_offset(fwhm, variance, rng):
    """Blurring x^2 adds the kernel's variance to it."""
    x = 2.0 * np.indices((31, 5, 5))[0] - 30
    image = Volume((1 + x**2)[..., None], np.diag([2.0, 2, 2, 1]))
    points = rng.uniform([28, 0, 0], [32, 8, 8], (50, 3))
    inside, values = blurred_samples(image, np.vstack([points, [30, 4, 9.1]]), fwhm)
    assert inside.tolist() == [True] * 50 + [False]
    np.testing.assert_allclose(values[:, 0] - 1 - (points[:, 0] - 30) ** 2, variance, rtol=1e-4)


def test_roots_are_as_far_apart_as_the_densities_are(rng):
    axes = Rotation.random(2, rng=rng).as_matrix()[:, 0]
    values = 1 + 4 * (axes @ POINTS.T) ** 4
    values /= 4 * np.pi * values.mean(axis=1, keepdims=True)
    roots = square_roots(series(values))
    assert roots[0] @ roots[1] == pytest.approx(
        4 * np.pi * np.sqrt(values.prod(0)).mean(), abs=1e-4
    )
    np.testing.assert_allclose(squared(roots) @ BASIS.T, values, atol=1e-3)


def test_the_square_of_any_root_is_a_valid_odf(rng):
    odfs = squared(Sphere(45).nearest(rng.normal(size=(40, 45))))
    assert reference.dense_minimum(odfs).min() >= 0
    np.testing.assert_allclose(odfs[:, 0], (4 * np.pi) ** -0.5, rtol=1e-6)


@pytest.mark.parametrize("size", [3, 15])
def test_scores_along_one_geodesic_are_its_angles(size, rng):
    along = rng.uniform(-0.4, 0.4, (9, 3))
    points, present = (
        np.stack([np.cos(along), np.sin(along)], -1) @ np.eye(2, size),
        np.ones((9, 3), bool),
    )
    points[4, 1], present[4, 1], along[4, 1] = 0, False, np.nan
    field, centred = (
        tangent_field(Sphere(size), points, present, 1),
        along - np.nanmean(along, axis=0),
    )
    np.testing.assert_allclose(np.abs(field.scores[..., 0]), np.abs(centred), atol=1e-5)
    np.testing.assert_allclose(field.deviation, np.nanstd(along, axis=0), atol=1e-6)
    np.testing.assert_allclose(field.kept, 1, atol=1e-5)


def test_evened_fits_depend_less_on_how_the_head_lay(rng):
    turns, directions = Rotation.random(40, rng=rng).as_matrix(), spread_directions(64)
    model = csa_model(directions)
    signal = fibre_signal(np.array([[1, 0, 0], [0.3, 1, 0]]) @ turns.mT, 2000, directions)
    fits = fit_odf(signal, model).coefficients.astype(float)
    plain, evened = (reorient_odfs(c, turns).std(axis=0) for c in (fits, fits @ model.evening()))
    assert np.linalg.norm(evened) < np.linalg.norm(plain) / 6


def test_a_twist_in_an_itk_field_turns_each_fibre_by_its_own_angle(rng, tmp_path):
    """The field turns each plane about z by 2 degrees a mm; ITK stores it in LPS."""
    _, b, vectors, _ = crossings(rng)
    signal = np.tile(fibre_signal(np.eye(3)[:1], b, vectors), (11, 9, 7, 1))
    fit = execute(
        odf,
        out_dir=tmp_path,
        model="csd",
        degree=8,
        **write_scan(tmp_path / "s", signal, b, vectors),
    )
    lps = np.moveaxis(np.indices((41, 41, 41))[::-1] - 20.0, 0, -1).reshape(-1, 3)
    moved = Rotation.from_rotvec(np.outer(2 * lps[:, 2], [0, 0, 1]), degrees=True).apply(lps)
    field = sitk.GetImageFromArray((moved - lps).reshape(41, 41, 41, 3), isVector=True)
    field.SetOrigin((-20, -20, -20))
    sitk.WriteImage(field, tmp_path / "warp.nii.gz")
    moving = {
        "template": fit.fa,
        "transform": [tmp_path / "warp.nii.gz"],
        "out_dir": tmp_path / "w",
    }
    z = np.radians(2 * nib.affines.apply_affine(LAS, [[5, 4, k] for k in range(7)])[:, 2])
    expected = np.column_stack([np.cos(z), -np.sin(z), 0 * z])
    odfs = values_of(execute(odf_warp, image=fit.odf, **moving).warped)
    assert angles(POINTS[(odfs[5, 4] @ BASIS.T).argmax(axis=1)], expected).max() < 2.5
    assert reference.dense_minimum(odfs[odfs[..., 0] > 0]).min() >= 0
    moving["out_dir"] = tmp_path / "tensors"
    tensors = values_of(execute(odf_warp, image=fit.tensor, kind="tensor", **moving).warped)
    assert angles(np.linalg.eigh(tensor_matrices(tensors[5, 4]))[1][..., 2], expected).max() < 0.1
    moving["out_dir"] = tmp_path / "neither"
    with pytest.raises(InputError, match="a tensor has xx"):
        execute(odf_warp, image=fit.odf, kind="tensor", **moving)
