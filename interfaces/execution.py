"""Run a node and record its provenance. The subcommand, Nipype and Pydra all come through here."""

import contextlib
import math
import platform
import sys
import time
import uuid
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from morphosphere import __version__
from morphosphere.core.errors import InputError, MorphosphereError
from morphosphere.core.threads import thread_count
from morphosphere.interfaces import fingerprint
from morphosphere.interfaces.caches import spare_caches
from morphosphere.interfaces.memory import PeakMemory
from morphosphere.interfaces.signature import Field, Signature, signature_of
from morphosphere.interfaces.staging import staging_folder
from morphosphere.io.files import has_digest, json_text, read_json

Outputs = TypeVar("Outputs")
RECORD_NAME = "provenance.json"
RECORD_VERSION = 1


def execute(node: Callable[..., Outputs], /, *, out_dir: Path | str, **arguments: Any) -> Outputs:
    """Run a node, and write ``provenance.json`` beside its outputs.

    Outputs appear in ``out_dir`` only once all of them are complete.
    """
    signature, out_dir = signature_of(node), Path(out_dir).absolute()
    bound = signature.bind(arguments)
    inputs = _inputs(signature, bound)
    out_dir.mkdir(parents=True, exist_ok=True)
    started, cpu_before = datetime.now(UTC), time.process_time()
    with staging_folder(out_dir, signature.command) as staging:
        # BLAS sums in an order that depends on its threads; the methods bring their own.
        one_thread = _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")
        with one_thread, PeakMemory() as memory, spare_caches(staging):
            staged: Any = node(out_dir=staging, **bound)
        if _inputs(signature, bound) != inputs:
            raise MorphosphereError("an input changed while it was being read. Run it again.")
        values = {f.name: f.converted(getattr(staged, f.name)) for f in signature.outputs}
        made = [f for f in signature.outputs if isinstance(values[f.name], Path)]
        written = {f.name: fingerprint.describe_file(f, values[f.name]) for f in made}
        record = {
            **_identity(signature, bound),
            "Inputs": inputs,
            "Outputs": written,
            "Results": {
                f.name: _plain(values[f.name]) for f in signature.outputs if f.kind is not Path
            },
            "StartedAtTime": started.isoformat(),
            "EndedAtTime": datetime.now(UTC).isoformat(),
            "CPUSeconds": round(time.process_time() - cpu_before, 3),
            "PeakMemoryMB": round(memory.peak / 1e6, 1),
            "Threads": thread_count(),
        }
        names = output_files(record)
        _protect_inputs(inputs, [out_dir / name for name in names])
        (staging / RECORD_NAME).write_text(json_text(record))
        _clear_earlier_run(out_dir, signature.command, inputs)
        for name in (*names, RECORD_NAME):
            (staging / name).replace(out_dir / name)
        values |= {key: out_dir / file["Name"] for key, file in written.items()}
    outputs: Outputs = type(staged)(**values)
    return outputs


def read_record(path: Path) -> dict[str, Any]:
    """A node's ``provenance.json``."""
    return read_json(path, newest_version=RECORD_VERSION)


def outputs_intact(out_dir: Path) -> bool:
    """Whether a folder still holds exactly what its record says that the node wrote."""
    try:
        files = output_files(read_record(out_dir / RECORD_NAME))
    except (InputError, LookupError, TypeError, AttributeError):
        return False
    return all(has_digest(out_dir / name, digest) for name, digest in files.items())


def with_listed(path: Path, file: Mapping[str, Any]) -> dict[Path, str]:
    """The checksums of a record's file, were it at ``path``, and of the files that it lists."""
    listed = {path.parent / name: digest for name, digest in file.get("Lists", {}).items()}
    return {path: file["SHA-256"], **listed}


def output_files(record: Mapping[str, Any]) -> dict[str, str]:
    """The checksum of every file that a node wrote, by name, with those that its tables list."""
    files: dict[str, str] = {}
    for file in record["Outputs"].values():
        files |= {file["Name"]: file["SHA-256"], **file.get("Lists", {})}
    return files


def _identity(signature: Signature, bound: Mapping[str, Any]) -> dict[str, Any]:
    module = signature.function.__module__
    return {
        "FormatVersion": RECORD_VERSION,
        "Id": uuid.uuid4().hex,
        "Node": signature.command,
        "Command": signature.command_line(bound),
        "Parameters": {
            f.name: _plain(bound[f.name]) for f in signature.inputs if f.kind is not Path
        },
        "Software": {"Version": __version__, "CodeDigest": fingerprint.code_digest(module)},
        "Dependencies": fingerprint.library_versions(module),
        "Python": platform.python_version(),
        "OperatingSystem": f"{platform.system()} {platform.release()} {platform.machine()}",
        "Processor": _instruction_sets(),
    }


@cache
def _instruction_sets() -> str:
    """They decide how sums are rounded."""
    import numpy as np

    return " ".join(np.show_config(mode="dicts")["SIMD Extensions"].get("found", []))


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> Any:
    """Finding them takes longer than a small node, and only an import can bring a new one."""
    return ThreadpoolController()


def _inputs(signature: Signature, bound: Mapping[str, Any]) -> dict[str, Any]:
    files = [field for field in signature.inputs if field.kind is Path]
    return {f.name: _described(f, bound[f.name]) for f in files if bound[f.name] is not None}


def _described(field: Field, value: Path | list[Path]) -> Any:
    if isinstance(value, list):
        return [_described(field, path) for path in value]
    return {"Path": str(value), **fingerprint.describe_file(field, value)}


def _plain(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def input_files(inputs: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The files of a record's ``Inputs``, with lists opened up."""
    return [
        one for value in inputs.values() for one in (value if isinstance(value, list) else [value])
    ]


def _protect_inputs(inputs: Mapping[str, Any], targets: list[Path]) -> None:
    sources = [
        path for file in input_files(inputs) for path in with_listed(Path(file["Path"]), file)
    ]
    identities = {(stat.st_dev, stat.st_ino) for stat in (source.stat() for source in sources)}
    for target in filter(Path.exists, targets):
        if (target.stat().st_dev, target.stat().st_ino) in identities:
            raise InputError(f"the output would overwrite the input {target}. Use another out-dir.")


def _clear_earlier_run(out_dir: Path, command: str, inputs: Mapping[str, Any]) -> None:
    """Keep the record of a different node that wrote here; remove this node's earlier outputs.

    An optional output of an earlier run would otherwise pass for part of this one.
    """
    own, latest = out_dir / f"provenance.{command}.json", out_dir / RECORD_NAME
    if latest.is_file():
        try:
            earlier = Path(read_record(latest)["Node"]).name
        except (InputError, LookupError, TypeError):
            earlier = "other"
        latest.replace(out_dir / f"provenance.{earlier}.json")
    if own.is_file():
        with contextlib.suppress(InputError):
            files = input_files(inputs)
            in_use = {sha for f in files for sha in (f["SHA-256"], *f.get("Lists", {}).values())}
            for name, digest in output_files(read_record(own)).items():
                if digest not in in_use and has_digest(path := out_dir / Path(name).name, digest):
                    path.unlink()
        own.unlink()
