"""Whether a scan or a model is up to date: ``why_outdated`` alone decides.

It reads every source and output. So a verdict of yes is kept with each file's stamp, and stands
while the request and all stamps are the same.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from morphosphere import __version__
from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.records import damaged_files
from morphosphere.interfaces.engine.revisions import revision_of
from morphosphere.io.digests import digest_of
from morphosphere.io.files import read_json
from morphosphere.io.stamps import file_stamp
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.provenance.bep028 import recorded_sources
from morphosphere.pipelines.store.provenance.recipes import read_recipe, same_words, same_work
from morphosphere.pipelines.store.publishing import Job
from morphosphere.pipelines.store.status import Status, is_complete

# "words": only sidecars or facts differ, so nothing needs to be computed.
Outdated = Literal["unfinished", "settings", "sources", "damaged", "code", "revised", "words"]
_VERSION = 1


def why_outdated(job: Job) -> Outdated | None:
    """How what is published differs from what the job would publish; None if it does not."""
    unit, status = job.unit, job.unit.status()
    if not is_complete(status):
        return "unfinished"
    try:
        then, now, sources = read_recipe(unit), job.recipe(), recorded_sources(unit)
    except InputError:
        return "damaged"
    if not same_work(then, now, job.graph):
        return "settings"
    if sources != {job.sources.uri(path): sha for path, sha in job.graph.checksums().items()}:
        return "sources"
    if damaged_files(unit.out_dir, status["Files"]):
        return "damaged"
    # Only a release vouches for its revisions. Code that was edited within one does not.
    if status.get("Release") == __version__ and status.get("Code") not in (None, job.code()):
        return "code"
    if any(_revision_in(status, node) != number for node, number in job.revisions().items()):
        return "revised"
    return None if same_words(then, now) else "words"


def keeps_its_numbers(job: Job) -> bool:
    """Whether the job would compute what is published. This may read the sources' content."""
    if (reason := why_outdated(job)) != "revised":
        return reason in (None, "words")
    status = job.unit.status()
    for step in job.graph.steps.values():
        then, (now, spares) = _revision_in(status, step.command), revision_of(step.command)
        if then != now and not (then < now and spares and spares(then, step.bound())):
            return False
    return True


def is_revised(status: Status) -> bool:
    """Whether one of its nodes gives other numbers today. It needs no job, and so no source."""
    return any(revision_of(node).number != n for node, n in status.get("Revisions", {}).items())


def unlike_releases(scans: Mapping[str, Status]) -> dict[str, list[str]]:
    """The scans' labels by release, if they cannot be pooled for that reason; otherwise nothing."""
    revised = []
    for node in sorted({node for status in scans.values() for node in status.get("Revisions", ())}):
        users = (own for own in scans.values() if node in own.get("Revisions", [node]))
        if len({_revision_in(status, node) for status in users}) > 1:
            revised.append(node)
    groups: dict[str, list[str]] = {}
    for label, status in scans.items():
        steps = "".join(f", {node} at revision {_revision_in(status, node)}" for node in revised)
        release = status["Release"] + steps if "Release" in status else "not recorded"
        groups.setdefault(release, []).append(label)
    return groups if len(groups) > 1 and (revised or "not recorded" in groups) else {}


def _revision_in(status: Status, node: str) -> int:
    return status.get("Revisions", {}).get(node, 1)


def stamped(value: object, files: Iterable[Path | str]) -> str | None:
    """A digest of a value and of the files' stamps; None if a file has no stamp."""
    stamps = [file_stamp(file) for file in files]
    return digest_of([value, stamps]) if all(stamps) else None


def is_untouched(unit: Unit, request: str | None) -> bool:
    """``request`` stands for all that the job is made from, but for its sources' content."""
    try:
        kept = read_json(_verdict_file(unit), _VERSION)
        now = request and _state(unit, request, kept["Sources"])
        return bool(now and now == kept["State"])
    except (InputError, LookupError, TypeError):
        return False


def is_current(job: Job, request: str | None = None) -> bool:
    """Whether nothing outdates it. With a request, a yes is kept for ``is_untouched``."""
    sources = [str(path) for path in job.graph.sources()]
    # Stamps come before checksums, so that a change during the check voids the verdict.
    state = request and _state(job.unit, request, sources)
    if why_outdated(job):
        return False
    if state:
        with suppress(OSError):
            verdict = {"FormatVersion": _VERSION, "Sources": sources, "State": state}
            _verdict_file(job.unit).write_text(json.dumps(verdict))
    return True


def _state(unit: Unit, request: str, sources: list[str]) -> str | None:
    outputs = (f"{unit.out_dir}/{name}" for name in unit.status().get("Files", ()))
    return stamped([__version__, request, sources], [unit.status_file, *sources, *outputs])


def _verdict_file(unit: Unit) -> Path:
    return unit.prov_dir / f".{unit.label}_checked.json"
