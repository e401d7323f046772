"""Tables of quality control, in which people mark the scans to leave out."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.io.files import file_digest, read_json, write_json
from morphosphere.pipelines.store.locks import locked

_VERSION = 1


def study_id(out_dir: Path) -> str:
    """What a browser keeps the study's ticks under. An address may later hold another study."""
    record = out_dir / "prov" / "tables" / "study.json"
    with locked(out_dir / "prov", "study"):
        with suppress(InputError, LookupError):
            return str(read_json(record, _VERSION)["Id"])
        write_json(record, {"FormatVersion": _VERSION, "Id": (made := uuid.uuid4().hex)})
        return made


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
