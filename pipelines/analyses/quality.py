"""Judge a scan's registration, segmentation, structures and ODFs from its status."""

import statistics
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from morphosphere.core.errors import some_of
from morphosphere.pipelines.analyses.cortex.parcellation import parcellation_warnings
from morphosphere.pipelines.bids.candidates import SIDES
from morphosphere.pipelines.bids.names import Scan
from morphosphere.pipelines.store.status import Status, is_complete
from morphosphere.workflows.cortex import MODEL_ATLAS, PARCELLATE
from morphosphere.workflows.segmentation import SEGMENT

# Registered hemispheres correlate at 0.8 or more; merely rotated ones at about 0.5.
_DOUBTFUL_CORRELATION = 0.6
_UNRELATED_CORRELATION = 0.3
# Statuses from before the result ``better_axes`` hold that verdict only in these words.
_STORED_GRADIENT_VERDICT = "the gradient table is probably wrong"


def _failed_hemispheres(status: Status, step: str) -> list[str]:
    """Those in which this step flagged itself as failed."""
    return [hemi for hemi in SIDES if status["Results"].get(f"{hemi}_{step}", {}).get("failed")]


def failure(status: Status) -> str | None:
    """Why a scan has no result, if it has none."""
    if is_complete(status):
        return None
    verb = "was withdrawn" if status.get("Status") == "withdrawn" else "failed"
    return f"{verb} at the participant level: {status.get('Error') or 'it did not finish.'}"


def scan_warnings(status: Status) -> list[str]:
    if not is_complete(status):
        return []
    warnings = [
        *_segmentation_warnings(status),
        *parcellation_warnings(status),
        *_structure_warnings(status),
        *_diffusion_warnings(status),
    ]
    for hemi, correlation in _correlations(status).items():
        evidence = f"its sulcal depth correlates with the template's at {correlation:.2f}"
        if hemi in _failed_hemispheres(status, "sphere_register"):
            warnings.append(f"the {SIDES[hemi]} hemisphere's registration failed: {evidence}.")
        elif correlation < _DOUBTFUL_CORRELATION:
            warnings.append(f"the {SIDES[hemi]} hemisphere may be badly registered: {evidence}.")
    return warnings


class Fault(NamedTuple):
    """Something that is known to be wrong with a scan; ``text`` follows the scan's label.

    It spoils only a model that uses one of ``parts``, which are structures, series' steps or an
    atlas. Without any, it spoils every model.
    """

    code: str
    text: str
    parts: tuple[str, ...] = ()

    def spoils(self, used: Collection[str]) -> bool:
        """Whether it matters to a model that uses these parts."""
        return not self.parts or any(part in used for part in self.parts)


class Evidence(NamedTuple):
    """A finished scan's own faults, and its hemispheres' correlations with the template."""

    faults: list[Fault]
    correlations: list[float]


def evidence_of(status: Status) -> Evidence:
    """The small part of a finished scan's status that ``faults_of`` judges."""
    return Evidence(list(_own_faults(status)), list(_correlations(status).values()))


def faults_of(evidence: Mapping[Scan, Evidence]) -> dict[Scan, list[Fault]]:
    """The scans that are known to be wrong. Being unusual is no fault.

    A supplied sphere is judged only if the cohort as a whole resembles the template.
    """
    everyone = [value for own in evidence.values() for value in own.correlations]
    can_judge = bool(everyone) and statistics.median(everyone) >= _DOUBTFUL_CORRELATION
    found = {}
    for scan, (faults, correlations) in evidence.items():
        is_judged = can_judge and all(fault.code != "registration" for fault in faults)
        if is_judged and (least := min(correlations, default=1)) < _UNRELATED_CORRELATION:
            text = (
                f"has sulci unrelated to the template's (r = {least:.2f}); its hemispheres may be "
                "swapped, or its sphere not registered"
            )
            found[scan] = [Fault("unrelated-sulci", text), *faults]
        elif faults:
            found[scan] = faults
    return found


def _own_faults(status: Status) -> Iterator[Fault]:
    results = status["Results"]
    if failed := _failed_hemispheres(status, "sphere_register"):
        yield Fault("registration", f"has a failed registration ({_sides(failed)})")
    if failed := _failed_hemispheres(status, PARCELLATE):
        yield Fault("parcellation", f"has a failed parcellation ({_sides(failed)})", (MODEL_ATLAS,))
    if results.get(SEGMENT, {}).get("failed"):
        yield Fault("segmentation", "does not align with the segmentation model's template")
    pairs = _pairs(status)
    swapped = [pair for pair, is_swapped in pairs.items() if is_swapped]
    if swapped and len(swapped) == len(pairs):
        yield Fault("swapped-sides", "has swapped sides: its left structures lie on the right")
    else:
        for pair in swapped:
            text = "has swapped sides: {} lies to the right of {}".format(*pair)
            yield Fault("swapped-sides", text, pair)
    for name in _cut_off(status):
        yield Fault("cut-off", f"has a cut-off {name}, which touches the image border", (name,))
    for step in (maps["odf"]["Step"] for maps in status["Maps"].values() if "odf" in maps):
        result = results[step]
        if result.get("better_axes", _STORED_GRADIENT_VERDICT in (result["warnings"] or "")):
            yield Fault("gradient-table", "has a gradient table that does not fit it", (step,))


def _sides(hemis: list[str]) -> str:
    return " and ".join(SIDES[hemi] for hemi in hemis)


def _structures(status: Status) -> list[str]:
    return [name for name in status["Maps"] if f"{name}_mesh" in status["Results"]]


def _cut_off(status: Status) -> list[str]:
    return [n for n in _structures(status) if status["Results"][f"{n}_mesh"]["touches_border"]]


def _pairs(status: Status) -> dict[tuple[str, str], bool]:
    """Each left structure with its partner, and whether it lies to the right of that."""
    x = {name: status["Results"][f"{name}_fit"]["centre_x_mm"] for name in _structures(status)}
    pairs = ((name, f"right{name[4:]}") for name in x if name.startswith("left"))
    return {(left, right): x[left] > x[right] for left, right in pairs if right in x}


def _correlations(status: Status) -> dict[str, float]:
    checks = {hemi: status["Results"].get(f"{hemi}_registration_check") for hemi in SIDES}
    return {hemi: check["correlation"] for hemi, check in checks.items() if check}


def _segmentation_warnings(status: Status) -> Iterator[str]:
    if (found := status["Results"].get(SEGMENT)) and found["flagged"]:
        yield f"to the segmentation model it is {found['flags']}."


def _structure_warnings(status: Status) -> Iterator[str]:
    if cut := _cut_off(status):
        yield f"{some_of(cut)} touches the image border, and may be cut off."
    for name in _structures(status):
        if (absent := status["Results"][f"{name}_mesh"]["absent_labels"]) != "none":
            yield f"{name} lacks its label {absent}."
    if swapped := [left for (left, _), is_swapped in _pairs(status).items() if is_swapped]:
        yield (
            f"{some_of(swapped)} lies to the right of its partner. The lookup table's sides may be "
            "swapped, or the image mirrored."
        )


def _diffusion_warnings(status: Status) -> Iterator[str]:
    fits = [maps["odf"] for maps in status["Maps"].values() if "odf" in maps]
    if any(fit["Processing"]["Preprocessing"] == "nothing" for fit in fits):
        yield "the diffusion scan is raw: motion, eddy currents and distortion are not corrected."
    for result in (status["Results"][fit["Step"]] for fit in fits):
        if result["warnings"]:
            yield result["warnings"]
        if not result["converged"]:
            yield "some of its ODFs, though non-negative, are not proven to be the best fit."
