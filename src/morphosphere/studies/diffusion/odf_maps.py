"""Carry out the planned fit of a scan's ODFs, and make their maps."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.diffusion.fibres.checks import MOST_UNLIKENESS, estimate_faults, response_faults
from morphosphere.diffusion.fibres.deconvolution import FibreModel, fibre_model, fit_fibres
from morphosphere.diffusion.fibres.gain import tissue_gain
from morphosphere.diffusion.fibres.responses import EstimatedResponses, Responses
from morphosphere.diffusion.fit import Method, OdfFit, fit_odf
from morphosphere.diffusion.measures import entropy_and_peaks, generalised_fa
from morphosphere.diffusion.models import csa_model, csd_model
from morphosphere.diffusion.response import estimate_response
from morphosphere.studies.diffusion.acquisitions import OdfPlan
from morphosphere.studies.diffusion.responses import own_responses
from morphosphere.studies.diffusion.signal import Signal

# The usual cutoff of MRtrix's tckgen and fod2fixel.
FIBRE_CUTOFF = 0.1
_LEAST_VALUE = 1e-12
_GAIN_VOXELS = 20_000
_SOUND_DENSITY = (0.6, 1.6)
_SECONDS_BETWEEN_REPORTS = 5


@dataclass
class ScanFit:
    """``responses`` are those that a deconvolution used, and ``own`` the scan's, if they differ.

    ``gain`` is the median of what the signal was divided by.
    """

    fit: OdfFit
    maps: dict[str, Floats]
    responses: Responses | None = None
    own: Responses | None = None
    gain: float | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def fit_scan(
    signal: Signal, plan: OdfPlan, method: Method, threshold: float | None, *, normalise: bool
) -> ScanFit:
    """Peaks are kept above ``threshold``, which for a mixture of fibres defaults to MRtrix's."""
    if plan.is_mixture:
        found = _mixture(signal, plan, normalise)
        sizes, threshold = found.fit.mass, FIBRE_CUTOFF if threshold is None else threshold
    else:
        found = _harmonics(signal, plan, method)
        sizes = np.ones(len(signal.b0))
    odfs = found.fit.coefficients
    entropy, peaks = entropy_and_peaks(odfs, sizes, threshold or 0)
    found.maps |= {
        "odf": odfs,
        "peaks": peaks.reshape(-1, 9),
        "minimum": found.fit.minimum,
        "gfa": generalised_fa(odfs),
        "entropy": entropy,
    }
    if plan.is_mixture:
        # A group study takes 0 for outside the mask, and would miss where fibres are lost.
        for name in ("density", "gfa", *plan.tissues):
            found.maps[name] = np.maximum(found.maps[name], _LEAST_VALUE)
    return found


def _harmonics(signal: Signal, plan: OdfPlan, method: Method) -> ScanFit:
    attenuation, directions = signal.attenuation(plan.shell.volumes), plan.shell.directions
    settings, progress = (plan.degree, plan.regularisation), _reporter(method)
    if plan.model == "csa":
        fit = fit_odf(attenuation, csa_model(directions, *settings), method, progress)
        return ScanFit(fit, {"misfit": fit.misfit})
    if not (used := plan.responses):
        fibre = estimate_response(attenuation, signal.b0, directions, signal.tensors, plan.degree)
        used = Responses.of_shell(plan.shell.b, fibre)
    fit = fit_odf(attenuation, csd_model(directions, used.fibre[1], *settings), method, progress)
    density = (fit.mass * signal.b0).astype(np.float32)
    maps = {"misfit": fit.misfit, "density": density, "fod": fit.coefficients * density[:, None]}
    return ScanFit(fit, maps, used, warnings=response_faults(used))


def _mixture(signal: Signal, plan: OdfPlan, normalise: bool) -> ScanFit:
    own: EstimatedResponses | None = None
    notes, warnings = [], []
    try:
        own = own_responses(signal, plan)
        used = plan.responses or own.responses
    except InputError:
        if not plan.responses:
            raise
        used = plan.responses
        warnings.append("The scan gives no responses of its own, to check the given ones against.")
    model, values = _model_and_signal(signal, plan, used)
    gain = None
    if normalise and plan.tissues:
        some, places = np.s_[:: math.ceil(len(values) / _GAIN_VOXELS)], signal.mask.places()
        densities = model.densities(model.amounts(values[some].astype(float))[0])
        gain = tissue_gain(densities, places[some], places)
    elif normalise and own and used.level > 0:
        gain = np.full(len(values), own.responses.level / used.level)
    elif normalise:
        notes.append("The intensities are not normalised: there is no level of b = 0 to match.")
    divisor = np.ones(len(values)) if gain is None else gain
    values /= divisor[:, None]
    fit = fit_fibres(values, model)
    maps = {"misfit": fit.misfit * divisor / signal.b0.clip(1e-30), "density": fit.mass}
    maps |= {"fod": fit.fod} | fit.isotropic
    if plan.tissues:
        tissues = np.column_stack([fit.mass, *fit.isotropic.values()])
        maps |= {"fractions": tissues / tissues.sum(1, keepdims=True).clip(1e-30), "gain": divisor}
    found = ScanFit(
        fit, maps, used, None, None if gain is None else float(np.median(gain)), warnings, notes
    )
    if own and not plan.responses:
        found.warnings, maps["response_voxels"] = estimate_faults(own), np.zeros(len(values))
        for label, tissue in enumerate(("wm", "gm", "csf"), 1):
            maps["response_voxels"][own.voxels.get(tissue, [])] = label
    else:
        found.own = own.responses if own else None
        found.warnings += response_faults(used) + (_mismatches(own, used, fit.mass) if own else [])
    return found


def _model_and_signal(signal: Signal, plan: OdfPlan, used: Responses) -> tuple[FibreModel, Floats]:
    """With other tissues, S0 counts as often as it was measured."""
    unweighted = signal.reference.averaged if plan.tissues else 0
    values = np.ones((len(signal.b0), unweighted + len(plan.volumes)), np.float32)
    b = [0.0] * unweighted
    directions: list[Floats] = [np.zeros((unweighted, 3))]
    for shell, own_b in zip(plan.shells, used.b[1:], strict=True):
        values[:, len(b) : len(b) + len(shell.volumes)] = signal.attenuation(shell.volumes)
        b, directions = b + [own_b] * len(shell.volumes), [*directions, shell.directions]
    values *= signal.b0[:, None]
    model = fibre_model(np.array(b), np.vstack(directions), used, plan.degree, plan.regularisation)
    return model, values


def _mismatches(own: EstimatedResponses, used: Responses, density: Floats) -> list[str]:
    found = []
    if (unlikeness := used.unlikeness(own.responses)) > MOST_UNLIKENESS:
        found.append(
            f"The scan's own fibre response differs by {unlikeness:.0%} from the one that was "
            "used. Check that they share a protocol, and that the scan is sound."
        )
    if not _SOUND_DENSITY[0] < (pure := np.median(density[own.voxels["wm"]])) < _SOUND_DENSITY[1]:
        found.append(
            f"The scan's purest white matter has a fibre density of {pure:.2g}, where the response "
            "should give about 1, so the usual cutoffs do not hold."
        )
    return found


def _reporter(method: Method) -> Callable[[int, int], None] | None:
    """The slow methods say on standard error how far they are."""
    counts, reported = list[int](), time.monotonic()

    def report(count: int, total: int) -> None:
        nonlocal reported
        counts.append(count)
        if (now := time.monotonic()) - reported > _SECONDS_BETWEEN_REPORTS or sum(counts) == total:
            reported = now
            print(f"{method}: {sum(counts):,} of {total:,} voxels", file=sys.stderr, flush=True)

    return report if method in ("grid", "eigenvalue") else None
