"""git-annex's keys, which name a file's content even after that has been dropped."""

import re
from pathlib import Path
from typing import NamedTuple

from morphosphere.io.files import link_text

_KEY = re.compile(r"annex/objects/(?:\S+/)?(([A-Z0-9_]+)(?:-s(\d+))?(?:-[A-Za-z]\d+)*--([^/\s]*))")
_ALGORITHMS = {"MD5": "MD5", "MD5E": "MD5", "SHA256": "SHA-256", "SHA256E": "SHA-256"}


class AnnexKey(NamedTuple):
    """``checksum`` is by ``algorithm``, which is MD5, SHA-256 or, for any other kind, None."""

    text: str
    size: int | None
    algorithm: str | None
    checksum: str


def annex_key(path: Path) -> AnnexKey | None:
    """The key in a link to the annex, or in the pointer that an unlocked file leaves."""
    return dropped_key(path) or (_parsed(str(path.readlink())) if path.is_symlink() else None)


def dropped_key(path: Path) -> AnnexKey | None:
    """The key of a file whose content is not here; None for any other file."""
    return _parsed(link_text(path) or "")


def _parsed(text: str) -> AnnexKey | None:
    if not (found := _KEY.search(text)):
        return None
    size = int(found[3]) if found[3] else None
    return AnnexKey(found[1], size, _ALGORITHMS.get(found[2]), found[4].partition(".")[0])
