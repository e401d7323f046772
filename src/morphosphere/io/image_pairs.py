"""Images that are kept in two files, a header (.hdr) and its values (.img)."""

import re
from pathlib import Path

SUFFIXES = (".hdr", ".img", ".hdr.gz", ".img.gz")
_NAME = re.compile(r"(.*\.)(hdr|img)(\.gz)?", re.IGNORECASE | re.DOTALL)
_OTHER = str.maketrans("hdrimgHDRIMG", "imghdrIMGHDR")


def pair_of(path: Path) -> tuple[Path, Path] | None:
    """The header and the values, given either; None for any other file. One may be gzipped."""
    if not (found := _NAME.fullmatch(path.name)):
        return None
    stem, packing = found[1] + found[2].translate(_OTHER), found[3] or ""
    choices = [path.with_name(stem + ending) for ending in (packing, "", ".gz")]
    other = next(filter(Path.exists, choices), choices[0])
    return (path, other) if found[2].lower() == "hdr" else (other, path)
