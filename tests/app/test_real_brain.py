import json

import nibabel as nib
import numpy as np
import pytest

from datasets import activities, morphosphere, workbench_information, write_dataset
from morphosphere.io import read_labels, read_map, read_surface, read_table

pytestmark = pytest.mark.long


@pytest.fixture(scope="module", params=["as registered", "remapped"])
def out(request, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ecog")
    bids = write_dataset(folder / "bids", "participant_id\nsub-ecog\n")
    options = ["--remap"] if request.param == "remapped" else []
    options += ["--atlas", "aparc", f"carried={data}/freesurfer/fsaverage/label/lh.aparc.annot"]
    morphosphere(
        bids, folder / "out", "participant", "--fs-subjects-dir", data / "freesurfer", *options
    )
    return folder / "out"


def test_workbench_accepts_every_file_and_knows_its_side(out, wb_command):
    files = sorted(out.glob("sub-ecog/anat/*_hemi-*.gii"))
    assert len(files) > 60
    for path in files:
        information = workbench_information(wb_command, path)
        assert ("CortexLeft" if "hemi-L" in path.name else "CortexRight") in information


@pytest.mark.parametrize("hemi", "LR")
def test_maps_line_up_with_fsaverages_own(out, hemi, data):
    def ours(name):
        return read_map(
            out / f"sub-ecog/anat/sub-ecog_hemi-{hemi}_space-fsaverage_den-41k_{name}.shape.gii"
        )

    def template(name):
        return read_map(data / f"freesurfer/fsaverage/surf/{hemi.lower()}h.{name}")[:40962]

    cortex = np.isfinite(ours("thickness"))
    assert 0.9 < cortex.mean() < 0.96
    assert 2.0 < ours("thickness")[cortex].mean() < 2.8
    assert np.corrcoef(ours("sulc")[cortex], template("sulc")[cortex])[0, 1] > 0.8
    assert (
        np.corrcoef(ours("desc-meanSmoothed_curv")[cortex], template("curv")[cortex])[0, 1] < -0.5
    )
    assert np.corrcoef(ours("desc-spharm_thickness")[cortex], ours("thickness")[cortex])[0, 1] > 0.7


@pytest.mark.parametrize(("atlas", "least"), [("carried", 0.88), ("aparc", 0.97)])
def test_carried_and_sampled_regions_match_the_subjects_own_volume(out, data, atlas, least):
    anat = out / "sub-ecog/anat"
    image = nib.load(data / "freesurfer/sub-ecog/mri/aparc+aseg.mgz")
    middle = read_surface(anat / "sub-ecog_hemi-L_midthickness.surf.gii").vertices
    voxels = np.rint(nib.affines.apply_affine(np.linalg.inv(image.affine), middle)).astype(int)
    own = image.get_fdata()[tuple(voxels.T)] - 1000
    keys = read_labels(anat / f"sub-ecog_hemi-L_seg-{atlas}_dseg.label.gii").keys
    assert (keys == own)[(own > 0) & (own < 36)].mean() > least
    assert len(read_table(anat / f"sub-ecog_hemi-L_seg-{atlas}_morph.tsv", "name")) == 34


def test_structures_have_the_asegs_volumes_and_sides(out, data):
    aseg = nib.load(data / "freesurfer/sub-ecog/mri/aseg.mgz").get_fdata()
    table = read_table(out / "sub-ecog/anat/sub-ecog_desc-subcortex_morph.tsv", "name")
    volumes = dict(zip(table["name"], map(float, table["volume_mm3"]), strict=True))
    assert len(volumes) == 12
    for name, number in {"leftHippocampus": 17, "rightPutamen": 51, "leftThalamus": 10}.items():
        assert volumes[name] == pytest.approx((aseg == number).sum(), rel=0.02)
        surface = read_surface(
            out / f"sub-ecog/anat/sub-ecog_label-{name}_desc-spharm_boundary.surf.gii"
        )
        assert (surface.vertices[:, 0].mean() < 0) == name.startswith("left")


def test_sidecars_say_who_registered_and_memory_is_small(out):
    steps = activities(out, "subecog")
    sidecar = json.loads(next(out.glob("sub-ecog/anat/*L*desc-meanSmoothed_curv.json")).read_text())
    assert sidecar["Registration"] == ("morphosphere" if "L_sphere_map" in steps else "FreeSurfer")
    assert (sidecar["Units"], "convex" in sidecar["Sign"]) == ("1/mm", True)
    assert max(step["PeakMemoryMB"] for step in steps.values()) < 2000
