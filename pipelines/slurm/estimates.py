"""The time and memory to ask for, from the size of the inputs.

The figures follow measurements on one core. A request leaves room for a slower machine and
file system, and for compiling the kernels.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.pipelines.analyses.analysis import Use, analysis_named
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.group.plan import chosen_measures
from morphosphere.pipelines.options.common import Options

_START_MINUTES, _TIME_MARGIN = 10, 5
_PARENT_MEGABYTES, _MEMORY_MARGIN = 300, 1.5


class Request(NamedTuple):
    """The limits that a job asks Slurm for."""

    minutes: int
    megabytes: int


def request_for(uses: Iterable[Use]) -> Request:
    """For work done in turn. Rounded up, so that many jobs ask the same and share an array."""
    seconds, megabytes = zip(*uses, strict=True)
    minutes = _START_MINUTES + _TIME_MARGIN * sum(seconds) / 60
    needed = _PARENT_MEGABYTES + _MEMORY_MARGIN * max(megabytes)
    return Request(_rounded_up(minutes, 15), _rounded_up(needed, 1000))


def subject_use(scans: Sequence[Candidate], options: Options) -> Use:
    """--nprocs analyses run side by side, and each takes its sessions in turn."""
    seconds, peaks = 0.0, dict[str, float]()
    for scan in scans:
        use = _scan_use(scan, options)
        seconds += use.seconds
        peaks[scan.analysis] = max(use.megabytes, peaks.get(scan.analysis, 0))
    return Use(seconds, sum(sorted(peaks.values())[-(options.nprocs or 1) :]))


def group_use(scans: Mapping[str, Sequence[Candidate]], options: Options) -> Use:
    """Each model in turn. A model holds one value for each scan and element."""
    seconds, megabytes = 0.0, 0.0
    for analysis, own in scans.items():
        values, aligning, floor = analysis_named(analysis).model_size(own[0], options)
        per_permutation = values * (3e-8 + 3e-10 * len(own))
        one_model = 30 + len(own) * (0.2 + aligning) + options.permutations * per_permutation
        seconds += one_model * max(1, len(chosen_measures(options, analysis)))
        megabytes = max(megabytes, floor + 9e-6 * values * len(own) + 0.5 * len(own))
    return Use(seconds, megabytes)


def _scan_use(scan: Candidate, options: Options) -> Use:
    try:
        return analysis_named(scan.analysis).scan_use(scan, options)
    except InputError:  # Its job will say so, and must not hold up the others.
        return Use(0, 0)


def _rounded_up(amount: float, least: int) -> int:
    """To 1, 2, 3, 4, 6, 8, 12, 16 and so on, times the least."""
    power = 2 ** max(0, math.ceil(math.log2(amount / least)))
    lower = power * 3 // 4 if power > 2 else power
    return int(least * (lower if lower * least >= amount else power))
