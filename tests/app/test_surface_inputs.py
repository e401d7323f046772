"""The app settles the frame of GIFTI surfaces, and stops a scan with impossible values."""

import nibabel as nib
import numpy as np
from nibabel.freesurfer import io as freesurfer

from datasets import SPHERE, morphosphere, write_dataset, write_subject
from morphosphere.io import gifti, read_surface, write_sphere

AXES, CENTRE = np.array([30, 60, 40]), np.array([6, 20, -12])


def test_surfaces_that_workbench_did_not_move_are_moved_onto_their_volume(tmp_path):
    bids = write_dataset(tmp_path / "bids")
    (anat := write_dataset(bids / "derivatives/smriprep") / "sub-01/anat").mkdir(parents=True)
    geometry = {"X": [-1, 0, 0], "Y": [0, 0, -1], "Z": [0, 1, 0], "C": CENTRE}
    said = {f"VolGeom{k}_{a}": str(v[i]) for k, v in geometry.items() for i, a in enumerate("RAS")}
    surfaces = {"white": SPHERE.vertices * AXES, "pial": SPHERE.vertices * (AXES + 2.5)}
    for name, vertices in surfaces.items():
        path = anat / f"sub-01_hemi-L_{name}.surf.gii"
        gifti.write_surface(path, SPHERE.with_vertices(vertices), "L", meta=said)
        path.write_bytes(path.read_bytes().replace(b"SCANNER_ANAT", b"TALAIRACH"))
    write_sphere(anat / "sub-01_hemi-L_desc-reg_sphere.surf.gii", SPHERE, "L")
    places = 2 * np.moveaxis(np.indices((90, 90, 90)), 0, -1) - 90
    inside = np.linalg.norm((places - CENTRE) / AXES, axis=-1) < 1
    affine = nib.affines.from_matvec(2 * np.eye(3), [-90] * 3)
    nib.Nifti1Image(np.uint8(inside), affine).to_filename(anat / "sub-01_desc-preproc_T1w.nii.gz")

    morphosphere(bids, tmp_path / "out", "participant", "--density", "10k", "--analyses", "cortex")
    for name, vertices in surfaces.items():
        found = read_surface(tmp_path / f"out/sub-01/anat/sub-01_hemi-L_{name}.surf.gii")
        np.testing.assert_allclose(found.vertices, vertices + CENTRE, atol=1e-3)


def test_scans_with_impossible_values_fail_with_the_reason(tmp_path):
    bids = write_dataset(tmp_path / "bids", "participant_id\nsub-01\nsub-02\n")
    metres, swapped = (
        write_subject(bids / f"derivatives/freesurfer/sub-0{number}", "L") / "surf"
        for number in (1, 2)
    )
    for path in (metres / "lh.white", metres / "lh.pial"):
        vertices, faces = freesurfer.read_geometry(path)
        freesurfer.write_geometry(path, vertices / 1000, faces)
    depth, thickness = swapped / "lh.sulc", swapped / "lh.thickness"
    contents = depth.read_bytes(), thickness.read_bytes()
    thickness.write_bytes(contents[0])
    depth.write_bytes(contents[1])

    said = " ".join(morphosphere(bids, tmp_path / "out", "participant", status=1).split())
    for reason in ("in metres", "given as thickness", "given as sulcal depth"):
        assert reason in said
    assert not list(tmp_path.glob("out/sub-*/anat/*.gii"))
