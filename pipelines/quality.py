"""Judge a scan's registration from its status."""

from collections.abc import Mapping
from typing import Any

from morphosphere.pipelines.discovery.candidates import SIDES

# Registered hemispheres correlate at 0.8 or more; merely rotated ones at about 0.5.
_DOUBTFUL_CORRELATION = 0.6


def failed_registrations(status: Mapping[str, Any]) -> list[str]:
    """The hemispheres whose registration by this package flagged itself as failed."""
    results = status.get("Results", {})
    return [hemi for hemi in SIDES if results.get(f"{hemi}_sphere_register", {}).get("failed")]


def registration_warnings(status: Mapping[str, Any]) -> list[str]:
    if status.get("Status") != "complete":
        return []
    warnings = []
    for hemi in status["Maps"]:
        correlation = status["Results"][f"{hemi}_registration_check"]["correlation"]
        evidence = f"its sulcal depth correlates with the template's at {correlation:.2f}"
        if hemi in failed_registrations(status):
            warnings.append(
                f"the {SIDES[hemi]} hemisphere's registration failed ({evidence}), so the group "
                "level leaves this scan out."
            )
        elif correlation < _DOUBTFUL_CORRELATION:
            warnings.append(f"the {SIDES[hemi]} hemisphere may be badly registered: {evidence}.")
    return warnings
