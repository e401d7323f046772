"""Export provenance as W3C PROV."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from prov.model import ProvDocument

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.records import (
    input_files,
    output_files,
    read_record,
    with_listed,
)
from morphosphere.io.files import read_json, write_text
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.store.provenance.bep028 import (
    Described,
    describe_run,
    entity,
    study_records,
)

_LINKS = {"Id", "Used", "AssociatedWith", "GeneratedBy", "StartedAtTime", "EndedAtTime"}
_NAMESPACES = {"bids": "bids:", "file": "file:", "ms": "urn:morphosphere:"}
_STANDARD = {"Label": "prov:label", "AtLocation": "prov:location"}


def command(parser: Parser, words: list[str]) -> int:
    """``export-prov``, which prints the file that it wrote."""
    parser.add_argument("source", type=Path, help="The app's OUT_DIR, or a node's --out-dir.")
    parser.add_argument("destination", type=Path, help="The JSON file to write.")
    parsed = parser.parse_args(words)
    print(export_prov(parsed.source, parsed.destination))
    return 0


def export_prov(source: Path, destination: Path) -> Path:
    """Write PROV-JSON for an output dataset, a node's output folder or one ``provenance.json``."""
    if destination.exists() and not _is_export_of(source, destination):
        raise InputError(
            f"{destination} exists, and is no earlier export of {source}. Choose another name."
        )
    try:
        found = list(study_records(source) if (source / "prov").is_dir() else _recorded(source))
        document = _document(found, source)
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"the provenance in {source} is damaged, at {error}.") from error
    if not found:
        raise InputError(f"{source} holds no provenance: neither prov/ nor provenance.json.")
    return write_text(destination, document.serialize(format="json", indent=1) or "")


def _is_export_of(source: Path, path: Path) -> bool:
    """Earlier releases did not name the source."""
    try:
        prefixes = read_json(path).get("prefix")
    except InputError:
        return False
    if not isinstance(prefixes, dict) or prefixes.get("ms") != _NAMESPACES["ms"]:
        return False
    return bool(prefixes.get("source", _uri(source)) == _uri(source))


def _uri(source: Path) -> str:
    return f"{source.resolve().as_uri()}#"


def _recorded(source: Path) -> Iterator[tuple[str, Described]]:
    for path in [source] if source.is_file() else sorted(source.glob("provenance*.json")):
        record = read_record(path)
        activity, software, environment = describe_run(record)
        for file in input_files(record["Inputs"]):
            for used, digest in with_listed(Path(file["Path"]), file).items():
                activity["Used"].append(used.as_uri())
                yield "io", entity(used.as_uri(), used.name, digest)
        for name, digest in output_files(record).items():
            uri = (path.absolute().parent / name).as_uri()
            yield "io", entity(uri, name, digest, GeneratedBy=[activity["Id"]])
        yield from (("act", activity), ("soft", software), ("env", environment))


def _document(found: list[tuple[str, Described]], source: Path) -> ProvDocument:
    document = ProvDocument()
    for prefix, uri in (_NAMESPACES | {"source": _uri(source)}).items():
        document.add_namespace(prefix, uri)
    merged: dict[tuple[str, str], Described] = {}
    for section, described in found:
        merged.setdefault((section, _name(described["Id"])), {}).update(described)
    for (section, name), described in merged.items():
        attributes = _attributes(described)
        if section == "act":
            document.activity(
                name, described["StartedAtTime"], described["EndedAtTime"], attributes
            )
        elif section == "soft":
            document.agent(
                name,
                attributes | {"prov:type": document.valid_qualified_name("prov:SoftwareAgent")},
            )
        else:
            document.entity(name, attributes)
        for used in described.get("Used", ()):
            document.used(name, _name(used))
        for software in described.get("AssociatedWith", ()):
            document.wasAssociatedWith(name, _name(software))
        for activity in described.get("GeneratedBy", ()):
            document.wasGeneratedBy(name, _name(activity))
    return document


def _name(identifier: str) -> str:
    return quote(identifier, safe=":/#%+")


def _attributes(described: Described) -> dict[str, Any]:
    plain = dict(described)
    if plain.pop("Checksum", None):
        plain["Digest"] = {"SHA-256": described["Checksum"][0]["ChecksumValue"]}
    return {
        _STANDARD.get(key, f"ms:{key}"): json.dumps(value) if isinstance(value, dict) else value
        for key, value in plain.items()
        if key not in _LINKS
    }
