"""Whether a scan is up to date, without reading files that nothing has touched since last time.

The full check builds the scan's job and takes the checksum of every source and output. Its
verdict is kept with each file's stamp, and stands while the request and all stamps are the same.
"""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.io.digests import digest_of
from morphosphere.io.files import read_json
from morphosphere.io.stamps import TICK_SECONDS, file_stamp
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.publishing import Job
from morphosphere.pipelines.store.status import Status, is_complete

_VERSION = 1


def stamped(value: object, files: Iterable[Path | str]) -> str | None:
    """A digest of a value and of the files' stamps; None if a file has no stamp."""
    stamps = [file_stamp(file) for file in files]
    return digest_of([value, stamps]) if all(stamps) else None


def is_untouched(unit: Unit, request: str | None) -> bool:
    """``request`` stands for all that the job is made from, but for its sources' content."""
    try:
        kept = read_json(_verdict_file(unit), _VERSION)
        now = request and _state(unit, unit.status(), request, kept["Sources"])
        return bool(now and now == kept["State"])
    except (InputError, LookupError, TypeError):
        return False


def is_current(job: Job, request: str | None) -> bool:
    """The full check. With a request, a verdict of yes is kept."""
    unit, status = job.unit, job.unit.status()
    if not is_complete(status):
        return False
    sources = [str(path) for path in job.graph.sources()]
    # Stamps come before checksums, so that a change during the check voids the verdict.
    state = request and _state(unit, status, request, sources)
    if not unit.is_current(job.fingerprint()):
        return False
    if state:
        with suppress(OSError):
            verdict = {"FormatVersion": _VERSION, "Sources": sources, "State": state}
            _verdict_file(unit).write_text(json.dumps(verdict))
    return True


def is_as_published(job: Job, request: str | None) -> bool:
    """The full check of a job that has only just run."""
    time.sleep(TICK_SECONDS)
    return is_current(job, request)


def _state(unit: Unit, status: Status, request: str, sources: list[str]) -> str | None:
    outputs = (f"{unit.out_dir}/{name}" for name in status["Files"])
    return stamped([request, sources], [unit.status_file, *sources, *outputs])


def _verdict_file(unit: Unit) -> Path:
    return unit.prov_dir / f".{unit.label}_checked.json"
