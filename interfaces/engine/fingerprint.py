"""What a node's result depends on: the content of its inputs, its parameters and its code."""

import hashlib
import json
import re
import sys
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import morphosphere
from morphosphere.interfaces.engine.signature import Field, Signature
from morphosphere.io.companions import companion_files
from morphosphere.io.files import file_digest, require_content

_ROOT = Path(morphosphere.__file__).parent
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "skimage": "scikit-image", "PIL": "pillow"}
_OWN_IMPORT = re.compile(r"^\s*from (morphosphere[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_LIBRARY_USE = re.compile(r'^\s*(?:from|import) (\w+)|distribution\("(\w+)"\)', re.MULTILINE)


def digest_of(value: object) -> str:
    """Floats are written in full, so that parameters that differ at all differ here."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def describe_file(field: Field, path: Path) -> dict[str, Any]:
    """A file's name and checksum, and those of a table's, a folder's or an image's other files."""
    path = field.file(path)
    require_content(path, text=True)
    described: dict[str, Any] = {"Name": path.name, "SHA-256": file_digest(path)}
    others: dict[str, Path] = {}
    if field.lists_files:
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
        described["Lists"] = {n: file_digest(file) for n, file in others.items() if file.is_file()}
    return described


def fingerprint(signature: Signature, arguments: Mapping[str, Any]) -> str:
    """Equal for two calls exactly when they must give the same result, wherever the files lie."""
    state = signature.bind(arguments)
    for field in signature.inputs:
        if field.kind is Path and (value := state[field.name]) is not None:
            paths = value if field.many else [value]
            state[field.name] = [describe_file(field, path) for path in paths]
    return digest_of([signature.command, code_digest(signature.function.__module__), state])


@cache
def code_digest(module: str) -> str:
    """A checksum of a module, those of ours that it reaches, and their libraries' versions."""
    sources = {name: _source(name) for name in modules_reached(module)}
    return digest_of([sources, library_versions(module)])


@cache
def modules_reached(module: str) -> frozenset[str]:
    """Follow ``from morphosphere... import`` lines, also those inside functions."""
    reached, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += _imports(name)
    return frozenset(reached)


@cache
def library_versions(module: str) -> dict[str, str]:
    uses = (use for name in modules_reached(module) for use in _LIBRARY_USE.findall(_source(name)))
    names = {"".join(use) for use in uses} - sys.stdlib_module_names - {"morphosphere"}
    return {name: version for name in sorted(names) if (version := installed_version(name))}


@cache
def installed_version(library: str) -> str | None:
    try:
        return metadata.version(_DISTRIBUTIONS.get(library, library))
    except metadata.PackageNotFoundError:
        return None


@cache
def _imports(module: str) -> list[str]:
    found = []
    for origin, names in _OWN_IMPORT.findall(_source(module)):
        if _file(origin).name != "__init__.py":
            found.append(origin)
            continue
        for name in re.findall(r"\w+", re.sub(r" as \w+", "", names)):
            found += _behind_package(origin, name)
    return found


def _behind_package(package: str, name: str) -> list[str]:
    """The submodule of that name, or the one that the package's lazy namespace takes it from."""
    if _file(f"{package}.{name}").is_file():
        return [f"{package}.{name}"]
    stub = _file(package).with_suffix(".pyi")
    lines = (
        re.findall(r"from \.(\S+) import (\([^)]*\)|.*)", stub.read_text()) if stub.exists() else []
    )
    return [f"{package}.{origin}" for origin, names in lines if name in re.findall(r"\w+", names)]


def _file(module: str) -> Path:
    if module.split(".")[0] != "morphosphere":
        return Path(getattr(sys.modules[module], "__file__", None) or "")
    stem = _ROOT.joinpath(*module.split(".")[1:])
    return stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")


@cache
def _source(module: str) -> str:
    return _file(module).read_text("utf-8") if _file(module).is_file() else ""
