"""Judge a scan's surfaces, registration and parcellation from its status."""

import statistics
from collections.abc import Iterable, Iterator

from morphosphere.core.sides import SIDES
from morphosphere.pipelines.analyses.cortex.parcellation import parcellation_warnings
from morphosphere.pipelines.analyses.global_files import STEP
from morphosphere.pipelines.analyses.quality import Column, Fault, Quality, Reading
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.people import Visit
from morphosphere.workflows.asymmetry import SYMMETRIC_REGISTER
from morphosphere.workflows.cortex import MODEL_ATLAS, PARCELLATE

# Registered hemispheres correlate at 0.8 or more; merely rotated ones at about 0.5.
_DOUBTFUL_CORRELATION = 0.6
_UNRELATED_CORRELATION = 0.3
# Each hemisphere's step, its result, and the factor to the column's units.
_COLUMNS = {
    ("thickness", "mean", 1): Column("thickness_mm", "mean thickness (mm)", 2),
    ("white", "area_mm2", 0.01): Column("area_cm2", "white area (cm²)", 0),
    ("mask", "cortex_fraction", 100): Column("cortex_percent", "cortex (% of vertices)", 1),
    ("registration_check", "correlation", 1): Column(
        "sulcal_correlation", "sulcal correlation", 3, "low"
    ),
    ("spharm_white", "rmse_mm", 1): Column("spharm_rms_mm", "SPHARM misfit (mm)", 2, "high"),
    (PARCELLATE, "mean_confidence", 1): Column("confidence", "parcellation confidence", 2, "low"),
}
_HOLES = Column("surface_holes", "Surface holes", 0, "high")


def _readings(status: Status) -> Iterator[Reading]:
    if (holes := status["Results"].get(STEP, {}).get("surface_holes")) is not None:
        yield _HOLES, holes
    for (step, result, factor), (name, title, decimals, bad) in _COLUMNS.items():
        for hemi, side in SIDES.items():
            results = status["Results"]
            recovered = results.get(f"{hemi}_unsmooth") if step == "white" else None
            if (value := (recovered or results.get(f"{hemi}_{step}", {})).get(result)) is not None:
                yield (
                    Column(f"{side}_{name}", f"{side.title()} {title}", decimals, bad),
                    factor * value,
                )


def _warnings(status: Status) -> Iterator[str]:
    yield from parcellation_warnings(status)
    for hemi, correlation in _correlations(status).items():
        evidence = f"its sulcal depth correlates with the template's at {correlation:.2f}"
        if hemi in _failed_hemispheres(status, "sphere_register"):
            yield f"the {SIDES[hemi]} hemisphere's registration failed: {evidence}."
        elif correlation < _DOUBTFUL_CORRELATION:
            yield f"the {SIDES[hemi]} hemisphere may be badly registered: {evidence}."


def _faults(statuses: Iterable[tuple[Visit, Status]]) -> dict[Visit, list[Fault]]:
    """A supplied sphere is judged only if the cohort as a whole resembles the template."""
    evidence = {scan: (list(_own_faults(s)), _correlations(s).values()) for scan, s in statuses}
    everyone = [value for _, correlations in evidence.values() for value in correlations]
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
    if failed := _failed_hemispheres(status, "sphere_register"):
        yield Fault("registration", f"has a failed registration ({_sides(failed)})")
    if failed := _failed_hemispheres(status, SYMMETRIC_REGISTER):
        text = f"has a failed registration to the symmetric template ({_sides(failed)})"
        yield Fault("symmetric-registration", text, (SYMMETRIC_REGISTER,))
    if failed := _failed_hemispheres(status, PARCELLATE):
        yield Fault("parcellation", f"has a failed parcellation ({_sides(failed)})", (MODEL_ATLAS,))


def _failed_hemispheres(status: Status, step: str) -> list[str]:
    """Those in which this step flagged itself as failed."""
    return [hemi for hemi in SIDES if status["Results"].get(f"{hemi}_{step}", {}).get("failed")]


def _sides(hemis: list[str]) -> str:
    return " and ".join(SIDES[hemi] for hemi in hemis)


def _correlations(status: Status) -> dict[str, float]:
    checks = {hemi: status["Results"].get(f"{hemi}_registration_check") for hemi in SIDES}
    return {hemi: check["correlation"] for hemi, check in checks.items() if check}


QUALITY = Quality(_readings, _warnings, _faults)
