"""Read the record that a node leaves beside its outputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.io.files import has_digest, read_json

RECORD_NAME = "provenance.json"
RECORD_VERSION = 1


def read_record(path: Path) -> dict[str, Any]:
    """A node's ``provenance.json``."""
    return read_json(path, newest_version=RECORD_VERSION)


def outputs_intact(out_dir: Path) -> bool:
    """Whether a folder still holds exactly what its record says that the node wrote."""
    try:
        files = output_files(read_record(out_dir / RECORD_NAME))
    except (InputError, LookupError, TypeError, AttributeError):
        return False
    return all(has_digest(out_dir / name, digest) for name, digest in files.items())


def with_listed(path: Path, file: Mapping[str, Any]) -> dict[Path, str]:
    """The checksums of a record's file, were it at ``path``, and of the files that it lists."""
    listed = {path.parent / name: digest for name, digest in file.get("Lists", {}).items()}
    return {path: file["SHA-256"], **listed}


def output_files(record: Mapping[str, Any]) -> dict[str, str]:
    """The checksum of every file that a node wrote, by name, with those that its tables list."""
    files: dict[str, str] = {}
    for file in record["Outputs"].values():
        files |= {file["Name"]: file["SHA-256"], **file.get("Lists", {})}
    return files


def input_files(inputs: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The files of a record's ``Inputs``, with lists opened up."""
    return [
        one for value in inputs.values() for one in (value if isinstance(value, list) else [value])
    ]
