"""Run a node and record its provenance. The subcommand, Nipype and Pydra all come through here."""

import math
import os
import platform
import sys
import time
import uuid
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from threadpoolctl import ThreadpoolController

from morphosphere import __version__
from morphosphere.core.errors import InputError, MorphosphereError
from morphosphere.core.threads import thread_count
from morphosphere.interfaces.engine.caches import spare_caches
from morphosphere.interfaces.engine.fingerprint import describe_file
from morphosphere.interfaces.engine.memory import PeakMemory
from morphosphere.interfaces.engine.overwriting import Destination
from morphosphere.interfaces.engine.records import (
    RECORD_NAME,
    RECORD_VERSION,
    NodeCall,
    NodeRecord,
    RecordedInputs,
    output_files,
)
from morphosphere.interfaces.engine.sharing import borrowed
from morphosphere.interfaces.engine.signature import Field, Signature, signature_of
from morphosphere.interfaces.engine.staging import staging_folder, taking_turns
from morphosphere.io.digests import digest_of, library_versions, source_digest
from morphosphere.io.files import PARTIAL, json_text

Outputs = TypeVar("Outputs")


def execute(
    node: Callable[..., Outputs],
    /,
    *,
    out_dir: Path | str,
    overwrite: bool = False,
    **arguments: Any,
) -> Outputs:
    """Run a node, and write ``provenance.json`` beside its outputs.

    Outputs appear in ``out_dir`` only once all of them are complete. Without ``overwrite``,
    they replace nothing but this node's own unedited results for the same input.
    """
    signature, out_dir = signature_of(node), Path(out_dir).absolute()
    bound = signature.bind(arguments)
    run = _call(signature, bound)
    if out_dir.exists() and not out_dir.is_dir():
        raise InputError(f"{out_dir} is a file, and --out-dir must be a folder.")
    out_dir.mkdir(parents=True, exist_ok=True)
    started, cpu_before = datetime.now(UTC), _cpu_seconds()
    with staging_folder(out_dir, signature.command) as staging:
        Destination(out_dir, run, overwrite=overwrite).check_ahead()
        # BLAS sums in an order that depends on its threads; the methods bring their own.
        pools = _thread_pools(_foreign_modules(len(sys.modules)))
        one_thread = pools.limit(limits=1, user_api="blas")
        with one_thread, PeakMemory() as memory, spare_caches(staging):
            found = borrowed(signature, run, staging)
            staged, earlier = found or (node(out_dir=staging, **bound), {})
        if _inputs(signature, bound) != run["Inputs"]:
            raise MorphosphereError("an input changed while it was being read. Run it again.")
        values = {f.name: f.converted(getattr(staged, f.name)) for f in signature.outputs}
        made = [f for f in signature.outputs if isinstance(values[f.name], Path)]
        written = {f.name: describe_file(f, values[f.name]) for f in made}
        record: NodeRecord = {
            **run,
            "Inputs": _without_private(signature, run["Inputs"]),
            "Outputs": written,
            "Results": {
                f.name: _plain(values[f.name]) for f in signature.outputs if f.kind is not Path
            },
            "StartedAtTime": started.isoformat(),
            "EndedAtTime": datetime.now(UTC).isoformat(),
            "CPUSeconds": round(_cpu_seconds() - cpu_before, 3),
            "PeakMemoryMB": round(memory.peak / 1e6, 1),
            "Threads": thread_count(),
        }
        record.update(cast(NodeRecord, earlier))
        names = output_files(record)
        (staging / RECORD_NAME).write_text(json_text(record))
        with taking_turns(out_dir / f"{PARTIAL}.lock"):  # Another node may be ending here too.
            destination = Destination(out_dir, run, overwrite=overwrite)
            destination.check(names)
            destination.clear()
            for name in (*names, RECORD_NAME):
                (staging / name).replace(out_dir / name)
        values |= {key: out_dir / file["Name"] for key, file in written.items()}
    outputs: Outputs = type(staged)(**values)
    return outputs


def _cpu_seconds() -> float:
    """With those of the processes that have worked for this one."""
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def _call(signature: Signature, bound: Mapping[str, Any]) -> NodeCall:
    module = signature.function.__module__
    return {
        "FormatVersion": RECORD_VERSION,
        "Id": uuid.uuid4().hex,
        "Node": signature.command,
        "Command": signature.command_line(bound),
        "Parameters": {
            f.name: _plain(bound[f.name]) for f in signature.inputs if f.kind is not Path
        },
        "Software": {"Version": __version__, "CodeDigest": source_digest(module)},
        "Dependencies": library_versions(module),
        "Python": platform.python_version(),
        "OperatingSystem": f"{platform.system()} {platform.release()} {platform.machine()}",
        "Processor": _instruction_sets(),
        "Inputs": _inputs(signature, bound),
    }


@cache
def _instruction_sets() -> str:
    """They decide how sums are rounded."""
    import numpy as np

    return " ".join(np.show_config(mode="dicts")["SIMD Extensions"].get("found", []))


@lru_cache(maxsize=1)
def _foreign_modules(modules_loaded: int) -> int:
    return sum(not name.startswith("morphosphere.") for name in list(sys.modules))


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> Any:
    """Finding them takes longer than a small node, and only a library's import brings a new one."""
    return ThreadpoolController()


def _inputs(signature: Signature, bound: Mapping[str, Any]) -> RecordedInputs:
    files = [field for field in signature.inputs if field.kind is Path]
    return {f.name: _described(f, bound[f.name]) for f in files if bound[f.name] is not None}


def _without_private(signature: Signature, inputs: RecordedInputs) -> RecordedInputs:
    shown = dict(inputs)
    for field in (f for f in signature.inputs if f.lists_files and f.lists_files.private):
        if isinstance(file := inputs.get(field.name), dict) and file.get("Lists"):
            shown[field.name] = {**file, "Lists": {}, "ListsSHA-256": digest_of(file["Lists"])}
    return shown


def _described(field: Field, value: Path | list[Path]) -> Any:
    if isinstance(value, list):
        return [_described(field, path) for path in value]
    return {"Path": str(value), **describe_file(field, value)}


def _plain(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
