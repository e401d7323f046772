"""The responses of a scan or a cohort, and their files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.errors import InputError, some_of
from morphosphere.diffusion.fibres.checks import MOST_UNLIKENESS, estimate_faults
from morphosphere.diffusion.fibres.estimation import estimate_responses
from morphosphere.diffusion.fibres.responses import EstimatedResponses, Responses, mean_responses
from morphosphere.io.files import naming
from morphosphere.io.responses import write_response
from morphosphere.io.tables import read_table
from morphosphere.studies.diffusion.acquisitions import RESPONSE_NAMES, Acquisition, OdfPlan
from morphosphere.studies.diffusion.signal import Signal, read_signal

_COLUMNS = ("path", "bval", "bvec", "grad", "mask")


class CohortResponses(NamedTuple):
    """``own`` has the responses of the scans in the mean, and ``left_out`` why others are not."""

    mean: Responses
    own: dict[str, Responses]
    left_out: dict[str, str]

    def members(self) -> list[dict[str, Any]]:
        """A row for each scan."""
        far = {name: own.unlikeness(self.mean) for name, own in self.own.items()}
        return [
            {"scan": name, "unlikeness": far.get(name), "left_out": self.left_out.get(name)}
            for name in sorted([*self.own, *self.left_out])
        ]


def own_responses(signal: Signal, plan: OdfPlan) -> EstimatedResponses:
    """Of the planned shells and tissues."""
    attenuations = [signal.attenuation(shell.volumes) for shell in plan.shells]
    with naming(signal.scan.dwi):
        return estimate_responses(
            attenuations, signal.b0, plan.shells, signal.tensors, plan.tissues
        )


def cohort_responses(
    table: Path, model: str, shell: float | None, b0_threshold: float
) -> CohortResponses:
    """The mean over a table's scans, without those that fail, are poor or are unlike the rest.

    Poor responses stay if most are poor, as an infant cohort's are by an adult's standard.
    """
    planned = {}
    for name, (dwi, bval, bvec, grad, mask) in _listed(table).items():
        scan = Acquisition.read(dwi, bval, bvec, grad, b0_threshold)
        planned[name] = scan, mask, OdfPlan.settle(scan, model, shell)
    protocols = {plan.shell_listing: name for name, (_, _, plan) in planned.items()}
    if len(protocols) > 1:
        found = "; ".join(f"b = {shells} in {name}" for shells, name in protocols.items())
        raise InputError(f"a mean response needs one protocol, but {table} has {found}.")
    own, poor, left_out = {}, {}, {}
    for name, (scan, mask, plan) in planned.items():
        try:
            estimate = own_responses(read_signal(scan, mask, plan.volumes), plan)
        except InputError as error:
            left_out[name] = str(error)
            continue
        own[name] = estimate.responses
        if faults := estimate_faults(estimate):
            poor[name] = " ".join(faults)
    if not own:
        raise InputError(f"no scan gives a response. {left_out[min(left_out)]}")
    left_out |= poor if 2 * len(poor) <= len(own) else {}
    left_out |= _outliers({name: own[name] for name in own.keys() - left_out.keys()})
    own = {name: own[name] for name in sorted(own.keys() - left_out.keys())}
    return CohortResponses(mean_responses(list(own.values())), own, left_out)


def write_responses(out_dir: Path, responses: Responses | None) -> dict[str, Any]:
    """The files by the names of the nodes' outputs; None for a tissue that is not modelled."""
    files: dict[str, Path | None] = dict.fromkeys(RESPONSE_NAMES.values())
    if responses:
        rows = np.s_[0 if responses.isotropic else 1 :]
        for tissue, values in ({"wm": responses.fibre} | responses.isotropic).items():
            name, level = RESPONSE_NAMES[tissue], responses.level if tissue == "wm" else 0
            path = out_dir / f"{name}.txt"
            files[name] = write_response(path, values[rows], responses.b[rows], level)
    return files


def _listed(path: Path) -> dict[str, Sequence[Any]]:
    table = read_table(path, "path")
    columns = [table[name] if table.find(name) else [None] * len(table) for name in _COLUMNS]
    rows = [row for row in zip(*columns, strict=True) if row[0]]
    names = [str(row[0]) for row in rows]
    if not names or len(set(names)) < len(names):
        twice = some_of(sorted({name for name in names if names.count(name) > 1}))
        raise InputError(f"{path} lists {f'{twice} more than once' if names else 'no scan'}.")
    return {str(row[0]): [cell and path.parent / cell for cell in row] for row in rows}


def _outliers(own: Mapping[str, Responses]) -> dict[str, str]:
    """Among two, or if most are far from the median, nobody stands out."""
    median = mean_responses(list(own.values()), median=True)
    far = {name: d for name in own if (d := own[name].unlikeness(median)) > MOST_UNLIKENESS}
    if 2 * len(far) >= len(own):
        return {}
    return {name: f"Its response differs from the median by {d:.0%}." for name, d in far.items()}
