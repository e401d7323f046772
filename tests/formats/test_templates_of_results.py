"""Results keep the template of their vertices, and spheres are matched by what they are."""

import numpy as np
import pytest
from PIL import Image

from morphosphere.core import InputError
from morphosphere.core.icosphere import icosphere
from morphosphere.interfaces.nodes.area import area
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.import_map import import_map
from morphosphere.interfaces.nodes.import_surface import import_surface
from morphosphere.interfaces.nodes.resample import resample
from morphosphere.interfaces.nodes.resample_surface import resample_surface
from morphosphere.interfaces.nodes.smooth import smooth
from morphosphere.interfaces.nodes.spharm import spharm
from morphosphere.interfaces.nodes.spharm_evaluate import spharm_evaluate
from morphosphere.interfaces.nodes.spharm_thickness import spharm_thickness
from morphosphere.interfaces.nodes.sphere_map import sphere_map
from morphosphere.interfaces.nodes.template import template
from morphosphere.io import (
    read_map,
    read_mask,
    read_surface,
    write_map,
    write_sphere,
    write_surface,
)
from morphosphere.io.frames import read_frames
from morphosphere.io.surfaces import hemisphere, vertex_order
from morphosphere.pipelines.reproduce.contents import contents
from shapes import ellipsoid

MESH, BALL = ellipsoid(2), icosphere(2)
VALUES = 99 + MESH.vertices[:, 0]


def test_results_on_fslr_stay_apart_from_those_on_fsaverage(tmp_path):
    named = write_surface(tmp_path / "s.L.white.164k_fs_LR.surf.gii", MESH)
    surface = import_surface(named, out_dir=tmp_path).surface
    plain = write_surface(tmp_path / "plain.surf.gii", MESH)
    myelin = write_map(tmp_path / "s.L.myelin.164k_fs_LR.func.gii", VALUES)
    imported = import_map(plain, myelin, out_dir=tmp_path).values
    smoothed = smooth(plain, imported, fwhm=2, out_dir=tmp_path).smoothed
    fsaverage = template(hemi="L", density="10k", out_dir=tmp_path)
    for result in (surface, imported, smoothed, area(surface, out_dir=tmp_path).area):
        with pytest.raises(InputError, match="is on fsLR"):
            hemisphere(fsaverage.white, result)
    with pytest.raises(InputError, match="not on fsaverage"):
        resample(smoothed, fsaverage.sphere, to_native=True, out_dir=tmp_path)


def test_resampling_gives_the_order_of_where_it_leads(tmp_path):
    sphere = write_sphere(tmp_path / "lh.sphere.reg.surf.gii", BALL)
    values = write_map(tmp_path / "x.shape.gii", VALUES)
    target = write_sphere(tmp_path / "tpl-fsLR_space-fsaverage_sphere.surf.gii", BALL)
    assert vertex_order(resample(values, sphere, target=target, out_dir=tmp_path)[0]) == "fsLR"
    there = resample(values, sphere, density="10k", out_dir=tmp_path).resampled
    assert vertex_order(there) == "fsaverage"
    assert vertex_order(resample(there, sphere, to_native=True, out_dir=tmp_path)[0]) is None


def test_a_surface_is_resampled_from_one_template_to_another(tmp_path):
    surface = write_surface(tmp_path / "s.L.white.32k_fs_LR.surf.gii", MESH)
    sphere = write_sphere(tmp_path / "tpl-fsLR_space-fsaverage_sphere.surf.gii", BALL)
    target = write_sphere(tmp_path / "tpl-fsaverage_sphere.surf.gii", icosphere(1))
    result = resample_surface(surface, sphere, target=target, out_dir=tmp_path).resampled
    np.testing.assert_allclose(read_surface(result).vertices, MESH.vertices[:42], atol=1e-3)
    assert vertex_order(result) == "fsaverage"


def test_a_rerun_agrees_with_a_result_that_noted_no_template(tmp_path):
    earlier = contents(write_map(tmp_path / "a.shape.gii", VALUES))
    np.testing.assert_equal(
        contents(write_map(tmp_path / "a.shape.gii", VALUES, order="fsaverage")), earlier
    )


@pytest.mark.parametrize(
    ("own", "other"),
    [
        ("sub-01/surf/lh.sphere.surf.gii", "fsaverage/surf/lh.sphere.reg.surf.gii"),
        ("sub-01/surf/lh.sphere.reg.surf.gii", "sub-02/surf/lh.sphere.surf.gii"),
        ("sub-01/surf/lh.sphere.reg.surf.gii", "fsaverage_sym/surf/lh.sphere.reg.surf.gii"),
    ],
)
def test_spheres_that_do_not_correspond_are_refused(own, other, tmp_path):
    for name in (own, other):
        (tmp_path / name).parent.mkdir(parents=True)
        write_sphere(tmp_path / name, BALL)
    values = write_map(tmp_path / "x.shape.gii", VALUES)
    with pytest.raises(InputError, match="different templates"):
        resample(values, tmp_path / own, target=tmp_path / other, out_dir=tmp_path)


def test_fsaverages_own_sphere_is_registered(data, tmp_path):
    folder = data / "freesurfer/fsaverage5/surf"
    found = resample(folder / "lh.sulc", folder / "lh.sphere", density="10k", out_dir=tmp_path)[0]
    np.testing.assert_allclose(read_map(found), read_map(folder / "lh.sulc"), atol=0.02)


def test_a_label_of_a_coarse_grid_is_refused_on_a_finer_one(tmp_path):
    path = tmp_path / "lh.V1.label"
    path.write_text("#!ascii label  , from subject fsaverage5 vox2ras=TkReg\n1\n7 0 0 0 0\n")
    with pytest.raises(InputError, match="vertices of fsaverage5"):
        read_mask(path, 163842)


@pytest.mark.parametrize(
    ("name", "side"),
    [("thick_left.gii", "L"), ("s.right.func.gii", "R"), ("left_minus_right.func.gii", None)],
)
def test_a_side_that_is_spelt_out(name, side, tmp_path):
    assert hemisphere(write_map(tmp_path / name, VALUES)) == side


def test_thickness_in_metres_is_refused_by_every_reader_of_maps(tmp_path):
    with pytest.raises(InputError, match="in metres"):
        read_map(write_map(tmp_path / "sub-01_hemi-L_thickness.shape.gii", np.full(9, 0.0025)))


def test_a_small_thin_walled_structure_is_no_hemisphere_in_centimetres(tmp_path):
    x, y, z = icosphere(3).vertices.T
    cup = np.column_stack([4 * x, 4 * y, np.where(z > 0, -14 * z, 16 * z)])
    path = write_surface(tmp_path / "dentate.surf.gii", icosphere(3).with_vertices(cup))
    np.testing.assert_allclose(read_surface(path).vertices, cup, atol=1e-5)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_picture_is_turned_as_its_header_says(name, tmp_path):
    pixels, tags = np.arange(6, dtype=np.uint8).reshape(2, 3), Image.Exif()
    tags[0x0112] = 2  # Mirrored from left to right.
    Image.fromarray(pixels[:, ::-1]).save(tmp_path / name, exif=tags)
    np.testing.assert_array_equal(read_frames(tmp_path / name, 1)[0].values[..., 0], pixels[::-1].T)


def _gifti(outputs):
    return [path for path in outputs if str(path).endswith(".gii")]


def test_fits_spheres_and_models_of_fslr_data_say_so(tmp_path):
    named = write_surface(tmp_path / "s.L.white.164k_fs_LR.surf.gii", MESH)
    mapped = sphere_map(named, out_dir=tmp_path)
    fit = spharm(named, mapped.sphere, degree=3, out_dir=tmp_path)
    both = (fit.coefficients, fit.coefficients, mapped.sphere)
    made = [*mapped, *fit, *spharm_evaluate(*both[1:], out_dir=tmp_path)]
    made += spharm_thickness(*both, out_dir=tmp_path)
    for k in range(6):
        write_map(tmp_path / f"{k}.L.164k_fs_LR.func.gii", VALUES + np.sin(k * VALUES))
    rows = "".join(f"{k}.L.164k_fs_LR.func.gii\t{k}\n" for k in range(6))
    (tmp_path / "maps.tsv").write_text(f"path\tage\n{rows}")
    model = {"formula": "age", "contrast": "age", "permutations": 20}
    plain = write_surface(tmp_path / "plain.surf.gii", MESH)
    made += glm(tmp_path / "maps.tsv", mesh=plain, out_dir=tmp_path, **model)
    assert len(_gifti(made)) > 15
    assert {vertex_order(path) for path in _gifti(made)} == {"fsLR"}


def test_coefficients_are_not_evaluated_in_another_templates_registration(tmp_path):
    surface = write_surface(tmp_path / "lh.white.surf.gii", MESH)
    msm = write_sphere(tmp_path / "sub-1_hemi-L_space-fsLR_desc-msmsulc_sphere.surf.gii", BALL)
    fsaverage = template(hemi="L", density="10k", out_dir=tmp_path).sphere
    fit = spharm(surface, msm, degree=3, out_dir=tmp_path).coefficients
    with pytest.raises(InputError, match=r"registered to fsLR, but .* registered to fsaverage"):
        spharm_evaluate(fit, fsaverage, out_dir=tmp_path)
    own = write_sphere(tmp_path / "own.surf.gii", BALL, registered=False)
    fit = spharm(surface, own, degree=3, out_dir=tmp_path).coefficients
    assert vertex_order(spharm_evaluate(fit, fsaverage, out_dir=tmp_path).evaluated) is None


def test_a_sphere_written_from_python_is_on_fsaverage_only_if_that_is_said(tmp_path):
    turned = BALL.with_vertices(BALL.vertices[:, [1, 2, 0]])
    values = write_map(tmp_path / "depth.shape.gii", BALL.vertices[:, 0])
    with pytest.raises(InputError, match=r"nothing shows that .* is registered to fsaverage"):
        resample(values, write_sphere(tmp_path / "own.surf.gii", turned), out_dir=tmp_path)
    said = write_sphere(tmp_path / "said.surf.gii", turned, registered=True)
    assert resample(values, said, out_dir=tmp_path).resampled.is_file()
