"""Tables of quality control, in which people mark the scans to leave out."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.io.files import file_digest, read_json, write_json

_VERSION = 1


def write_unless_edited(out_dir: Path, path: Path, write: Callable[[Path], object]) -> None:
    """Bring a table up to date with ``write``, unless somebody has changed it since last time."""
    record = out_dir / "prov" / "tables" / f"{path.stem}.json"
    with suppress(InputError, LookupError):
        if path.is_file() and file_digest(path) != read_json(record, _VERSION)["SHA-256"]:
            print(f"{path} was edited, so it is left as it is. Move it away to get a current one.")
            return
    # A table without a record counts as ours, so a kill just after writing it does no harm.
    record.unlink(missing_ok=True)
    write(path)
    write_json(record, {"FormatVersion": _VERSION, "SHA-256": file_digest(path)})
