"""Judge a scan's registration, segmentation, structures and ODFs from its status."""

import statistics
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from morphosphere.core.errors import some_of
from morphosphere.pipelines.discovery.candidates import SIDES
from morphosphere.pipelines.names import Scan
from morphosphere.pipelines.parcellation import parcellation_warnings
from morphosphere.workflows.segmentation import SEGMENT

# Registered hemispheres correlate at 0.8 or more; merely rotated ones at about 0.5.
_DOUBTFUL_CORRELATION = 0.6
_UNRELATED_CORRELATION = 0.3


def _failed_registrations(status: Mapping[str, Any]) -> list[str]:
    """The hemispheres whose registration by this package flagged itself as failed."""
    results = status.get("Results", {})
    return [hemi for hemi in SIDES if results.get(f"{hemi}_sphere_register", {}).get("failed")]


def failure(status: Mapping[str, Any]) -> str | None:
    """Why a scan has no result, if it has none."""
    if status.get("Status") == "complete":
        return None
    verb = "was withdrawn" if status.get("Status") == "withdrawn" else "failed"
    return f"{verb} at the participant level: {status.get('Error') or 'it did not finish.'}"


def scan_warnings(status: Mapping[str, Any]) -> list[str]:
    if status.get("Status") != "complete":
        return []
    warnings = [
        *_segmentation_warnings(status),
        *parcellation_warnings(status),
        *_structure_warnings(status),
        *_diffusion_warnings(status),
    ]
    for hemi, correlation in _correlations(status).items():
        evidence = f"its sulcal depth correlates with the template's at {correlation:.2f}"
        if hemi in _failed_registrations(status):
            warnings.append(
                f"the {SIDES[hemi]} hemisphere's registration failed ({evidence}), so the group "
                "level leaves this scan out."
            )
        elif correlation < _DOUBTFUL_CORRELATION:
            warnings.append(f"the {SIDES[hemi]} hemisphere may be badly registered: {evidence}.")
    return warnings


class Alignment(NamedTuple):
    """A finished scan's own verdict, and its hemispheres' correlations with the template."""

    fault: str | None
    correlations: list[float]


def alignment_of(status: Mapping[str, Any]) -> Alignment:
    fault = None
    if failed := _failed_registrations(status):
        fault = f"has a failed registration ({' and '.join(SIDES[hemi] for hemi in failed)})"
    elif status["Results"].get(SEGMENT, {}).get("failed"):
        fault = "does not align with the segmentation model's template"
    return Alignment(fault, list(_correlations(status).values()))


def misregistered(alignments: Mapping[Scan, Alignment]) -> dict[Scan, str]:
    """The scans that cannot enter a model, and why.

    A supplied sphere is judged only if the cohort as a whole resembles the template.
    """
    everyone = [value for own in alignments.values() for value in own.correlations]
    can_judge = bool(everyone) and statistics.median(everyone) >= _DOUBTFUL_CORRELATION
    reasons = {}
    for scan, (fault, correlations) in alignments.items():
        if fault:
            reasons[scan] = fault
        elif can_judge and (least := min(correlations)) < _UNRELATED_CORRELATION:
            reasons[scan] = (
                f"has sulci unrelated to the template's (r = {least:.2f}); its hemispheres may be "
                "swapped, or its sphere not registered"
            )
    return reasons


def _correlations(status: Mapping[str, Any]) -> dict[str, float]:
    checks = {hemi: status["Results"].get(f"{hemi}_registration_check") for hemi in SIDES}
    return {hemi: check["correlation"] for hemi, check in checks.items() if check}


def _segmentation_warnings(status: Mapping[str, Any]) -> Iterator[str]:
    if (found := status["Results"].get(SEGMENT)) and found["flagged"]:
        yield f"to the segmentation model it is {found['flags']}."


def _structure_warnings(status: Mapping[str, Any]) -> Iterator[str]:
    results = status["Results"]
    names = [name for name in status["Maps"] if f"{name}_mesh" in results]
    if cut := [name for name in names if results[f"{name}_mesh"]["touches_border"]]:
        yield f"{some_of(cut)} touches the image border, and may be cut off."
    for name in names:
        if (absent := results[f"{name}_mesh"]["absent_labels"]) != "none":
            yield f"{name} lacks its label {absent}."
    x = {name: results[f"{name}_fit"]["centre_x_mm"] for name in names}
    lefts = [name for name in names if name.startswith("left")]
    if swapped := [name for name in lefts if x[name] > x.get(f"right{name[4:]}", x[name])]:
        yield (
            f"{some_of(swapped)} lies to the right of its partner. The lookup table's sides may be "
            "swapped, or the image mirrored."
        )


def _diffusion_warnings(status: Mapping[str, Any]) -> Iterator[str]:
    fits = [maps["odf"] for maps in status["Maps"].values() if "odf" in maps]
    if any(fit["Processing"]["Preprocessing"] == "nothing" for fit in fits):
        yield "the diffusion scan is raw: motion, eddy currents and distortion are not corrected."
    for result in (status["Results"][fit["Step"]] for fit in fits):
        if result["warnings"]:
            yield result["warnings"]
        if not result["converged"]:
            yield "some of its ODFs, though non-negative, are not proven to be the best fit."
