"""The time and memory to ask for, from the size of the inputs.

The figures follow measurements on one core. A request leaves room for a slower machine and
file system, and for compiling the kernels.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.io.images import read_header
from morphosphere.io.surfaces import vertex_count
from morphosphere.pipelines.analyses.cortex.options import DEFAULT_DEGREE
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.group.plan import chosen_measures
from morphosphere.pipelines.options.common import Options

_GRID_VERTICES = {"10k": 10_242, "41k": 40_962, "164k": 163_842}
_TYPICAL_VERTICES = 160_000
_START_MINUTES, _TIME_MARGIN = 10, 5
_PARENT_MEGABYTES, _MEMORY_MARGIN = 300, 1.5


class Use(NamedTuple):
    """What some work is expected to take."""

    seconds: float
    megabytes: float


class Request(NamedTuple):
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
        if analysis == "cortex":
            values, aligning = 2 * _GRID_VERTICES[options.density], 0.0
        elif analysis == "subcortex":
            values, aligning = 3 * 2562 * max(1, len(own[0].structures)), 0.2
        else:
            brain = math.prod(read_header(own[0].series[0].dwi, channels=True).grid) // 3
            values, aligning = brain * (options.components or 6), 2e-5 * brain
        per_permutation = values * (3e-8 + 3e-10 * len(own))
        one_model = 30 + len(own) * (0.2 + aligning) + options.permutations * per_permutation
        seconds += one_model * max(1, len(chosen_measures(options, analysis)))
        floor = 2000 if analysis == "odf" else 500
        megabytes = max(megabytes, floor + 9e-6 * values * len(own) + 0.5 * len(own))
    return Use(seconds, megabytes)


def _scan_use(scan: Candidate, options: Options) -> Use:
    estimate = {"cortex": _cortex, "subcortex": _subcortex, "odf": _odf}[scan.analysis]
    try:
        return estimate(scan, options)
    except InputError:  # Its job will say so, and must not hold up the others.
        return Use(0, 0)


def _cortex(scan: Candidate, options: Options) -> Use:
    degree = 128 if options.degree == "auto" else int(options.degree or DEFAULT_DEGREE)
    # The harmonics are evaluated on the finest grid from this degree on.
    grid = _GRID_VERTICES["164k" if degree >= 128 else options.density]
    seconds, megabytes = 0.0, 0.0
    for side in scan.hemispheres:
        vertices = vertex_count(side.white) or _TYPICAL_VERTICES
        mapping = 0 if side.registered_sphere else 3e-5 * vertices
        seconds += 4e-5 * vertices * max(1, degree / DEFAULT_DEGREE) + 5e-5 * grid + mapping
        megabytes = max(megabytes, 250 + 1.5e-3 * (vertices + grid))
    if options.parcellation_model:
        return Use(seconds + 60, megabytes + 1200)
    return Use(seconds, megabytes)


def _subcortex(scan: Candidate, options: Options) -> Use:
    voxels, structures = max(map(_values, scan.label_maps or [scan.origin])), len(scan.structures)
    seconds = 2 + structures * (0.3 * max(1, options.shape_degree / 24) ** 2 + 4e-9 * voxels)
    if scan.model:
        return Use(seconds + 60, 1000 + 4e-6 * voxels * (structures + 10))
    return Use(seconds, 300 + 1.2e-5 * voxels)


def _odf(scan: Candidate, options: Options) -> Use:
    headers = [read_header(series.dwi, channels=True) for series in scan.series]
    voxels, degree = [math.prod(header.grid) for header in headers], options.odf_degree or 8
    coefficients = (degree + 1) * (degree + 2) // 2
    seconds = 5 * len(voxels) + 5e-5 * sum(voxels) * max(1, coefficients / 45) ** 3
    floats = max(n * (h.channels + 3 * coefficients) for n, h in zip(voxels, headers, strict=True))
    return Use(seconds, 300 + 6e-6 * floats)


def _values(image: Path) -> int:
    header = read_header(image, channels=True)
    return math.prod(header.grid) * header.channels


def _rounded_up(amount: float, least: int) -> int:
    """To 1, 2, 3, 4, 6, 8, 12, 16 and so on, times the least."""
    power = 2 ** max(0, math.ceil(math.log2(amount / least)))
    lower = power * 3 // 4 if power > 2 else power
    return int(least * (lower if lower * least >= amount else power))
