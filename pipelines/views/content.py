"""Published pictures and tables, and names, as a page shows them."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from morphosphere.io.packs import find_packed, read_bytes
from morphosphere.io.tables import read_table

# The folder of a model's figures for a paper.
PRINT = "print"


class Picture(NamedTuple):
    """``name`` is its path in the output dataset, and ``for_print`` those of finer copies."""

    name: str
    base64: str
    for_print: Sequence[str] = ()
    kind: str = "png"

    @classmethod
    def read(cls, out_dir: Path, name: str, for_print: Sequence[str] = ()) -> "Picture":
        """With its content, so that the page needs no other file.

        A minimal scan's page takes a JPEG where that is smaller. Its pack has the exact picture.
        """
        codings = {"png": read_bytes(out_dir / name)}
        if find_packed(out_dir / name):
            codings["jpeg"] = _as_jpeg(codings["png"])
        kind, content = min(codings.items(), key=lambda coding: len(coding[1]))
        return cls(linked(out_dir, name), base64.b64encode(content).decode(), for_print, kind)


def _as_jpeg(png: bytes) -> bytes:
    from PIL import Image

    with Image.open(io.BytesIO(png)) as picture:
        picture.convert("RGB").save(jpeg := io.BytesIO(), "jpeg", quality=90, subsampling=0)
    return jpeg.getvalue()


class PackedName(str):
    """The path of a packed file. A page links to its ``pack``, since no link leads into one."""

    pack: str


def linked(out_dir: Path, name: str) -> str:
    """A published file's path, for the macro ``file``."""
    if not (packed := find_packed(out_dir / name)):
        return name
    found = PackedName(name)
    found.pack = packed.pack.relative_to(out_dir).as_posix()
    return found


def table_rows(path: Path, key: str) -> list[dict[str, str | None]]:
    """The rows of a table that has the column ``key``."""
    columns = read_table(path, key).columns
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
