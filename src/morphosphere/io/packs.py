"""Files that lie in a ZIP archive in their subject's folder, and keep their usual paths.

``sub-01/anat/x.gii`` may be the member ``anat/x.gii`` of ``sub-01/*_packed.zip``, which is where
unpacking that archive would put it. A file on disk comes before a packed one.
"""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

PACK_ENDING = "_packed.zip"
_DEEPEST = 3  # As in sub-01/ses-1/anat.
_COMPRESSED = (".png", ".gz", ".npz")
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


class PackedFile(NamedTuple):
    """``name`` is its path from the folder of ``pack``, and ``size`` its bytes once unpacked."""

    pack: Path
    name: str
    size: int


def pack_folder(path: Path) -> Path | None:
    """The folder whose packs may hold a file."""
    return next((p for p in path.parents[:_DEEPEST] if p.name.startswith("sub-")), None)


def find_packed(path: Path) -> PackedFile | None:
    """None if the file is on disk, or is in no pack that can be read."""
    if os.path.lexists(path) or not (folder := pack_folder(path)):
        return None
    name = path.relative_to(folder).as_posix()
    with suppress(OSError):
        # A shorter name is a scan of the first analysis, which is asked for most.
        for entry in sorted(os.listdir(folder), key=len):  # noqa: PTH208
            is_pack = entry.endswith(PACK_ENDING) and entry.startswith(folder.name)
            if is_pack and name in (sizes := packed_names(pack := folder / entry)):
                return PackedFile(pack, name, sizes[name])
    return None


def packed_names(pack: Path) -> Mapping[str, int]:
    """The size of each file in a pack. One that is damaged, dropped or just removed holds none."""
    try:
        seen = pack.stat()
        return _sizes(pack, (seen.st_ino, seen.st_size, seen.st_ctime_ns))
    except OSError:
        return {}


def is_present(path: Path) -> bool:
    """Whether there is such a file, on disk or in a pack."""
    return path.is_file() or find_packed(path) is not None


def file_size(path: Path) -> int:
    """In bytes."""
    return packed.size if (packed := find_packed(path)) else path.stat().st_size


def on_disk(path: Path) -> Path:
    """The pack that holds a file, or else the file itself."""
    return packed.pack if (packed := find_packed(path)) else path


@contextmanager
def open_file(path: Path) -> Iterator[IO[bytes]]:
    """For reading, wherever it lies. Damage to a pack raises OSError."""
    if not (packed := find_packed(path)):
        with path.open("rb") as file:
            yield file
        return
    try:
        with zipfile.ZipFile(packed.pack) as archive, archive.open(packed.name) as member:
            yield member
    except ZIP_DAMAGE as error:
        raise OSError(f"{packed.pack} is damaged: {error}") from error


def read_bytes(path: Path) -> bytes:
    """All of a file, wherever it lies."""
    with open_file(path) as file:
        return file.read()


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """As ``Path.read_text``, which makes every line end in a newline alone."""
    return read_bytes(path).decode(encoding).replace("\r\n", "\n").replace("\r", "\n")


def pack_content(members: Mapping[str, bytes]) -> bytes:
    """The same members always give the same bytes, since no time is stored."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in sorted(members):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            method = zipfile.ZIP_STORED if name.endswith(_COMPRESSED) else zipfile.ZIP_DEFLATED
            archive.writestr(entry, members[name], method, compresslevel=1)
    return content.getvalue()


@lru_cache(maxsize=256)
def _sizes(pack: Path, _state: object) -> dict[str, int]:
    try:
        with zipfile.ZipFile(pack) as archive:
            return {entry.filename: entry.file_size for entry in archive.infolist()}
    except (*ZIP_DAMAGE, ValueError):
        return {}
