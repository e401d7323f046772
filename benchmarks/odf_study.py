"""An ODF study of 80 people at 200,000 voxels, from their images to corrected p-values."""

import tempfile
from pathlib import Path

from cases.diffusion import odf_cohort
from timing import COMMAND, heading, row, timed_command

with tempfile.TemporaryDirectory() as scratch:
    table, out = odf_cohort(Path(scratch), 80, mm=2)["table"], Path(scratch, "aligned")
    heading("80 people, 202,567 voxels, degree 8", "Step", "Seconds", "Peak MB")
    row("odf-align", *timed_command(COMMAND, "odf-align", table, "--out-dir", out))
    model = ("--mask", out / "mask.nii.gz", "--formula", "group", "--contrast", "group")
    row(
        "glm",
        *timed_command(
            COMMAND, "glm", out / "scores.tsv", *model, "--no-report", "--out-dir", out / "glm"
        ),
    )
