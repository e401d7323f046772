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
_MOST_VALUES_MEGABYTES, _SCAN_MEGABYTES, _SCAN_AND_THREAD_MEGABYTES = 600, 0.08, 0.004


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


def group_use(scans: Mapping[str, Sequence[Candidate]], options: Options, cpus: int = 1) -> Use:
    """Each model in turn. Its values are streamed once they would take much memory."""
    seconds, megabytes = 0.0, 0.0
    for analysis, own in scans.items():
        size, count = analysis_named(analysis).model_size(own[0], options), len(own)
        resampling = options.permutations * size.values * (3e-8 + 3e-10 * count)
        shared = count * (size.aligning_seconds + 1e-7 * size.values) + resampling
        one_model = 30 + 0.05 * count + shared / cpus
        seconds += one_model * max(1, len(chosen_measures(options, analysis)))
        in_memory = min(9e-6 * size.values * count, _MOST_VALUES_MEGABYTES)
        each = _SCAN_MEGABYTES + size.aligning_megabytes + _SCAN_AND_THREAD_MEGABYTES * cpus
        megabytes = max(
            megabytes, size.least_megabytes + in_memory + each * count + 100 * (cpus - 1)
        )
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
