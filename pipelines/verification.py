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
from morphosphere.pipelines.derivatives import Unit, scan_units
from morphosphere.pipelines.locations import Locations, add_location_arguments, locations_of
from morphosphere.pipelines.parser import Parser
from morphosphere.pipelines.recipes import OWN_DATASET

_OUR_FILES = ("sub-*/**/sub-*", "group/model-*/**/model-*", "prov/*/prov-*")
_TABLES = ("_maps.tsv", "_qc.tsv")


class Fault(NamedTuple):
    """``kind`` is missing, altered, stale, unfinished or unrecorded."""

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


def study_units(out_dir: Path) -> tuple[list[Unit], list[Unit]]:
    """The scans and the models."""
    files = sorted(out_dir.glob("prov/model-*/*_status.json"))
    scans, models = scan_units(out_dir), [Unit(out_dir, path.parent.name) for path in files]
    if not scans + models:
        raise InputError(f"{out_dir} holds no provenance in prov/.")
    return scans, models


class Audit:
    """``owners`` gives the unit that published each file. ``sources`` are the URIs checked."""

    def __init__(self, locations: Locations) -> None:
        self.locations, self._out_dir = locations, locations.datasets[""]
        self.scans, self.models = study_units(self._out_dir)
        kept = ("Status", "Error", "Files", "LeftOut", "Analysis")
        self.statuses: dict[str, dict[str, Any]] = {
            unit.label: {key: value for key, value in unit.status().items() if key in kept}
            for unit in self.scans + self.models
        }
        self.owners = {
            name: label
            for label, status in self.statuses.items()
            for name in status.get("Files", ())
        }
        self.sources: set[str] = set()
        self._stale: set[str] = set()
        self._source_digest = cache(_digest)

    def faults(self) -> Iterator[Fault]:
        for units in (self.scans, self.models):
            for found in threaded_map(lambda unit: list(self._unit_faults(unit)), units):
                yield from found
        yield from self._unrecorded()

    def source_faults(self, sources: Mapping[str, str]) -> Iterator[Fault]:
        """Of those that lie outside the output folder."""
        for uri, digest in sources.items():
            if uri.startswith(OWN_DATASET):
                continue
            self.sources.add(uri)
            path = self.locations.path(uri)
            if (now := self._source_digest(path)) is None:
                yield Fault("missing", self.locations.lost_dataset(uri) or f"source {path}")
            elif now != digest:
                yield Fault("altered", f"source {path}")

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
        elif state not in ("failed", "withdrawn"):
            yield Fault("unfinished", f"{unit.label} is still to be done, or was interrupted.")
        elif any((self._out_dir / name).exists() for name in status.get("Files", ())):
            yield Fault("stale", f"{unit.label} is {state}; its files are from an earlier run.")

    def _complete_faults(self, unit: Unit, status: Mapping[str, Any]) -> Iterator[Fault]:
        files = {self._out_dir / name: digest for name, digest in status["Files"].items()}
        damaged = _damaged(files)
        yield from damaged.values()
        if unit.prov_file("ent") in damaged:
            return
        sources = recorded_sources(unit)
        listings = {
            self.locations.path(uri): digest
            for uri, digest in sources.items()
            if uri.startswith(f"{OWN_DATASET}group/")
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
        """Scans that a model left out for their failure, and that are now complete."""
        failed = {
            who for who, why in model.get("LeftOut", {}).items() if "participant level" in why
        }
        return [
            unit.label
            for unit in (self.scans if failed else [])
            if unit.scan.label in failed
            and unit.analysis == model["Analysis"]
            and self.statuses[unit.label].get("Status") == "complete"
        ]

    def _unrecorded(self) -> Iterator[Fault]:
        """Files that are named like ours, and so would pass for results."""
        for pattern in _OUR_FILES:
            for path in sorted(self._out_dir.glob(pattern)):
                name = path.relative_to(self._out_dir).as_posix()
                if name not in self.owners and path.is_file() and not name.endswith(_TABLES):
                    yield Fault("unrecorded", str(path))


def _digest(path: Path) -> str | None:
    return file_digest(path) if path.is_file() else None


def _damaged(files: Mapping[Path, str]) -> dict[Path, Fault]:
    found = {path: _digest(path) for path in files}
    return {
        path: Fault("altered" if now else "missing", str(path))
        for path, now in found.items()
        if now != files[path]
    }
