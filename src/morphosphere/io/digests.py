"""Checksums of plain values and of our own code, by which stored work is known again."""

import ast
import hashlib
import json
import re
import sys
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path

from morphosphere.io.parser_lock import PARSING

_ROOT = Path(__file__).parents[1]
_DISTRIBUTIONS = {"sklearn": "scikit_learn", "skimage": "scikit_image", "PIL": "pillow"}
# Each begins with fixed text, which is many times quicker to search for than the start of a line.
_OWN_IMPORT = re.compile(r"\n *from (morphosphere[\w.]*) import (\([^)]*\)|.*)")
_LIBRARY_USES = (re.compile(r"\n *(?:from|import) (\w+)"), re.compile(r'distribution\("(\w+)"\)'))


def digest_of(value: object) -> str:
    """Floats are written in full, so that parameters that differ at all differ here."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@cache
def code_digest(module: str) -> str:
    """A checksum of ``own_code_digest`` and of the versions of the libraries behind it."""
    return digest_of([own_code_digest(module), library_versions(module)])


@cache
def source_digest(module: str) -> str:
    """As ``code_digest``, but any edit counts. It parses nothing, and so takes a tenth as long."""
    texts = "".join(map(_source, sorted(modules_reached(module))))
    return digest_of([hashlib.sha256(texts.encode()).hexdigest(), library_versions(module)])


@cache
def own_code_digest(module: str) -> str:
    """A checksum of a module and of those of ours that it reaches.

    Comments, docstrings, layout and the help in ``Annotated`` do not count.
    """
    return digest_of({name: _logic_digest(name) for name in modules_reached(module)})


@cache
def _logic_digest(module: str) -> str:
    """Kept beside the module's bytecode, since parsing takes longer than a small node runs."""
    if not (source := _source(module)):
        return _parsed_digest("")
    kept = Path(cache_from_source(str(_file(module)))).with_suffix(".logic")
    key = hashlib.sha256((source + _source(__name__)).encode()).hexdigest()
    with suppress(OSError, ValueError):
        if (stored := kept.read_text("ascii")).startswith(key) and len(stored) == 2 * len(key):
            return stored[len(key) :]
    digest = _parsed_digest(source)
    if not sys.dont_write_bytecode:
        with suppress(OSError):
            kept.write_text(key + digest)
    return digest


def _parsed_digest(source: str) -> str:
    with PARSING:
        return digest_of(_logic(ast.parse(source)))


def _logic(node: object) -> object:
    """A syntax tree as lists. Empty fields stay out, since new versions of Python add some."""
    match node:
        case ast.Name():
            return node.id
        case ast.Subscript(value=ast.Name(id="Annotated"), slice=ast.Tuple(elts=[kind, *notes])):
            return _logic([kind, *(note for note in notes if not _is_text(note))])
        case ast.AST():
            return [type(node).__name__, *(_logic(v) for _, v in ast.iter_fields(node) if v != [])]
        case list():
            return [_logic(n) for n in node if not (isinstance(n, ast.Expr) and _is_text(n.value))]
    return repr(node)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)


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
    """Of the installed libraries that a module imports, itself or through others of ours."""
    used = {library for name in modules_reached(module) for library in _libraries(name)}
    names = used - sys.stdlib_module_names - {"morphosphere"}
    return {name: version for name in sorted(names) if (version := _installed_version(name))}


@cache
def _libraries(module: str) -> list[str]:
    return [name for use in _LIBRARY_USES for name in use.findall(f"\n{_source(module)}")]


@cache
def _installed_version(library: str) -> str | None:
    """A wheel's folder names it, which spares a tenth of a quick command's time."""
    name = _DISTRIBUTIONS.get(library, library)
    for entry in _installed(*sys.path):
        if entry.startswith(f"{name.lower()}-"):
            return entry.split("-")[1]
    from importlib import metadata

    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


@cache
def _installed(*folders: str) -> list[str]:
    return [entry.stem.lower() for folder in folders for entry in Path(folder).glob("*.dist-info")]


@cache
def _imports(module: str) -> list[str]:
    found = []
    for origin, names in _OWN_IMPORT.findall(f"\n{_source(module)}"):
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
    return _own_file(module)


@cache
def _own_file(module: str) -> Path:
    stem = _ROOT.joinpath(*module.split(".")[1:])
    return stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")


@cache
def _source(module: str) -> str:
    return _file(module).read_text("utf-8") if _file(module).is_file() else ""
