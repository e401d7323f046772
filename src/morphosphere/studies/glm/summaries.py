"""A model's summary in words."""

from collections.abc import Mapping
from typing import Any

from morphosphere.studies.glm.results import ALPHA

_CORRECTED_BY = {
    "max": "the largest statistic",
    "tfce": "TFCE",
    "cluster-extent": "cluster extent",
    "cluster-mass": "cluster mass",
    "rft": "random field theory",
}


def threshold_text(summary: Mapping[str, Any]) -> str:
    """What counted as significant."""
    if (correction := summary["Correction"]) == "fdr":
        return f"a false discovery rate of {ALPHA}"
    if correction != "max":
        return f"p(FWE) <= {ALPHA}, by {_CORRECTED_BY[correction]}"
    if summary["Statistic"] == "F":
        return f"p(FWE) <= {ALPHA}, where F exceeds {summary['CriticalF']:.2f}"
    above = summary["CriticalT"]
    below = summary.get("CriticalNegativeT", -above)
    return f"p(FWE) <= {ALPHA}, where t is below {below:.2f} or above {above:.2f}"


def finding_lines(summary: Mapping[str, Any]) -> list[str]:
    """For the terminal: doubts about the fit, the finding, and what it rests on."""
    return [
        *(f"Check the model: {text}" for text in summary["PoorFit"]),
        summary["Finding"],
        f"Significant means {threshold_text(summary)}. That covers {summary['Family']}.",
    ]
