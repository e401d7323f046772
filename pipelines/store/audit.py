"""Check a study's files against its provenance."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, cast

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.threads import threaded_map
from morphosphere.interfaces.engine.records import Damage, damaged_files
from morphosphere.pipelines.store.derivatives import Unit, model_units, published_models, scan_units
from morphosphere.pipelines.store.locations import (
    Locations,
    located,
)
from morphosphere.pipelines.store.model_staleness import (
    changed_exclusions,
    is_refitted,
    mended_scans,
    new_tables,
    recovered_scans,
)
from morphosphere.pipelines.store.provenance.bep028 import recorded_sources, section_file
from morphosphere.pipelines.store.provenance.recipes import OWN_DATASET, OWN_FILES, recipe_file
from morphosphere.pipelines.store.source_files import source_state
from morphosphere.pipelines.store.status import SeenSource, Status, has_ended_badly, is_complete

_NEEDED = ("Status", "Error", "Files", "Members", "ReportFiles")


class Finding(NamedTuple):
    """One line of ``verify``."""

    kind: Damage | Literal["stale", "unfinished", "unrecorded"]
    what: str


class Staleness(NamedTuple):
    """Why a scan or model is stale: ``code`` for programs, and ``text`` for people."""

    code: Literal["sources", "results", "recovered", "tables", "exclusions"]
    text: str


def stale_models(out_dir: Path, subjects: Collection[str] = ()) -> dict[str, Staleness]:
    """What ``verify`` would say of each model, reading only the sources that were touched.

    With ``subjects``, nobody else's files are looked at.
    """
    if not (models := [unit.label for unit in published_models(out_dir)]):
        return {}
    try:
        audit = Audit(located(out_dir), thorough=False, subjects=subjects)
        audit.unit_faults()
    except InputError:  # The inputs cannot be located, which is for verify to say.
        return {}
    return {label: audit.stale[label] for label in models if label in audit.stale}


class Audit:
    """``sources`` are the URIs checked, and ``file_count`` counts the published files.

    ``owners`` gives the unit that published each model's file, each recipe, and each file that a
    model has read. A large study has millions of others, which are not kept in memory.

    Unless it is ``thorough``, it looks only for what is stale. With ``subjects``, it looks
    at no other scans.
    """

    def __init__(
        self, locations: Locations, *, thorough: bool = True, subjects: Collection[str] = ()
    ) -> None:
        self._thorough, self._only = thorough, {f"sub-{subject}" for subject in subjects}
        self.locations, self._out_dir = locations, locations.datasets[""]
        self.scans = [u for s in sorted(subjects) or ["*"] for u in scan_units(self._out_dir, s)]
        self.models = (published_models if subjects else model_units)(self._out_dir)
        if not self.scans + self.models:
            raise InputError(f"{self._out_dir} holds no provenance in prov/.")
        self.statuses = {unit.label: _needed(unit.status()) for unit in self.models}
        self.file_count = sum(len(status.get("Files", ())) for status in self.statuses.values())
        read = None if subjects else self._read_by_models()
        self.statuses = {unit.label: self._scan(unit, read) for unit in self.scans} | self.statuses
        self.owners = {
            name: label
            for label, status in self.statuses.items()
            for name in status.get("Files", ())
        }
        self.sources: set[str] = set()
        self.dropped: set[Path] = set()
        self.stale: dict[str, Staleness] = {}
        self.models.sort(key=self.is_joint)
        self._complete = [u for u in self.scans if is_complete(self.statuses[u.label])]

    def _read_by_models(self) -> set[str]:
        names: set[str] = set()
        for unit in self.models:
            with suppress(InputError):  # It is a finding, once that model is looked at.
                names.update(uri.removeprefix(OWN_DATASET) for uri in recorded_sources(unit))
        return names

    def _scan(self, unit: Unit, read: set[str] | None) -> Status:
        status = _needed(unit.status())
        self.file_count += len(files := status.get("Files", {}))
        if files and read is not None:
            recipe = f"prov/{unit.owner}/{recipe_file(unit).name}"
            status["Files"] = {n: sha for n, sha in files.items() if n in read or n == recipe}
        return status

    def unit_faults(self) -> list[Finding]:
        """Fills ``stale``. Each unit is judged after those that it rests on."""
        joint = [unit for unit in self.models if self.is_joint(unit)]
        stages = (self.scans, [unit for unit in self.models if unit not in joint], joint)
        return [
            fault
            for units in stages
            for found in threaded_map(lambda unit: list(self._unit_faults(unit)), units)
            for fault in found
        ]

    def is_joint(self, model: Unit) -> bool:
        """Whether it is made from other models."""
        return "Members" in self.statuses[model.label]

    def source_faults(
        self, unit: Unit, sources: Mapping[str, str], *, need_content: bool = False
    ) -> Iterator[Finding]:
        """Of those that the app did not write. A dropped one is known by its git-annex key."""
        return self._source_faults(unit.status().get("SourceFiles", {}), sources, need_content)

    def _source_faults(
        self, seen: Mapping[str, SeenSource], sources: Mapping[str, str], need_content: bool = False
    ) -> Iterator[Finding]:
        for uri, digest in sources.items():
            if uri.startswith(OWN_FILES):
                continue
            self.sources.add(uri)
            path, known = self.locations.path(uri), seen.get(uri, {}) | {"SHA-256": digest}
            try:
                state = source_state(path, known, thorough=self._thorough or uri not in seen)
            except OSError:
                yield Finding("unreadable", f"source {path}")
                continue
            if state == "dropped" and not need_content:
                self.dropped.add(path)
            elif state in ("dropped", "unproven"):
                yield Finding("missing", f"source {path} was dropped. Run `datalad get` on it.")
            elif state != "same":
                lost = state == "missing" and self.locations.lost_folder(uri)
                yield Finding(state, lost or f"source {path}")

    def units_behind(self, unit: Unit, sources: Mapping[str, str]) -> tuple[set[str], set[str]]:
        """The scans and models whose files a model used, and those that were made again since."""
        used, replaced = set(), set()
        for uri, digest in sources.items():
            if uri.startswith(OWN_FILES) and not uri.startswith(_folder_uri(unit)):
                name = uri.removeprefix(OWN_DATASET)
                if self._only and name.startswith("sub-") and name.split("/")[0] not in self._only:
                    continue
                used.add(owner := self.owners.get(name, name.removeprefix("group/").split("/")[0]))
                status = self.statuses.get(owner, {})
                if not is_complete(status) or self._written(owner, name) != digest:
                    replaced.add(owner)
        return used, replaced

    def _written(self, owner: str, name: str) -> str | None:
        return self.statuses[owner]["Files"].get(name) or self._listings(owner).get(name)

    def _listings(self, label: str) -> dict[str, str]:
        """The checksums of the tables that the app wrote for a model to read."""
        unit = Unit(self._out_dir, label)
        seen = {} if unit.is_scan else unit.status().get("SourceFiles", {})
        own = (uri for uri in seen if uri.startswith(_folder_uri(unit)))
        return {uri.removeprefix(OWN_DATASET): seen[uri]["SHA-256"] for uri in own}

    def _unit_faults(self, unit: Unit) -> Iterator[Finding]:
        status = unit.status()
        if (state := status.get("Status")) is None:
            yield Finding("altered", f"{unit.status_file} cannot be read.")
        elif is_complete(status):
            yield from self._complete_faults(unit, status)
        elif not has_ended_badly(status):
            yield unfinished(unit.label)
        elif any((self._out_dir / name).exists() for name in status.get("Files", ())):
            yield Finding("stale", f"{unit.label} is {state}; its files are from an earlier run.")

    def _complete_faults(self, unit: Unit, status: Status) -> Iterator[Finding]:
        if self._thorough:
            kinds = damaged_files(self._out_dir, status["Files"] | self._listings(unit.label))
            damaged = {self._out_dir / name: kind for name, kind in kinds.items()}
            yield from (Finding(kind, str(path)) for path, kind in damaged.items())
            if section_file(unit, "io", status["Files"]) in damaged:
                return
        try:
            if self._thorough or not unit.is_scan:
                sources = recorded_sources(unit)
            else:
                sources = {uri: s["SHA-256"] for uri, s in status["SourceFiles"].items()}
        except InputError as error:
            yield Finding("altered", str(error))
            return
        faults = list(self._source_faults(status.get("SourceFiles", {}), sources))
        yield from faults
        if any(fault.kind == "altered" for fault in faults):
            self.stale[unit.label] = Staleness("sources", "its sources have changed")
        elif not unit.is_scan and (found := self._model_staleness(unit, sources)):
            self.stale[unit.label] = found
        if unit.label in self.stale:
            yield Finding("stale", f"{unit.label}: {self.stale[unit.label].text}.")

    def _model_staleness(self, unit: Unit, sources: Mapping[str, str]) -> Staleness | None:
        used, replaced = self.units_behind(unit, sources)
        if outdated := sorted(replaced | {label for label in used if label in self.stale}):
            return Staleness("results", f"it rests on outdated results of {some_of(outdated)}")
        status = unit.status()
        if recovered := recovered_scans(status, self._complete) + mended_scans(
            status, self._complete
        ):
            return Staleness("recovered", f"it lacks {some_of(recovered)}, processed since")
        if self._only:
            return None
        read = {self.locations.path(uri) for uri in sources if not uri.startswith(OWN_FILES)}
        if tables := new_tables(status, self.locations, read):
            names = some_of(path.name for path in tables)
            return Staleness("tables", f"it was fitted without {names}, which it would now read")
        path, others = changed_exclusions(status, self.locations), map(Unit.status, self.models)
        if path and not is_refitted(status, others, self.locations):
            return Staleness("exclusions", f"{path.name} now excludes other scans")
        return None

    def unrecorded(self) -> Iterator[Finding]:
        """Files that are named like ours, and so would pass for results."""
        scans: dict[str, list[Unit]] = {}
        for unit in self.scans:
            scans.setdefault(unit.owner, []).append(unit)
        for subject in sorted({*self._named("", "sub-"), *self._named("prov", "sub-")}):
            known = {name for u in scans.get(subject, ()) for name in u.status().get("Files", ())}
            yield from self._unknown(subject, "sub-", known)
            yield from self._unknown(f"prov/{subject}", "prov-", known)
        for label in sorted({*self._named("group", "model-"), *self._named("prov", "model-")}):
            status = self.statuses.get(label)
            known = {*status.get("Files", ()), *status.get("ReportFiles", ())} if status else set()
            # A model that never finished has written its listing, and has recorded nothing.
            if status is None or "Files" in status:
                yield from self._unknown(
                    f"group/{label}", "model-", known | {*self._listings(label)}
                )
            yield from self._unknown(f"prov/{label}", "prov-", known)

    def _named(self, folder: str, prefix: str) -> Iterator[str]:
        return (path.name for path in (self._out_dir / folder).glob(f"{prefix}*"))

    def _unknown(self, folder: str, prefix: str, known: set[str]) -> Iterator[Finding]:
        top = f"{self._out_dir}/"
        for parent, folders, files in os.walk(top + folder):
            folders.sort()
            for name in sorted(f"{parent}/{file}" for file in files if file.startswith(prefix)):
                if name.removeprefix(top) not in known and Path(name).is_file():
                    yield Finding("unrecorded", name)


def _needed(status: Status) -> Status:
    """The parts that we need, since a study's statuses are large."""
    return cast(Status, {key: value for key, value in status.items() if key in _NEEDED})


def _folder_uri(model: Unit) -> str:
    return f"{OWN_DATASET}group/{model.label}/"


def unfinished(label: str) -> Finding:
    """Of a scan or model that has no outcome yet."""
    return Finding("unfinished", f"{label} is still to be done, or was interrupted.")
