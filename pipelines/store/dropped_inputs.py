"""Let a finished scan's results stand after git-annex has dropped its inputs."""

from pathlib import Path
from typing import Any, Literal

from morphosphere.interfaces.engine.records import damaged_files
from morphosphere.io.annex import annex_key, dropped_key
from morphosphere.io.digests import digest_of
from morphosphere.io.files import file_digest
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.options.catalogue import option_names
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.freshness import is_revised
from morphosphere.pipelines.store.levels import level_for
from morphosphere.pipelines.store.source_files import source_files, source_state, sources_below
from morphosphere.pipelines.store.status import is_complete

Standing = Literal["stands", "unproven", "other request", "minimal", "damaged"]
WHY_NEEDED = {
    "unproven": "the record of its inputs cannot be compared with their git-annex keys",
    "other request": "its results come from other settings or files, or from steps since revised",
    "minimal": "its results are minimal, where --level full is asked for",
    "damaged": "some of its results are missing or were altered",
}


def request_digest(candidate: Candidate, options: Options) -> str:
    """All that decides a scan's results and can be known without its sources' content."""
    names = option_names(f"participant level, {candidate.analysis}")
    names += candidate.deciding_options
    settings = {name: _setting(getattr(options, name)) for name in names}
    files = [
        path.relative_to(candidate.root).as_posix()
        for path in candidate.files()
        if path.is_relative_to(candidate.root)
    ]
    return digest_of([settings, sorted(files)])


def standing(candidate: Candidate, options: Options) -> Standing | None:
    """None unless the scan is complete, and nothing but a drop has happened to its sources."""
    unit = Unit(options.out_dir, candidate.label)
    if not is_complete(status := unit.status()):
        return None
    # A folder of inputs outside the dataset may have moved.
    moved = {seen["Path"]: candidate.root / name for name, seen in sources_below(status).items()}
    files = [(moved.get(s["Path"], path), s) for path, s in source_files(status, options.bids_dir)]
    if not any(dropped_key(path) for path, _ in files):
        return None
    states = {source_state(path, seen) for path, seen in files}
    if states & {"altered", "missing"}:
        return None
    if "unproven" in states:
        return "unproven"
    if status.get("Request") != request_digest(candidate, options) or is_revised(status):
        return "other request"
    if status.get("Level", "full") != level_for(unit, options):
        return "minimal"
    return "damaged" if damaged_files(unit.out_dir, status["Files"]) else "stands"


def _setting(value: Any) -> Any:
    """A file counts by its content, wherever it lies."""
    if isinstance(value, list):
        return [_setting(item) for item in value]
    if not isinstance(value, Path):
        return value
    if value.is_dir():
        return [_setting(path) for path in sorted(value.glob("model.*"))]
    if key := annex_key(value):
        return key.text
    return file_digest(value) if value.is_file() else None
