"""Read each scan of a study once: into memory or, if there is much, into a scratch file."""

import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.stats.stack import Stack, StoredStack
from morphosphere.stats.units import require_alike_sizes, size_beside
from morphosphere.studies.design.enrolment import EnrolledScan
from morphosphere.studies.design.study import Study
from morphosphere.studies.glm.spaces.space import Space

MOST_VALUES_IN_MEMORY = 2**26
# The values and their residuals, in 32 bits each.
_SCRATCH_BYTES = 8


@contextmanager
def stacked_values(study: Study, space: Space, scratch: Path) -> Iterator[Stack]:
    """A row for each of the study's. Maps keep the 32 bits that they were stored in.

    A file in the folder ``scratch`` has no name, so not even a killed run leaves it behind.
    """
    first = space.read(study.scans[0])
    shape = (len(study.rows), *first.reshape(len(first), -1).shape)
    sizes: dict[EnrolledScan, float] = {}

    def read(scan: EnrolledScan) -> Floats:
        if (values := space.read(scan)).size != first.size:
            raise InputError(
                f"{scan.data[0]} holds {values.size // len(values)} values at each place, but "
                f"{study.scans[0].data[0]} holds {shape[2]}."
            )
        sizes[scan] = size_beside(values, first)
        return values.reshape(shape[1:])

    def rows() -> Iterator[Floats]:
        for count, row in enumerate(study.values(read), 1):
            if count == shape[0]:
                require_alike_sizes([scan.visit for scan in sizes], np.array([*sizes.values()]))
            yield row

    if space.geometry is None or math.prod(shape) <= MOST_VALUES_IN_MEMORY:
        row = np.dtype((float if space.geometry is None else np.float32, shape[1:]))
        yield Stack(np.fromiter(rows(), row, shape[0]))
        return
    if (needed := _SCRATCH_BYTES * math.prod(shape)) > (free := shutil.disk_usage(scratch).free):
        raise InputError(
            f"this model needs up to {needed / 1e9:,.1f} GB of scratch space in {scratch.parent}, "
            f"which has {free / 1e9:,.1f} GB free. Make room, or choose a folder on another disk."
        )
    with tempfile.TemporaryFile(dir=scratch) as file:
        yield StoredStack(rows(), shape, file)
