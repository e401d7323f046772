"""A model's folder: its arrays in ``model.npz``, and their checksum in ``model.json``."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.io.archives import open_archive
from morphosphere.io.files import file_digest, read_json, replacing, require_content, write_json

_FORMAT = "morphosphere-{}-model"
FORMAT_VERSION = 1
DESCRIPTION, ARRAYS = "model.json", "model.npz"


def write_model(
    folder: Path,
    arrays: Mapping[str, Any],
    about: Mapping[str, Any],
    kind: str = "segmentation",
    *,
    compressed: bool = False,
) -> Path:
    """``about`` is for people to read. Returns the path of ``model.json``."""
    name = _FORMAT.format(kind)
    stored: dict[str, Any] = {"format": name, "format_version": FORMAT_VERSION, **arrays}
    with replacing(folder / ARRAYS) as temporary:
        (np.savez_compressed if compressed else np.savez)(temporary, **stored)
    identity = {"Format": name, "FormatVersion": FORMAT_VERSION}
    checksum = {"SHA-256": file_digest(folder / ARRAYS)}
    return write_json(folder / DESCRIPTION, identity | checksum | dict(about))


@contextmanager
def open_model(folder: Path, kind: str = "segmentation") -> Iterator[tuple[Any, str]]:
    """The arrays and their checksum, once that is confirmed."""
    folder = folder.parent if folder.name in (DESCRIPTION, ARRAYS) else folder
    described = read_json(folder / DESCRIPTION, FORMAT_VERSION)
    if described.get("Format") != (name := _FORMAT.format(kind)):
        raise InputError(f"{folder / DESCRIPTION} does not describe a {kind} model.")
    require_content(folder / ARRAYS)
    if (digest := file_digest(folder / ARRAYS)) != described.get("SHA-256"):
        raise InputError(
            f"the model {folder} is damaged: {ARRAYS} does not have the checksum that "
            f"{DESCRIPTION} records. Copy the whole folder again, or train again."
        )
    with open_archive(folder / ARRAYS, name, FORMAT_VERSION) as stored:
        yield stored, digest
