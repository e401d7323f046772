from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.arguments import diffusion


class Odfs(NamedTuple):
    """Images on the scan's grid. Only csd has a ``density`` and a ``response``."""

    odf: Path
    sidecar: Path
    mask: Path
    minimum: Path
    misfit: Path
    gfa: Path
    entropy: Path
    peaks: Path
    density: Path | None
    response: Path | None
    tensor: Path
    fa: Path
    md: Path
    ad: Path
    rd: Path
    direction: Path
    shells: str
    shell: float
    degree: int
    voxels: int
    empty_voxels: int
    samples_above_b0: int
    samples_near_zero: int
    constrained_voxels: int
    least_minimum: float
    largest_gap: float
    converged: bool
    raised_tensors: int
    mean_fa: float
    median_misfit: float
    better_axes: str | None
    notes: str | None
    warnings: str | None


def odf(
    dwi: diffusion.Dwi,
    *,
    out_dir: Path,
    bval: diffusion.Bval = None,
    bvec: diffusion.Bvec = None,
    grad: diffusion.Grad = None,
    mask: diffusion.BrainMask = None,
    shell: Annotated[float | None, "b-value to use; the fullest shell if omitted."] = None,
    degree: Annotated[int | None, "Even, up to 12; 8 or the most possible if omitted."] = None,
    model: Annotated[Literal["csa", "csd"], "Diffusion ODF, or fibre ODF."] = "csa",
    regularisation: Annotated[
        float | None, "Laplace-Beltrami weight; 0.006 for csa and 0 for csd if omitted."
    ] = None,
    response: Annotated[Path | None, "MRtrix response for csd; estimated if omitted."] = None,
    method: Annotated[
        Literal["exact", "least-squares", "grid", "eigenvalue"],
        "Only exact is non-negative in every direction; the others are for comparison.",
    ] = "exact",
    b0_threshold: diffusion.B0Threshold = 100.0,
) -> Odfs:
    """Fit ODFs that are non-negative in every direction, with their maps and the tensor."""
    import numpy as np

    from morphosphere.io.files import write_json
    from morphosphere.io.responses import write_response
    from morphosphere.studies.diffusion.acquisitions import Acquisition, OdfPlan
    from morphosphere.studies.diffusion.odf_maps import odf_maps
    from morphosphere.studies.diffusion.signal import read_signal

    scan = Acquisition.read(dwi, bval, bvec, grad, b0_threshold)
    plan = OdfPlan.settle(scan, model, shell, degree, regularisation, response)
    signal = read_signal(scan, mask, plan.shell.volumes)
    fit, fibre, maps = odf_maps(signal, plan, method)
    files = signal.write(out_dir, maps | signal.tensor_maps(), odf=plan.header_notes())
    files.setdefault("density", None)
    return Odfs(
        **files,
        **signal.counts(),
        sidecar=write_json(out_dir / "odf.json", plan.sidecar(method)),
        response=None
        if fibre is None
        else write_response(out_dir / "response.txt", fibre, plan.shell.b),
        shell=plan.shell.b,
        degree=plan.degree,
        constrained_voxels=int(fit.constrained.sum()),
        least_minimum=fit.minimum.min(),
        largest_gap=fit.gap.max(),
        converged=fit.converged,
        mean_fa=float(signal.tensors.fa.mean()),
        median_misfit=float(np.median(fit.misfit)),
        notes=" ".join(signal.notes() + plan.notes) or None,
    )
