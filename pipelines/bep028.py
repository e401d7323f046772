"""Provenance in the form of the BIDS draft BEP028: activities, entities, software, environments."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.interfaces.execution import input_files, with_listed
from morphosphere.interfaces.fingerprint import digest_of
from morphosphere.interfaces.signature import signature_of
from morphosphere.io.files import has_digest, read_json, write_json
from morphosphere.pipelines.derivatives import Unit
from morphosphere.workflows.graph import Graph, Output, Step

SECTIONS = {"act": "Activities", "ent": "Entities", "soft": "Software", "env": "Environments"}
_BASE = {"@context": "https://purl.org/nidash/bidsprov/context.json", "BIDSProvVersion": "0.0.1"}
_MEASURED = (
    "Parameters",
    "Results",
    "StartedAtTime",
    "EndedAtTime",
    "CPUSeconds",
    "PeakMemoryMB",
    "Threads",
)


@dataclass(frozen=True)
class SourceNames:
    """BIDS URIs for files, from the datasets that hold them. "" names the output dataset."""

    datasets: dict[str, Path]

    def uri(self, path: Path) -> str:
        path = _without_steps_up(path)
        for name, root in self._roots:
            if path.is_relative_to(root):
                return f"bids:{name}:{path.relative_to(root).as_posix()}"
        return path.as_uri()

    @cached_property
    def _roots(self) -> list[tuple[str, Path]]:
        """The deepest first, since the inputs may lie in the outputs as well as around them."""
        roots = [
            (name, root)
            for name, folder in self.datasets.items()
            for root in (_without_steps_up(folder), folder.resolve())
        ]
        return sorted(roots, key=lambda named: -len(named[1].parts))


def _without_steps_up(path: Path) -> Path:
    """A step up from a linked folder leaves its target. Links further on keep their names."""
    if ".." not in (parts := path.parts):
        return path
    after = len(parts) - parts[::-1].index("..")
    return Path(*parts[:after]).resolve().joinpath(*parts[after:])


def describe_run(record: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
    """The activity, software and environment of one node's record; ``Used`` lacks its files."""
    software = {"Label": "morphosphere", "Version": record["Software"]["Version"]}
    environment = {
        "Label": f"Python {record['Python']}",
        "OperatingSystem": record["OperatingSystem"],
        "Processor": record.get("Processor", "not recorded"),
        "Dependencies": record["Dependencies"],
    }
    software = {"Id": f"bids::prov#morphosphere-{digest_of(software)[:8]}", **software}
    environment = {"Id": f"bids::prov#environment-{digest_of(environment)[:8]}", **environment}
    activity = {
        "Id": f"bids::prov#{record['Node']}-{record['Id']}",
        "Label": record["Node"],
        "Command": record["Command"],
        "AssociatedWith": [software["Id"]],
        "Used": [environment["Id"]],
        "CodeDigest": record["Software"]["CodeDigest"],
        **{key: record[key] for key in _MEASURED},
    }
    return activity, software, environment


def entity(identifier: str, name: str, digest: str, **more: Any) -> dict[str, Any]:
    return {"Id": identifier, "Label": name, "Digest": {"SHA-256": digest}, **more}


def read_intact(unit: Unit, path: Path, newest_version: int | None = None) -> dict[str, Any]:
    """One of a unit's provenance files, which must be as it was published."""
    published = unit.status().get("Files", {})
    if not has_digest(path, published.get(path.relative_to(unit.out_dir).as_posix(), "")):
        raise InputError(f"{path} is missing or was altered.")
    return read_json(path, newest_version)


def read_section(unit: Unit, suffix: str) -> list[dict[str, Any]]:
    return list(read_intact(unit, unit.prov_file(suffix))[SECTIONS[suffix]])


def recorded_sources(unit: Unit) -> dict[str, str]:
    """The checksum of each file that a unit read and did not make, by its URI."""
    entities = read_section(unit, "ent")
    return {e["Id"]: e["Digest"]["SHA-256"] for e in entities if "GeneratedBy" not in e}


class Provenance:
    """The records of one graph's run, linked from each product back to the source files."""

    def __init__(
        self,
        unit: Unit,
        graph: Graph,
        records: Mapping[str, dict[str, Any]],
        places: Mapping[Output, Path],
        sources: SourceNames,
    ) -> None:
        self._unit, self._records, self._places, self._sources = unit, records, places, sources
        self._sections: dict[str, dict[str, Any]] = {suffix: {} for suffix in SECTIONS}
        self._activities: dict[str, str] = {}
        self._origins: dict[str, set[str]] = {}
        for step in graph.steps.values():
            self._add(step)

    def write(self) -> list[Path]:
        contents = {s: {key: list(self._sections[s].values())} for s, key in SECTIONS.items()}
        files = contents | {"base": _BASE}
        return [write_json(self._unit.prov_file(suffix), value) for suffix, value in files.items()]

    def sidecar_fields(self, output: Output) -> dict[str, Any]:
        origins = sorted(self._origins[output.step])
        return {"Sources": origins, "GeneratedBy": [self._activities[output.step]]}

    def _add(self, step: Step) -> None:
        record = self._records[step.name]
        # Sidecars name the activity, and should be the same bytes whenever the work is the same.
        work = digest_of([self._unit.label, step.name, record["Parameters"], record["Outputs"]])[
            :32
        ]
        activity, software, environment = describe_run(record | {"Id": work})
        self._activities[step.name] = activity["Id"]
        self._origins[step.name] = set()
        activity["Used"] += dict.fromkeys(self._inputs(step))
        activity |= {"Step": step.name, "Command": self._command(step)}
        for suffix, described in {"act": activity, "soft": software, "env": environment}.items():
            self._sections[suffix][described["Id"]] = described
        for name, file in record["Outputs"].items():
            output = Output(step.name, name)
            more: dict[str, Any] = {"GeneratedBy": [activity["Id"]]}
            if place := self._places.get(output):
                more["AtLocation"] = place.as_posix()
            label = place.name if place else file["Name"]
            self._add_entity(entity(self._id(output), label, file["SHA-256"], **more))
            for listed, digest in file.get("Lists", {}).items():
                made = entity(
                    self._id(output, listed), listed, digest, GeneratedBy=[activity["Id"]]
                )
                self._add_entity(made)

    def _inputs(self, step: Step) -> Iterator[str]:
        """Add the step's source files, and yield the Id of everything that it read."""
        stored = input_files(self._records[step.name]["Inputs"])
        for (_, item), file in zip(step.files(), stored, strict=True):
            if isinstance(item, Output):
                self._origins[step.name] |= self._origins[item.step]
                yield from (self._id(item, name) for name in ("", *file.get("Lists", ())))
                continue
            for path, digest in with_listed(item, file).items():
                uri = self._sources.uri(path)
                self._add_entity(entity(uri, path.name, digest))
                self._origins[step.name].add(uri)
                yield uri

    def _add_entity(self, described: dict[str, Any]) -> None:
        self._sections["ent"][described["Id"]] = described

    def _id(self, output: Output, listed: str = "") -> str:
        """Of an output, or of a file that it lists."""
        if place := self._places.get(output):
            return f"bids::{place.with_name(listed or place.name).as_posix()}"
        return f"bids::prov#{self._unit.label}.{output.step}.{listed or output.name}"

    def _command(self, step: Step) -> str:
        """With Ids for paths, since the work folder does not last."""
        files: dict[str, Any] = {}
        for field, item in step.files():
            name = self._id(item) if isinstance(item, Output) else self._sources.uri(item)
            files[field.name] = [*files.get(field.name, []), name] if field.many else name
        return signature_of(step.node).command_line(self._records[step.name]["Parameters"] | files)
