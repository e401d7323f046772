"""An ODF study of 80 people at 200,000 voxels, from their images to corrected p-values."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core import Volume
from morphosphere.core.threads import threaded_map
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.odf import odf
from morphosphere.io import read_image, write_image
from scans import real_scan
from timing import COMMAND, DATA, heading, row, timed_command

PEOPLE, GRID, RADII = 80, (88, 100, 80), np.array([36, 42, 32])

with tempfile.TemporaryDirectory() as scratch:
    folder, mask = Path(scratch), DATA / "dwi/hardi_mask.nii.gz"
    fit = execute(odf, out_dir=folder, mask=mask, **real_scan(DATA, "hardi"))
    real = read_image(fit.odf, channels=True)
    real = real.within(real.support())
    scaled = (np.moveaxis(np.indices(GRID), 0, -1) - np.array(GRID) / 2) / RADII
    head = Volume(np.linalg.norm(scaled, axis=-1) < 1, np.diag([2.0, 2, 2, 1]))
    # Smooth waves pick among the real ODFs, by anisotropy, so that there is something to register.
    real = real[np.linalg.norm(real[:, 1:6], axis=1).argsort()]
    waves = np.sin(head.places() @ np.random.default_rng(0).normal(0, 0.1, (3, 12))).mean(axis=1)
    ranks = waves.argsort().argsort() / len(waves)

    def write_person(person):
        generator, affine = np.random.default_rng(person), head.affine.copy()
        affine[:3] = Rotation.from_rotvec(generator.normal(0, 0.1, 3)).as_matrix() @ affine[:3]
        picks = np.clip(ranks + generator.normal(0, 0.1, len(ranks)), 0, 0.98) * len(real)
        image = Volume(head.filled(real[picks.astype(int)]).values, affine)
        return write_image(folder / f"sub-{person:02}.nii.gz", image).name

    rows = [
        f"{name}\t{'ab'[i % 2]}" for i, name in enumerate(threaded_map(write_person, range(PEOPLE)))
    ]
    (folder / "table.tsv").write_text("\n".join(["path\tgroup", *rows]))
    heading(
        f"{PEOPLE} people, {head.values.sum():,} voxels, degree 8", "Step", "Seconds", "Peak MB"
    )
    out = folder / "aligned"
    row("odf-align", *timed_command(COMMAND, "odf-align", folder / "table.tsv", "--out-dir", out))
    model = ("--mask", out / "mask.nii.gz", "--formula", "group", "--contrast", "group")
    row(
        "glm",
        *timed_command(COMMAND, "glm", out / "scores.tsv", *model, "--out-dir", folder / "glm"),
    )
