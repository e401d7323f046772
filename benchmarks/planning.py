"""Time ``--dry-run`` on large datasets, start-up included: python benchmarks/planning.py [N ...]

Images and surfaces are hard links to one subject's, and nothing is remembered by inode. Every
subject has its own gradient table, as after motion correction.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.freesurfer import io as freesurfer
from scipy.spatial.transform import Rotation

from morphosphere.diffusion.simulation import spread_directions
from timing import COMMAND, DATA, SURF, heading, row, timed_command

SIZES = (1000, 10_000)
ASEG = SURF.parent / "mri/aseg.mgz"


def freesurfer_files(store):
    """By their names in a subject's folder. Only the headers of the maps are read."""
    stamp, label = store / "build-stamp.txt", store / "cortex.label"
    stamp.write_text("freesurfer-linux-centos7_x86_64-7.4.1-20230613-7eb8460\n")
    label.write_text("#!ascii label\n500\n" + "".join(f"{k} 0 0 0 0\n" for k in range(500)))
    files = {"mri/aseg.mgz": ASEG, "scripts/build-stamp.txt": stamp}
    for side in ("lh", "rh"):
        files |= {f"surf/{side}.{n}": SURF / f"{side}.{n}" for n in ("white", "sphere.reg", "sulc")}
        files |= {f"surf/{side}.{n}": SURF / f"{side}.pial" for n in ("pial", "pial.T1")}
        files[f"surf/{side}.thickness"] = SURF / f"{side}.sulc"
        files[f"label/{side}.cortex.label"] = label
        files[f"label/{side}.aparc.annot"] = DATA / "freesurfer/fsaverage/label/lh.aparc.annot"
    return {f"{{0}}/{name}": path for name, path in files.items()}


def aseg_as_nifti(store):
    aseg, path = nib.load(ASEG), store / "aseg.nii.gz"
    nib.save(nib.Nifti1Image(np.asarray(aseg.dataobj, np.int16), aseg.affine), path)
    return path


def smriprep_files(store):
    files = dict.fromkeys(("dseg.nii.gz", "desc-aseg_dseg.nii.gz"), aseg_as_nifti(store))
    for hemi, side in (("L", "Left"), ("R", "Right")):
        meta = {"AnatomicalStructurePrimary": f"Cortex{side}"}
        points, faces = freesurfer.read_geometry(SURF / f"{hemi.lower()}h.white")
        mesh = [(points.astype("f4"), "pointset"), (faces.astype("i4"), "triangle")]
        for kind, arrays in (("surf", mesh), ("shape", [(points[:, 0].astype("f4"), "shape")])):
            darrays = [nib.gifti.GiftiDataArray(*array, meta=meta) for array in arrays]
            nib.save(nib.GiftiImage(darrays=darrays), store / f"{hemi}.{kind}.gii")
        surfaces = ("white", "pial", "midthickness", "space-fsaverage_desc-reg_sphere")
        files |= {f"hemi-{hemi}_{n}.surf.gii": store / f"{hemi}.surf.gii" for n in surfaces}
        maps = ("thickness", "sulc", "curv")
        files |= {f"hemi-{hemi}_{n}.shape.gii": store / f"{hemi}.shape.gii" for n in maps}
    files |= {f"desc-other{number}_mask.nii.gz": ASEG for number in range(20)}
    return {f"{{0}}/anat/{{0}}_{name}": path for name, path in files.items()}


def qsiprep_files(store):
    """Two shells, of 30 and 60 directions."""
    b = np.repeat([0, 1000, 2000], [6, 30, 60])
    vectors = np.vstack([np.zeros((6, 3)), spread_directions(30), spread_directions(60)])
    values = np.random.default_rng(0).random((20, 20, 20, len(b)), np.float32)
    nib.save(nib.Nifti1Image(values, np.diag([-2.0, -2, 2, 1])), store / "dwi.nii.gz")

    def table():
        turned = Rotation.from_rotvec(np.random.default_rng().normal(0, 0.02, 3)).apply(vectors)
        return "%.8f %.8f %.8f %.8f\n" * len(b) % tuple(np.column_stack([turned, b]).ravel())

    images = dict.fromkeys(("preproc_dwi.nii.gz", "brain_mask.nii.gz"), store / "dwi.nii.gz")
    files = images | {"preproc_dwi.b": table}
    files = {f"{{0}}/dwi/{{0}}_space-ACPC_desc-{name}": path for name, path in files.items()}
    return files | {"{0}/anat/{0}_space-ACPC_desc-aseg_dseg.nii.gz": aseg_as_nifti(store)}


LAYOUTS = {"FreeSurfer": freesurfer_files, "sMRIPrep": smriprep_files, "QSIPrep": qsiprep_files}


def write_study(bids, program, count):
    root, store = bids / "derivatives" / program.lower(), bids / "code"
    for folder in (root, store):
        folder.mkdir(parents=True)
    files = LAYOUTS[program](store)
    for number, (name, source) in enumerate(files.items()):
        if isinstance(source, Path):
            files[name] = store / str(number)
            files[name].write_bytes(source.read_bytes())
    subjects = [f"sub-{number:05}" for number in range(count)]
    (bids / "participants.tsv").write_text("\n".join(["participant_id", *subjects]))
    (bids / "dataset_description.json").write_text('{"Name": "Large", "BIDSVersion": "1.10.1"}')
    (root / "dataset_description.json").write_text(json.dumps({"GeneratedBy": [{"Name": program}]}))
    folders = {Path(name).parent for name in files}
    for subject in subjects:
        (bids / subject / "anat").mkdir(parents=True)
        for folder in folders:
            (root / str(folder).format(subject)).mkdir(parents=True)
        for name, source in files.items():
            if isinstance(source, Path):
                os.link(source, f"{root}/{name.format(subject)}")
            else:
                (root / name.format(subject)).write_text(source())


def main(sizes):
    columns = ("Layout", "Subjects", "Everyone (s)", "Peak (MB)", "One --participant-label (s)")
    heading("Planning with --dry-run", *columns)
    for program in LAYOUTS:
        for count in sizes:
            with tempfile.TemporaryDirectory() as folder:
                write_study(bids := Path(folder, "bids"), program, count)
                words = (COMMAND, bids, Path(folder, "out"), "participant", "--dry-run")
                one, _ = timed_command(*words, "--participant-label", "00007", repeats=3)
                row(program, count, *timed_command(*words), one)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or SIZES)
