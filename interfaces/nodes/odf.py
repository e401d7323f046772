from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from morphosphere.interfaces.arguments import diffusion

_OF_FIBRES = ("fod", "density", "gm", "csf", "fractions", "gain", "response_voxels", "curves")


class Odfs(NamedTuple):
    """Images on the scan's grid. What a model does not have is None."""

    odf: Path
    sidecar: Path
    mask: Path
    minimum: Path
    misfit: Path
    gfa: Path
    entropy: Path
    peaks: Path
    fod: Path | None
    density: Path | None
    gm: Path | None
    csf: Path | None
    fractions: Path | None
    gain: Path | None
    response: Path | None
    gm_response: Path | None
    csf_response: Path | None
    response_voxels: Path | None
    curves: Path | None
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
    median_gain: float | None
    response_difference: float | None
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
    shell: diffusion.ShellChoice = None,
    degree: Annotated[
        int | None, "Even, up to 12. If omitted: 12 for fibre ODFs; for csa 8 or the most possible."
    ] = None,
    model: Annotated[
        Literal["csa", "csd", "msmt"],
        "Diffusion ODF; fibre ODF; or fibre ODF beside grey matter and CSF.",
    ] = "csa",
    regularisation: Annotated[
        float | None, "Laplace-Beltrami weight; if omitted, 0.006 for csa and otherwise 0."
    ] = None,
    response: Annotated[Path | None, "MRtrix response of a fibre; estimated if omitted."] = None,
    gm_response: Annotated[Path | None, "That of grey matter, for msmt of several shells."] = None,
    csf_response: Annotated[Path | None, "That of CSF, for msmt."] = None,
    keep_intensity: Annotated[
        bool, "Do not normalise the signal: fibre ODFs are then on the scale of dwi2fod's."
    ] = False,
    peak_threshold: Annotated[
        float | None, "Lower peaks are left out; if omitted, 0.1 for fibre ODFs and 0 for csa."
    ] = None,
    deconvolution: Annotated[
        Literal["fibres", "harmonics"],
        "What csd fits: a mixture of fibres, or the harmonics that the directions determine.",
    ] = "fibres",
    method: Annotated[
        Literal["exact", "least-squares", "grid", "eigenvalue"],
        "Only exact is non-negative in every direction. The others fit harmonics, for comparison.",
    ] = "exact",
    b0_threshold: diffusion.B0Threshold = 100.0,
) -> Odfs:
    """Fit ODFs that are non-negative in every direction, with their maps and the tensor."""
    import numpy as np

    from morphosphere.io.dwimaps import harmonic_encoding
    from morphosphere.io.files import write_json
    from morphosphere.studies.diffusion.acquisitions import Acquisition, OdfPlan
    from morphosphere.studies.diffusion.odf_maps import fit_scan
    from morphosphere.studies.diffusion.responses import write_responses
    from morphosphere.studies.diffusion.signal import read_signal

    scan = Acquisition.read(dwi, bval, bvec, grad, b0_threshold)
    given = {"wm": response, "gm": gm_response, "csf": csf_response}
    harmonics = deconvolution == "harmonics" or method != "exact"
    plan = OdfPlan.settle(scan, model, shell, degree, regularisation, given, harmonics=harmonics)
    signal = read_signal(scan, mask, plan.volumes)
    found = fit_scan(signal, plan, method, peak_threshold, normalise=not keep_intensity)
    fit, used = found.fit, found.responses
    # So that odf-align can refuse a mix. Earlier recipes fit harmonics, each with its own response.
    shared: dict[str, Any] = {}
    if used and plan.is_mixture:
        shared = {"Responses": used.digest, "Normalised": found.gain is not None}
    notes = dict.fromkeys(found.maps, shared)
    notes |= {"odf": plan.header_notes() | shared, "fod": harmonic_encoding(plan.degree) | shared}
    files: dict[str, Any] = dict.fromkeys(_OF_FIBRES) | signal.write(
        out_dir, found.maps | signal.tensor_maps(), **notes
    )
    if used:
        from morphosphere.plotting.responses import write_response_curves

        own = [found.own] if found.own else []
        files["curves"] = write_response_curves(out_dir / "responses.png", used, own, "this scan")
    return Odfs(
        **files,
        **signal.counts(*found.warnings),
        **write_responses(out_dir, used),
        sidecar=write_json(out_dir / "odf.json", plan.sidecar(method)),
        shell=plan.shell.b,
        degree=plan.degree,
        constrained_voxels=int(fit.constrained.sum()),
        least_minimum=fit.minimum.min(),
        largest_gap=fit.gap.max(),
        converged=fit.converged,
        mean_fa=float(signal.tensors.fa.mean()),
        median_misfit=float(np.median(found.maps["misfit"])),
        median_gain=found.gain,
        response_difference=used.unlikeness(found.own) if used and found.own else None,
        notes=" ".join(signal.notes() + plan.notes + found.notes) or None,
    )
