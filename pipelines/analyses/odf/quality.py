"""Judge a scan's ODFs and gradient tables from its status."""

from collections.abc import Iterator

from morphosphere.pipelines.analyses.quality import Column, Fault, Quality, Reading, one_by_one
from morphosphere.pipelines.store.status import Status

# Statuses from before the result ``better_axes`` hold that verdict only in these words.
_STORED_GRADIENT_VERDICT = "the gradient table is probably wrong"
# What release 0.2.0 recorded.
_OWN_RESPONSE = "each scan's own"
_ODF = {
    "mean_fa": Column("mean_fa", "Mean FA", 3),
    "median_misfit": Column("median_misfit", "Median ODF misfit", 3, "high"),
    "response_difference": Column("response_difference", "Own response's difference", 3, "high"),
    "voxels": Column("voxels", "Voxels fitted", 0),
    "shell": Column("shell", "Shell (s/mm²)", 0),
}
_ODF_SHARES = {
    "empty_voxels": Column("empty_percent", "Without signal (% of voxels)", 1, "high"),
    "constrained_voxels": Column("constrained_percent", "Constrained (% of voxels)", 1, "high"),
    "raised_tensors": Column("raised_percent", "Tensors raised (% of voxels)", 1, "high"),
    "samples_above_b0": Column("above_b0", "Samples above S0, per 100 voxels", 0, "high"),
}


def _readings(status: Status) -> Iterator[Reading]:
    for fit in (status["Results"][maps["odf"]["Step"]] for maps in status["Maps"].values()):
        yield from ((column, fit.get(key)) for key, column in _ODF.items())
        yield from ((column, 100 * fit[key] / fit["voxels"]) for key, column in _ODF_SHARES.items())


def _warnings(status: Status) -> Iterator[str]:
    fits = [maps["odf"] for maps in status["Maps"].values()]
    if any(fit["Processing"].get("Response") == _OWN_RESPONSE for fit in fits):
        yield "it has its own response, so its fibre ODFs differ from others'. Process it again."
    for result in (status["Results"][fit["Step"]] for fit in fits):
        if result["warnings"]:
            yield result["warnings"]
        if not result["converged"]:
            yield "some of its ODFs, though non-negative, are not proven to be the best fit."


def _faults(status: Status) -> Iterator[Fault]:
    for step in (maps["odf"]["Step"] for maps in status["Maps"].values()):
        result = status["Results"][step]
        if result.get("better_axes", _STORED_GRADIENT_VERDICT in (result["warnings"] or "")):
            yield Fault("gradient-table", "has a gradient table that does not fit it", (step,))


QUALITY = Quality(_readings, _warnings, one_by_one(_faults))
