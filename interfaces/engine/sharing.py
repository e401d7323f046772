"""Let a step take the files that the same step wrote for another model, and not compute them."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, cast, get_type_hints

from morphosphere.interfaces.engine.records import NodeCall, NodeRecord
from morphosphere.interfaces.engine.signature import Signature
from morphosphere.io.digests import digest_of

# It puts a call's outputs into the folder and returns their record, if it has them.
Lender = Callable[[NodeCall, Path], NodeRecord | None]
_LENDER: ContextVar[Lender | None] = ContextVar("lender", default=None)
_OF_THE_COMPUTING = (
    "StartedAtTime",
    "EndedAtTime",
    "CPUSeconds",
    "PeakMemoryMB",
    "Threads",
    "Python",
    "OperatingSystem",
    "Processor",
    "Software",
)


@contextmanager
def lending(lender: Lender) -> Iterator[None]:
    """Meanwhile, ``execute`` asks it before running any node."""
    token = _LENDER.set(lender)
    try:
        yield
    finally:
        _LENDER.reset(token)


def work_digest(call: NodeCall) -> str:
    """Equal for calls of the same code with the same parameters and the same input bytes."""
    inputs = {
        name: [[file["SHA-256"], file.get("Lists"), file.get("ListsSHA-256")] for file in files]
        for name, given in call["Inputs"].items()
        for files in [given if isinstance(given, list) else [given]]
    }
    return digest_of([call["Node"], call["Software"]["CodeDigest"], call["Parameters"], inputs])


def borrowed(
    signature: Signature, call: NodeCall, folder: Path
) -> tuple[Any, Mapping[str, Any]] | None:
    """What the node would return, and the fields that say when and where that was computed."""
    if not ((lender := _LENDER.get()) and (record := lender(call, folder))):
        return None
    values: dict[str, Any] = dict.fromkeys(field.name for field in signature.outputs)
    values |= record["Results"] | {n: folder / f["Name"] for n, f in record["Outputs"].items()}
    known = cast(Mapping[str, Any], record)
    outputs = get_type_hints(signature.function)["return"](**values)
    return outputs, {key: known[key] for key in _OF_THE_COMPUTING if key in known}


def link_or_copy(source: Path, target: Path) -> None:
    """A hard link takes no space and no inode. Between file systems, and on some, there is none."""
    try:
        os.link(source.resolve(), target)
    except OSError:
        shutil.copyfile(source, target)
