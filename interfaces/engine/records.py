"""The record that a node leaves beside its outputs, and the manifests of files in any record."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, cast

from morphosphere.core.errors import InputError
from morphosphere.io.files import file_digest, read_json
from morphosphere.io.packs import is_present

RECORD_NAME = "provenance.json"
RECORD_VERSION = 1
# Each file's SHA-256, by its path from some folder.
Manifest = dict[str, str]
Damage = Literal["missing", "altered", "unreadable"]

# Only an input has a Path. A table, a model and an image in two files list others.
FileEntry = TypedDict(
    "FileEntry",
    {
        "Name": str,
        "SHA-256": str,
        "Path": NotRequired[str],
        "Lists": NotRequired[Manifest],
        "ListsSHA-256": NotRequired[str],
    },
)
RecordedInputs = dict[str, FileEntry | list[FileEntry]]


class NodeCall(TypedDict):
    """What is known of a node's run before it begins."""

    FormatVersion: int
    Id: str
    Node: str
    Command: str
    Parameters: dict[str, Any]
    Software: dict[Literal["Version", "CodeDigest"], str]
    Dependencies: dict[str, str]
    Python: str
    OperatingSystem: str
    Processor: NotRequired[str]
    Inputs: RecordedInputs


class NodeRecord(NodeCall):
    """The content of ``provenance.json``. ``Results`` are the outputs that are no files."""

    Outputs: dict[str, FileEntry]
    Results: dict[str, Any]
    StartedAtTime: str
    EndedAtTime: str
    CPUSeconds: float
    PeakMemoryMB: float
    Threads: int


def read_record(path: Path) -> NodeRecord:
    """Refuses one from a later release."""
    return cast(NodeRecord, read_json(path, newest_version=RECORD_VERSION))


def record_in(path: Path) -> NodeRecord | None:
    """None if the file is missing, damaged or somebody else's."""
    with suppress(InputError, LookupError, TypeError, AttributeError):
        output_files(record := read_record(path))
        is_whole = isinstance(record["Node"], str) and record.keys() >= {"Inputs", "Parameters"}
        return record if is_whole else None
    return None


def manifest_of(file: FileEntry, name: str = "") -> Manifest:
    """A file, under its own name or another, and those that it lists."""
    return {name or file["Name"]: file["SHA-256"], **file.get("Lists", {})}


def with_listed(path: Path, file: FileEntry) -> dict[Path, str]:
    """The same by full paths, were the file at ``path``."""
    return {path.parent / name: digest for name, digest in manifest_of(file, path.name).items()}


def output_files(record: NodeRecord) -> Manifest:
    """Every file that a node wrote."""
    return {n: sha for file in record["Outputs"].values() for n, sha in manifest_of(file).items()}


def input_files(inputs: RecordedInputs) -> list[FileEntry]:
    """In the order of the node's signature, with lists opened up."""
    return [one for own in inputs.values() for one in (own if isinstance(own, list) else [own])]


def damaged_files(folder: Path, manifest: Mapping[str, str]) -> dict[str, Damage]:
    """Those that are not in the folder as they were written."""
    found: dict[str, Damage] = {}
    for name, digest in manifest.items():
        try:
            if not is_present(folder / name):
                found[name] = "missing"
            elif file_digest(folder / name) != digest:
                found[name] = "altered"
        except OSError:
            found[name] = "unreadable"
    return found


def outputs_intact(out_dir: Path) -> bool:
    """Whether a folder still holds exactly what its record says that the node wrote."""
    record = record_in(out_dir / RECORD_NAME)
    return record is not None and not damaged_files(out_dir, output_files(record))
