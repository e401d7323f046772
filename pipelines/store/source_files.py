"""What a status keeps of each source file, and whether the file is still that one."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from morphosphere.io.annex import annex_key, dropped_key
from morphosphere.io.files import file_digest
from morphosphere.io.packs import file_size, on_disk, open_file
from morphosphere.pipelines.store.status import SeenSource, Status

# "dropped": git-annex has taken the content away, and its key is that of what was processed.
# "unproven": the same, but what was recorded can neither confirm the key nor contradict it.
SourceState = Literal["same", "dropped", "unproven", "altered", "missing"]


def describe_source(path: Path) -> SeenSource:
    """With size and time, so that a later check need not read the files that are untouched.

    DataLad names content by its MD5, and an unlocked file shows its key only once it is dropped.
    """
    found, key, md5 = on_disk(path).stat(), annex_key(path), hashlib.md5(usedforsecurity=False)
    with open_file(path) as file:
        while piece := file.read(1 << 18):
            md5.update(piece)
    seen: SeenSource = {
        "Path": str(path),
        "Size": file_size(path),
        "Modified": found.st_mtime_ns,
        "SHA-256": file_digest(path),
        "MD5": md5.hexdigest(),
    }
    return seen | {"AnnexKey": key.text} if key else seen


def source_state(path: Path, seen: SeenSource, *, thorough: bool = False) -> SourceState:
    """Unless ``thorough``, a file with the size and time that were seen is not read."""
    if key := dropped_key(path):
        if checksum := seen.get(key.algorithm or ""):
            return "dropped" if checksum == key.checksum else "altered"
        if key.text == seen.get("AnnexKey"):
            return "dropped"
        return "unproven" if key.size is None or seen.get("Size") in (None, key.size) else "altered"
    if not path.is_file():
        return "missing"
    now = path.stat()
    if not thorough and (now.st_size, now.st_mtime_ns) == (seen["Size"], seen["Modified"]):
        return "same"
    return "same" if file_digest(path) == seen["SHA-256"] else "altered"


def source_files(status: Status, bids_dir: Path) -> Iterator[tuple[Path, SeenSource]]:
    """Where each source is now, since the dataset may have moved, and what was seen of it."""
    for uri, seen in status["SourceFiles"].items():
        inside = uri.startswith("bids:raw:")
        yield bids_dir / uri.removeprefix("bids:raw:") if inside else Path(seen["Path"]), seen


def sources_below(status: Status) -> dict[str, SeenSource]:
    """A scan's sources, by their paths below the folder in which the scan was found."""
    root = status.get("SourceRoot", "").removesuffix(".")
    root += "" if root.endswith(":") else "/"
    seen = status.get("SourceFiles", {})
    return {uri.removeprefix(root): seen[uri] for uri in seen if uri.startswith(root)}


def changed_source(status: Status, bids_dir: Path) -> Path | None:
    """A source file whose content is not what was processed. Files out of reach pass."""
    files = source_files(status, bids_dir)
    return next((path for path, seen in files if source_state(path, seen) == "altered"), None)
