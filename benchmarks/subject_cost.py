"""What one real subject costs in CPU time, inodes and bytes, beside an earlier release.

    git worktree add /tmp/earlier 9a15fd0    # and install it into an environment of its own
    python benchmarks/subject_cost.py /tmp/earlier/.venv/bin/morphosphere

Every command runs on one thread, and its time is user plus system time, start-up included.

Inodes and bytes include the work folder, the provenance and the report. "Same steps" leaves out of
both releases the steps that are new or revised. The code was profiled on sub-ecog.
"""

import argparse
import os
import resource
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.freesurfer import io as freesurfer

from morphosphere.interfaces.engine.revisions import revision_of
from morphosphere.io import fsaverage_sphere, read_map, read_surface, write_map, write_sphere
from morphosphere.pipelines.reproduce.comparison import compare_files
from morphosphere.pipelines.store.derivatives import scan_units
from morphosphere.pipelines.store.provenance.bep028 import read_section
from timing import COMMAND, DATA, SUBJECTS, heading, row

AOMIC = DATA / "aomic"
GRID = "space-fsaverage_den-41k"
TO_THE_GRID = ("resample", "resample-labels", "resample-surface", "smooth")
TOLERANCE = 1e-4  # That of rerun.


def cpu_seconds(*words):
    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before, environment = spent(), os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL, env=environment)
    return spent() - before


def participant(command, folder, out, *options):
    shutil.rmtree(folder / out, ignore_errors=True)
    words = (folder / "bids", folder / out, "participant", "--nprocs=1", "--omp-nthreads=1")
    return cpu_seconds(command, *words, *options)


def steps_of(out):
    return {a["Step"]: a for unit in scan_units(out) for a in read_section(unit, "act")}


def footprint(out):
    places = [*out.glob("sub-*"), *out.glob("prov/sub-*"), *out.glob(".work")]
    paths = [path for place in places for path in (place, *place.rglob("*"))]
    return len(paths), sum(path.stat().st_size for path in paths if path.is_file()) / 1e6


def as_freesurfer(mapped, folder):
    """AOMIC's person as recon-all would leave them, with the sphere and depth of an earlier run."""
    (folder / "surf").mkdir(parents=True, exist_ok=True)
    (folder / "mri").mkdir(exist_ok=True)
    for hemi, side in {"L": "lh", "R": "rh"}.items():
        stem = mapped / f"sub-0001/anat/sub-0001_hemi-{hemi}"
        names = {"white": "white", "pial": "pial", "sphere.reg": "space-fsaverage_desc-reg_sphere"}
        for name, ending in names.items():
            mesh = read_surface(f"{stem}_{ending}.surf.gii")
            freesurfer.write_geometry(folder / f"surf/{side}.{name}", mesh.vertices, mesh.faces, "")
        depth = np.nan_to_num(read_map(f"{stem}_sulc.shape.gii"))
        freesurfer.write_morph_data(folder / f"surf/{side}.sulc", depth)
        thickness = f"{side}.thickness"
        shutil.copyfile(AOMIC / "freesurfer-values" / thickness, folder / "surf" / thickness)
    aseg = nib.load(AOMIC / "fmriprep/sub-0001/anat/sub-0001_desc-aseg_dseg.nii.gz")
    nib.MGHImage(np.asarray(aseg.dataobj, np.int32), aseg.affine).to_filename(
        folder / "mri/aseg.mgz"
    )


def workbench(out, scratch):
    """The surfaces, mask and maps to the grid, and the maps smoothed: all maps in one file."""
    grid, seconds = write_sphere(scratch / "grid.surf.gii", fsaverage_sphere("41k")), 0.0
    for white in out.glob("sub-*/anat/*_hemi-?_white.surf.gii"):
        stem = str(white).removesuffix("_white.surf.gii")
        spheres = (f"{stem}_space-fsaverage_desc-reg_sphere.surf.gii", grid)
        natives = white.parent.glob(f"{Path(stem).name}_*.shape.gii")
        values = np.column_stack([read_map(path) for path in natives if "den-" not in path.name])
        maps = write_map(scratch / "maps.func.gii", np.nan_to_num(values))
        cortex = write_map(scratch / "roi.func.gii", read_map(f"{stem}_desc-cortex_mask.label.gii"))
        middle, roi, moved = (scratch / n for n in ("m.surf.gii", "r.func.gii", "g.func.gii"))
        commands = [
            ("-surface-resample", f"{stem}_{name}.surf.gii", *spheres, "BARYCENTRIC", middle)
            for name in ("white", "pial", "midthickness")
        ]
        areas = ("-area-surfs", f"{stem}_midthickness.surf.gii", middle)
        masks = ("-current-roi", cortex, "-valid-roi-out", roi)
        commands += [
            ("-metric-resample", maps, *spheres, "ADAP_BARY_AREA", moved, *areas, *masks),
            ("-metric-smoothing", middle, moved, 10, scratch / "s.func.gii", "-fwhm", "-roi", roi),
        ]
        seconds += sum(cpu_seconds("wb_command", *words) for words in commands)
    return seconds


def differences(old, new):
    """How many of the earlier data files are the same within the tolerance, and the others."""
    verdicts = {
        path.name: compare_files(path, new / path.relative_to(old), TOLERANCE)
        for path in old.glob("sub-*/anat/*")
        if path.suffix in (".gii", ".npz")
    }
    others = Counter(
        name.partition("_hemi-")[2][2:].replace(f"{GRID}_", "").replace("Smoothed", "")
        for name, (verdict, *_) in verdicts.items()
        if verdict == "different"
    )
    return f"{len(verdicts) - others.total()} of {len(verdicts)}", sorted(others)


def compare(title, folder, commands, *options, repeats=1):
    """The best of ``repeats``, since the first run of a command compiles its kernels."""
    runs = {
        "earlier": (commands.earlier,),
        "full": (commands.ours,),
        "minimal": (commands.ours, "--level=minimal"),
    }
    times = {name: [] for name in runs}
    for name, (command, *own) in [*runs.items()] * repeats:
        times[name].append(participant(command, folder, name, *options, *own))
    heading(title, "Run", "Steps", "CPU s", "Ratio", "For the same work", "Peak MB", "Inodes", "MB")
    steps = {name: steps_of(folder / name) for name in runs}
    # The same work is all but the steps that are new, or that now compute something else.
    same = {n for n, step in steps["earlier"].items() if revision_of(step["Label"]).number == 1}
    whole = {name: min(own) for name, own in times.items()}
    part = {
        name: whole[name] - sum(step["CPUSeconds"] for n, step in own.items() if n not in same)
        for name, own in steps.items()
    }
    for name, own in steps.items():
        ratios = (whole["earlier"] / whole[name], part["earlier"] / part[name])
        peak = max(step["PeakMemoryMB"] for step in own.values())
        row(name, len(own), whole[name], *ratios, peak, *footprint(folder / name))
    alike, others = differences(folder / "earlier", folder / "full")
    print(f"\n{alike} earlier files agree to {TOLERANCE:g}. Others: {', '.join(others) or 'none'}")
    ours = sum(s["CPUSeconds"] for s in steps["full"].values() if s["Label"] in TO_THE_GRID)
    theirs = workbench(folder / "full", folder)
    print(f"Resampling and smoothing: {ours:.2f} s; Workbench {theirs:.1f} s, {theirs / ours:.1f}x")


def main(folder, asked):
    (folder / "bids").mkdir(parents=True, exist_ok=True)
    (folder / "bids/participants.tsv").write_text("participant_id\n")
    made = folder / "freesurfer"
    cases = {
        "ecog": ("MNE's sub-ecog", "--fs-subjects-dir", SUBJECTS),
        "fmriprep": ("AOMIC, without spheres", "--derivatives", AOMIC / "fmriprep"),
        "freesurfer": ("AOMIC, with spheres and thickness", "--fs-subjects-dir", made),
    }
    for name in asked.cases or cases:
        title, *options = cases[name]
        compare(title, folder, asked, *options, repeats=asked.repeats)
        if name == "fmriprep":
            as_freesurfer(folder / "full", made / "sub-0001")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", help="the earlier release's command")
    parser.add_argument("--ours", default=COMMAND)
    parser.add_argument("--cases", nargs="+", help="ecog, fmriprep and, after that, freesurfer")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--folder", type=Path, help="keep the outputs here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.folder or Path(scratch), arguments)
