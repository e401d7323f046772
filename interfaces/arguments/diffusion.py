"""Inputs that the diffusion nodes share."""

from pathlib import Path
from typing import Annotated, Literal

Dwi = Annotated[Path, "Diffusion scan, 4D, corrected for motion and distortion; NIfTI or .mif."]
Bval = Annotated[Path | None, "Its b-values, in s/mm^2, unless a .mif scan holds them."]
Bvec = Annotated[Path | None, "Its vectors, as BIDS and FSL store them."]
Grad = Annotated[Path | None, "MRtrix table (QSIPrep's .b), in place of bval and bvec."]
BrainMask = Annotated[Path | None, "Voxels to fit, on the scan's grid; made if omitted."]
B0Threshold = Annotated[float, "Volumes with a lower b count as unweighted."]
ShellChoice = Annotated[
    float | None, "b-value to use; if omitted, the fullest shell, or for msmt every one."
]
OdfImage = Annotated[Path, "ODFs in the MRtrix3 basis and world axes, as odf writes them."]
ImageKind = Annotated[Literal["odf", "tensor", "scalar"], "What the images hold."]
Blur = Annotated[float, "Smoothing in mm; never less than 1.18 voxels."]
