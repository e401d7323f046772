"""Check a study's files against its provenance. Every file is read, whatever its size and time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.threads import threaded_map
from morphosphere.io.files import file_digest
from morphosphere.pipelines.bep028 import recorded_sources
from morphosphere.pipelines.claims import read_claims
from morphosphere.pipelines.derivatives import Unit, model_units, scan_units
from morphosphere.pipelines.locations import Locations, add_location_arguments, locations_of
from morphosphere.pipelines.parser import Parser
from morphosphere.pipelines.recipes import OWN_DATASET, OWN_FILES

_OUR_FILES = ("sub-*/**/sub-*", "group/model-*/**/model-*", "prov/*/prov-*")
_TABLES = ("_maps.tsv", "_qc.tsv")
_ENDED = ("failed", "withdrawn")
_NEEDED = ("Status", "Error", "Files", "Analysis", "LeftOut", "Offered", "Excluded")


class Fault(NamedTuple):
    """``kind`` is missing, altered, unreadable, stale, unfinished or unrecorded."""

    kind: str
    what: str


def command(parser: Parser, words: list[str]) -> int:
    add_location_arguments(parser)
    audit = Audit(locations_of(parser.parse_args(words)))
    faults = list(dict.fromkeys(audit.faults()))
    for kind, what in faults:
        print(f"{kind}: {what}")
    if failed := [label for label, status in audit.statuses.items() if status.get("Error")]:
        print(f"No current results for {some_of(failed)}. `morphosphere status` says why.")
    counts = ", ".join(f"{n} {kind}" for kind, n in Counter(f.kind for f in faults).items())
    print(
        f"Checked {len(audit.owners)} derivative files and {len(audit.sources)} sources of "
        f"{len(audit.statuses)} scans and models: {counts or 'all are as recorded'}."
    )
    return int(bool(faults))


class Audit:
    """``owners`` gives the unit that published each file. ``sources`` are the URIs checked."""

    def __init__(self, locations: Locations) -> None:
        self.locations, self._out_dir = locations, locations.datasets[""]
        self.scans, self.models = scan_units(self._out_dir), model_units(self._out_dir)
        if not self.scans + self.models:
            raise InputError(f"{self._out_dir} holds no provenance in prov/.")
        self.statuses = {unit.label: _status(unit) for unit in self.scans + self.models}
        self.owners = {
            name: label
            for label, status in self.statuses.items()
            for name in status.get("Files", ())
        }
        self.sources: set[str] = set()
        self._stale: set[str] = set()
        self._source_damage = cache(_damage)

    def faults(self) -> Iterator[Fault]:
        for units in (self.scans, self.models):
            for found in threaded_map(lambda unit: list(self._unit_faults(unit)), units):
                yield from found
        yield from self._awaited()
        yield from self._unrecorded()

    def source_faults(self, sources: Mapping[str, str]) -> Iterator[Fault]:
        """Of those that the app did not write."""
        for uri, digest in sources.items():
            if uri.startswith(OWN_FILES):
                continue
            self.sources.add(uri)
            path = self.locations.path(uri)
            if kind := self._source_damage(path, digest):
                lost = kind == "missing" and self.locations.lost_folder(uri)
                yield Fault(kind, lost or f"source {path}")

    def scans_behind(self, sources: Mapping[str, str]) -> tuple[set[str], set[str]]:
        """The scans whose files a model used, and those of them that were processed again since."""
        used, replaced = set(), set()
        for uri, digest in sources.items():
            if uri.startswith(f"{OWN_DATASET}sub-"):
                name = uri.removeprefix(OWN_DATASET)
                used.add(owner := self.owners.get(name, Path(name).parts[0]))
                status = self.statuses.get(owner, {})
                if status.get("Status") != "complete" or status["Files"].get(name) != digest:
                    replaced.add(owner)
        return used, replaced

    def _unit_faults(self, unit: Unit) -> Iterator[Fault]:
        status = self.statuses[unit.label]
        if (state := status.get("Status")) is None:
            yield Fault("altered", f"{unit.status_file} cannot be read.")
        elif state == "complete":
            yield from self._complete_faults(unit, status)
        elif state not in _ENDED:
            yield _unfinished(unit.label)
        elif any((self._out_dir / name).exists() for name in status.get("Files", ())):
            yield Fault("stale", f"{unit.label} is {state}; its files are from an earlier run.")

    def _complete_faults(self, unit: Unit, status: Mapping[str, Any]) -> Iterator[Fault]:
        files = {self._out_dir / name: digest for name, digest in status["Files"].items()}
        damaged = _damaged(files)
        yield from damaged.values()
        if unit.prov_file("ent") in damaged:
            return
        try:
            sources = recorded_sources(unit)
        except InputError as error:
            yield Fault("altered", str(error))
            return
        listings = {
            self.locations.path(uri): digest
            for uri, digest in sources.items()
            if uri.startswith(f"{OWN_DATASET}group/model-")
        }
        yield from _damaged(listings).values()
        changed = list(self.source_faults(sources))
        yield from changed
        used, replaced = self.scans_behind(sources)
        if any(fault.kind == "altered" for fault in changed):
            why = "its sources have changed"
        elif outdated := sorted(replaced | (used & self._stale)):
            why = f"it rests on outdated results of {some_of(outdated)}"
        elif recovered := self._recovered(status):
            why = f"it lacks {some_of(recovered)}, processed since"
        else:
            return
        self._stale.add(unit.label)
        yield Fault("stale", f"{unit.label}: {why}.")

    def _recovered(self, model: Mapping[str, Any]) -> list[str]:
        """Scans that a model lacked, since they had failed or not begun, and that are complete."""
        left_out: dict[str, str] = model.get("LeftOut", {})
        offered = set(model.get("Offered", ()))
        sessions = {label.partition("_")[2] for label in offered}

        def was_lacking(unit: Unit) -> bool:
            if (label := unit.scan.label) in model.get("Excluded", ()):
                return False
            if label not in offered and label.partition("_")[2] in sessions:
                return left_out.get(unit.owner) == "has no map"
            return "participant level" in left_out.get(label, "")

        return [
            unit.label
            for unit in (self.scans if left_out else [])
            if unit.analysis == model["Analysis"]
            and self.statuses[unit.label].get("Status") == "complete"
            and was_lacking(unit)
        ]

    def _awaited(self) -> Iterator[Fault]:
        """A scan whose job was cancelled before it began has a claim, and nothing else."""
        claimed = {*read_claims(self._out_dir, "run"), *read_claims(self._out_dir, "job")}
        for label in sorted(claimed):
            has_failed = self.statuses.get(label, {}).get("Status") in _ENDED
            if Unit(self._out_dir, label).is_scan and not has_failed:
                yield _unfinished(label)

    def _unrecorded(self) -> Iterator[Fault]:
        """Files that are named like ours, and so would pass for results."""
        for pattern in _OUR_FILES:
            for path in sorted(self._out_dir.glob(pattern)):
                name = path.relative_to(self._out_dir).as_posix()
                if name not in self.owners and path.is_file() and not name.endswith(_TABLES):
                    yield Fault("unrecorded", str(path))


def _status(unit: Unit) -> dict[str, Any]:
    """The parts that we need, since a study's statuses are large. Empty if it is damaged."""
    status = unit.status()
    files = status.get("Files", None if status.get("Status") == "complete" else {})
    is_sound = "Status" in status and isinstance(files, dict)
    return {key: status[key] for key in _NEEDED if is_sound and key in status}


def _unfinished(label: str) -> Fault:
    return Fault("unfinished", f"{label} is still to be done, or was interrupted.")


def _damage(path: Path, digest: str) -> str | None:
    try:
        if not path.is_file():
            return "missing"
        return None if file_digest(path) == digest else "altered"
    except OSError:
        return "unreadable"


def _damaged(files: Mapping[Path, str]) -> dict[Path, Fault]:
    kinds = {path: _damage(path, digest) for path, digest in files.items()}
    return {path: Fault(kind, str(path)) for path, kind in kinds.items() if kind}
