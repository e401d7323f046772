"""Inputs and outputs of the nodes that bring a cohort's diffusion images to a template."""

from pathlib import Path
from typing import Annotated

from morphosphere.interfaces.engine.signature import ListsFiles

Images = Annotated[
    Path,
    "Table with an image in `path`, relative to it. Optional: ITK files to the template in "
    "`transform` and `affine`, and an image to register by, such as FA, in `guide`.",
    ListsFiles(("path", "transform", "affine", "guide")),
]
Aligned = Annotated[bool, "The images lie in one space already; do not register."]
AffineOnly = Annotated[bool, "Register to the cohort's average by affine transforms alone."]
Registration = Annotated[
    Path | None,
    "The transforms.tsv of odf-register, to use and not register again.",
    ListsFiles(("xfm", "warp")),
]
KeepFaulty = Annotated[bool, "Keep images that fit the template badly."]
Members = Annotated[Path, ListsFiles(("xfm", "warp", "inverse_xfm", "inverse_warp", "jacobian"))]
