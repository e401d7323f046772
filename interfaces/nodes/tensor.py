from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments import diffusion


class Tensors(NamedTuple):
    """Images on the scan's grid, and counts of what was amiss in the signal."""

    tensor: Path
    fa: Path
    md: Path
    ad: Path
    rd: Path
    direction: Path
    mask: Path
    shells: str
    voxels: int
    empty_voxels: int
    samples_above_b0: int
    samples_near_zero: int
    raised_tensors: int
    better_axes: str | None
    notes: str | None
    warnings: str | None


def tensor(
    dwi: diffusion.Dwi,
    *,
    out_dir: Path,
    bval: diffusion.Bval = None,
    bvec: diffusion.Bvec = None,
    grad: diffusion.Grad = None,
    mask: diffusion.BrainMask = None,
    b0_threshold: diffusion.B0Threshold = 100.0,
) -> Tensors:
    """Fit positive definite diffusion tensors in world axes, with FA, MD, AD and RD."""
    from morphosphere.studies.diffusion.acquisitions import Acquisition
    from morphosphere.studies.diffusion.signal import read_signal

    scan = Acquisition.read(dwi, bval, bvec, grad, b0_threshold)
    signal = read_signal(scan, mask)
    return Tensors(
        **signal.write(out_dir, signal.tensor_maps()),
        **signal.counts(),
        notes=" ".join(signal.notes()) or None,
    )
