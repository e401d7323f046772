"""What a node's result depends on: the content of its inputs, its parameters and its code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphosphere.interfaces.engine.records import FileEntry
from morphosphere.interfaces.engine.signature import Field, Signature
from morphosphere.io.companions import companion_files
from morphosphere.io.digests import code_digest, digest_of
from morphosphere.io.files import file_digest, require_content
from morphosphere.io.packs import is_present


def describe_file(field: Field, path: Path) -> FileEntry:
    """A file's name and checksum, and those of a table's, a folder's or an image's other files."""
    path = field.file(path)
    require_content(path, text=True)
    described: FileEntry = {"Name": path.name, "SHA-256": file_digest(path)}
    others: dict[str, Path] = {}
    if field.lists_files and field.lists_files.applies_to(path):
        from morphosphere.io.tables import read_table

        table = read_table(path, field.lists_files.columns[0])
        names = [n for c in field.lists_files.columns if table.find(c) for n in table[c] if n]
        others = {name: path.parent / name for name in names}
    if field.folder:
        others = {name: path.with_name(name) for name in field.folder.files[1:]}
    for file in [c for named in (path, *others.values()) for c in companion_files(named)]:
        is_below = file.is_relative_to(path.parent)
        others[str(file.relative_to(path.parent) if is_below else file)] = file
    if others or field.lists_files:
        described["Lists"] = {
            n: file_digest(file) for n, file in others.items() if is_present(file)
        }
    return described


def fingerprint(signature: Signature, arguments: Mapping[str, Any]) -> str:
    """Equal for two calls exactly when they must give the same result, wherever the files lie."""
    state = signature.bind(arguments)
    for field in signature.inputs:
        if field.kind is Path and (value := state[field.name]) is not None:
            paths = value if field.many else [value]
            state[field.name] = [describe_file(field, path) for path in paths]
    return digest_of([signature.command, code_digest(signature.function.__module__), state])
