"""Opening and replacing files, with failures that name the file and the cause."""

import hashlib
import json
import os
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast
from xml.parsers.expat import ExpatError

from isal import isal_zlib

from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_TEXT_BYTES, MAX_UNPACKED_BYTES, require_size
from morphosphere.core.remembering import is_remembering, remembered
from morphosphere.io.packs import file_size, find_packed, is_present, open_file, read_text
from morphosphere.io.signatures import diagnosis
from morphosphere.io.stamps import file_stamp

Reader = TypeVar("Reader", bound=Callable[..., Any])

PARTIAL = ".partial-"
_TEMPORARY = re.compile(re.escape(PARTIAL) + r"[0-9a-f]{8}-(.+)")
_FLUSHES_AT_ONCE = 16
_LONGEST_STUB = 400
_MOST_DECODED = 6
_PARSER_FAILURES: tuple[type[Exception], ...] = (
    AssertionError,
    AttributeError,
    EOFError,
    ExpatError,
    LookupError,
    OSError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
    cast("type[Exception]", isal_zlib.error),
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
)


def file_digest(path: Path) -> str:
    """Read once in a process, for as long as nothing touches the file."""
    stamp = file_stamp(path)
    return _digest(str(path), stamp) if stamp else _digest.__wrapped__(str(path), None)


@lru_cache(maxsize=2**17)  # Both hemispheres of 65,000 scans.
def _digest(path: str, stamp: object) -> str:
    checksum = hashlib.sha256()
    with open_file(Path(path)) as file:
        while piece := file.read(1 << 18):
            checksum.update(piece)
    return checksum.hexdigest()


def decoded_once(reader: Reader, *, lasting: bool = False) -> Reader:
    """Make a reader of a path ``remembered``, for as long as that file has the same content."""

    @remembered(_MOST_DECODED, lasting=lasting)
    def of_content(path: Path, _digest: str | None, **named: Any) -> Any:
        return reader(path, **named)

    @wraps(reader)
    def read(path: Path, **named: Any) -> Any:
        return of_content(path, file_digest(path) if is_remembering() else None, **named)

    return cast(Reader, read)


def has_digest(path: Path, digest: str) -> bool:
    """Whether the file exists and has this checksum."""
    return is_present(path) and file_digest(path) == digest


def link_text(path: Path) -> str | None:
    """Where a symbolic link points, or what a text stub left in place of a link says."""
    if _is_ample(path):
        return None
    if path.is_symlink() and not path.exists():
        return str(path.readlink())
    if path.is_file() and 0 < path.stat().st_size <= _LONGEST_STUB:
        text = path.read_text("utf-8", errors="replace").removeprefix("IntxLNK\x01")
        lines = text.replace("\0", "").strip().splitlines()
        if lines and all(line.isprintable() and "\ufffd" not in line for line in lines):
            return " ".join(lines)
    return None


def require_content(path: Path, *, text: bool = False) -> None:
    """Refuse a missing or empty file, a dangling link and, unless text is expected, a stub."""
    if _is_ample(path) or find_packed(path):
        return
    target = link_text(path)
    if target is not None and "annex/objects" in target:
        raise InputError(
            f"{path} is a git-annex link without its content. Run `datalad get` on it."
        )
    if path.is_symlink() and not path.exists():
        raise InputError(f"{path} is a dangling link to {target}. Restore that file.")
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty.")
    if target is not None and not text:
        raise InputError(
            f"{path} is a text stub that reads {target!r}, as a link becomes when copied or "
            "zipped. Replace it with the file that it stood for."
        )


def _is_ample(path: Path) -> bool:
    """Whether it is a file too long to be a stub. One system call settles the usual case."""
    try:
        found = path.stat()
    except OSError:
        return False
    return stat.S_ISREG(found.st_mode) and found.st_size > _LONGEST_STUB


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of any complaint about its content."""
    try:
        yield
    except InputError as error:
        if str(path) not in str(error):
            error.args = (f"{path}: {error}",)
        raise


@contextmanager
def reading(path: Path, expected: str, *, text: bool = False) -> Iterator[None]:
    """Turn a parser's failure into one line about the file."""
    require_content(path, text=text)
    with naming(path):
        try:
            yield
        except InputError:
            raise
        except _PARSER_FAILURES as error:
            raise InputError(f"{path}: {diagnosis(path, expected, error)}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes ``path`` only if the block succeeds."""
    with replacing_all([path]) as (temporary,):
        yield temporary


@contextmanager
def replacing_all(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """The same for several files, none of which is replaced until all are safely on disk."""
    for folder in {path.parent for path in paths}:
        folder.mkdir(parents=True, exist_ok=True)
    temporaries = [p.with_name(f"{PARTIAL}{os.urandom(4).hex()}-{p.name}") for p in paths]
    try:
        yield temporaries
        # The threads only wait for the disk, which answers many flushes as fast as one.
        with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as pool:
            list((pool.map if len(paths) > 1 else map)(_flush, temporaries))
        for temporary, path in zip(temporaries, paths, strict=True):
            temporary.replace(path)
    finally:
        for temporary in temporaries:
            temporary.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    with path.open("rb") as written:
        os.fsync(written.fileno())


def visible_paths(folder: Path, pattern: str) -> list[Path]:
    """Sorted, and without the hidden ones that ``Path.glob`` would match.

    Those are files that some run is still writing or has left, and the twins that macOS makes.
    """
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


def meant_name(name: str) -> str | None:
    """Of a temporary file from ``replacing``, the name that it was to get."""
    found = _TEMPORARY.fullmatch(name)
    return found[1] if found else None


def write_text(path: Path, text: str) -> Path:
    """Write atomically, and leave a file alone that already holds the text."""
    content = text.encode("utf-8", errors="backslashreplace")
    if not path.is_file() or path.read_bytes() != content:
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    return path


def json_text(value: object) -> str:
    """Indented, and ending in a newline. NaN is refused, since JSON has none."""
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def write_json(path: Path, value: object) -> Path:
    """Write ``json_text`` of a value."""
    return write_text(path, json_text(value))


def read_json(
    path: Path, newest_version: int | None = None, *, is_ours: bool = False
) -> dict[str, Any]:
    """A JSON object; with ``newest_version``, one of ours whose FormatVersion we can read.

    Ours may be larger than others, since a model's records name files of every scan.
    """
    with reading(path, "JSON", text=True):
        require_size(
            MAX_UNPACKED_BYTES if is_ours or newest_version else MAX_TEXT_BYTES, file_size(path)
        )
        value = json.loads(read_text(path, "utf-8-sig"))
        if not isinstance(value, dict):
            raise InputError("must hold a JSON object, in braces.")
        if newest_version and value["FormatVersion"] > newest_version:
            raise InputError(
                f"has format version {value['FormatVersion']}; this release reads up to "
                f"{newest_version}. Upgrade morphosphere."
            )
        return value
