"""Provenance in the form of the BIDS draft BEP028: activities, files, software, environments."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, cast

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.records import NodeRecord, with_listed
from morphosphere.interfaces.engine.signature import signature_of
from morphosphere.io.digests import digest_of
from morphosphere.io.files import has_digest, read_json
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.packing import packed_provenance
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.steps import Output, Step

DRAFT = "BEP028, bids-standard/bids-specification pull request 2099, commit 5087de7b"
SECTIONS = {"act": "Activities", "io": "Files", "soft": "Software", "env": "Environments"}
# A sidecar's fields that name its sources and its run, which are no part of a result.
LINKS = ("Sources", "GeneratedBy")
# Earlier releases stored the files under this suffix, as "Entities" with a "Digest".
_EARLIER_FILES = "ent"
_SHA256 = "spdx:checksumAlgorithm_sha256"
_MEASURED = (
    "Parameters",
    "Results",
    "StartedAtTime",
    "EndedAtTime",
    "CPUSeconds",
    "PeakMemoryMB",
    "Threads",
)


class Described(TypedDict, total=False):
    """An activity, a file, a software or an environment. ``Step`` and those after it are ours."""

    Id: str
    Label: str
    Command: str
    Used: list[str]
    AssociatedWith: list[str]
    StartedAtTime: str
    EndedAtTime: str
    Checksum: list[dict[Literal["ChecksumAlgorithm", "ChecksumValue"], str]]
    GeneratedBy: list[str]
    AtLocation: str
    Version: str
    OperatingSystem: str
    Dependencies: dict[str, str]
    Step: str
    Parameters: dict[str, Any]
    CodeDigest: str
    Processor: str
    ProvenanceDraft: str


@dataclass(frozen=True)
class SourceNames:
    """BIDS URIs for files, from the datasets that hold them. "" names the output dataset."""

    datasets: dict[str, Path]

    def uri(self, path: Path) -> str:
        """By the deepest dataset that holds the file; a file: URI if none does."""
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


def describe_run(record: NodeRecord) -> tuple[Described, Described, Described]:
    """The activity, software and environment of one node's record; ``Used`` lacks its files."""
    software: Described = {"Label": "morphosphere", "Version": record["Software"]["Version"]}
    environment: Described = {
        "Label": f"Python {record['Python']}",
        "OperatingSystem": record["OperatingSystem"],
        "Processor": record.get("Processor", "not recorded"),
        "Dependencies": record["Dependencies"],
    }
    software = {"Id": f"bids::prov#morphosphere-{digest_of(software)[:8]}", **software}
    environment = {"Id": f"bids::prov#environment-{digest_of(environment)[:8]}", **environment}
    activity: Described = {
        "Id": f"bids::prov#{record['Node']}-{record['Id']}",
        "Label": record["Node"],
        "Command": record["Command"],
        "AssociatedWith": [software["Id"]],
        "Used": [environment["Id"]],
        "CodeDigest": record["Software"]["CodeDigest"],
        **cast(Described, {key: value for key, value in record.items() if key in _MEASURED}),
    }
    return activity, software, environment


def entity(identifier: str, name: str, digest: str, **more: Unpack[Described]) -> Described:
    """The description of one file."""
    return {
        "Id": identifier,
        "Label": name,
        "Checksum": [{"ChecksumAlgorithm": _SHA256, "ChecksumValue": digest}],
        **more,
    }


def read_intact(unit: Unit, path: Path, newest_version: int | None = None) -> dict[str, Any]:
    """One of a unit's provenance files, which must be as it was published."""
    _require_intact(unit, path, unit.status().get("Files", {}))
    return read_json(path, newest_version)


def section_file(unit: Unit, suffix: str, published: Container[str]) -> Path:
    """Where a unit keeps one of ``SECTIONS``, given the ``Files`` of its status."""
    earlier = unit.prov_file(_EARLIER_FILES)
    is_earlier = suffix == "io" and earlier.relative_to(unit.out_dir).as_posix() in published
    return earlier if is_earlier else unit.prov_file(suffix)


def read_section(unit: Unit, suffix: str) -> list[Described]:
    """One of ``SECTIONS``, as it was published, in today's form whichever release wrote it."""
    published = unit.status().get("Files", {})
    _require_intact(unit, path := section_file(unit, suffix, published), published)
    return read_records(path)


def read_records(path: Path) -> list[Described]:
    """What one provenance file describes, in today's form."""
    suffix, stored = path.stem.rpartition("_")[2], read_json(path, is_ours=True)
    if suffix != _EARLIER_FILES:
        return list(stored[SECTIONS[suffix]])
    return [
        entity(file.pop("Id"), file.pop("Label"), file.pop("Digest")["SHA-256"], **file)
        for file in stored["Entities"]
    ]


def study_records(out_dir: Path) -> Iterator[tuple[str, Described]]:
    """Everything that a study's provenance describes, each with the suffix of its section."""
    paths = sorted({*out_dir.glob("prov/*/prov-*.json"), *packed_provenance(out_dir)})
    for written, suffix in ({s: s for s in SECTIONS} | {_EARLIER_FILES: "io"}).items():
        for path in (path for path in paths if path.name.endswith(f"_{written}.json")):
            yield from ((suffix, described) for described in read_records(path))


def recorded_sources(unit: Unit) -> dict[str, str]:
    """The checksum of each file that a unit read and did not make, by its URI."""
    files = read_section(unit, "io")
    return {f["Id"]: f["Checksum"][0]["ChecksumValue"] for f in files if "GeneratedBy" not in f}


def _require_intact(unit: Unit, path: Path, published: Mapping[str, str]) -> None:
    if not has_digest(path, published.get(path.relative_to(unit.out_dir).as_posix(), "")):
        raise InputError(f"{path} is missing or was altered.")


class Provenance:
    """The records of one graph's run, linked from each product back to the source files."""

    def __init__(
        self,
        unit: Unit,
        graph: Graph,
        records: Mapping[str, NodeRecord],
        places: Mapping[Output, Path],
        sources: SourceNames,
    ) -> None:
        self._unit, self._records, self._places, self._sources = unit, records, places, sources
        self._sections: dict[str, dict[str, Described]] = {suffix: {} for suffix in SECTIONS}
        self._activities: dict[str, str] = {}
        self._origins: dict[str, set[str]] = {}
        for step in graph.steps.values():
            self._add(step)

    def documents(self) -> dict[Path, object]:
        """The content of a file for each of ``SECTIONS``."""
        files = {s: {key: list(self._sections[s].values())} for s, key in SECTIONS.items()}
        return {self._unit.prov_file(suffix): value for suffix, value in files.items()}

    def sidecar_fields(self, output: Output) -> dict[str, Any]:
        """The ``LINKS`` of an output: the sources behind it, and the activity that made it."""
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
        software["ProvenanceDraft"] = DRAFT
        for suffix, described in {"act": activity, "soft": software, "env": environment}.items():
            self._sections[suffix][described["Id"]] = described
        for name, file in record["Outputs"].items():
            output = Output(step.name, name)
            more: Described = {"GeneratedBy": [activity["Id"]]}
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
        for _, item, file in step.read_in(self._records[step.name]):
            if isinstance(item, Output):
                self._origins[step.name] |= self._origins[item.step]
                yield from (self._id(item, name) for name in ("", *file.get("Lists", ())))
                continue
            for path, digest in with_listed(item, file).items():
                uri = self._sources.uri(path)
                self._add_entity(entity(uri, path.name, digest))
                self._origins[step.name].add(uri)
                yield uri

    def _add_entity(self, described: Described) -> None:
        self._sections["io"][described["Id"]] = described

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
