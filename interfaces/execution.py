"""Run a node and record its provenance. The subcommand, Nipype and Pydra all come through here."""

import contextlib
import math
import platform
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from morphosphere import __version__
from morphosphere.core.errors import InputError
from morphosphere.core.threads import thread_count
from morphosphere.interfaces import fingerprint
from morphosphere.interfaces.memory import PeakMemory
from morphosphere.interfaces.signature import Field, Signature, signature_of
from morphosphere.io.files import file_digest, has_digest, read_json, write_json

Outputs = TypeVar("Outputs")
RECORD_NAME = "provenance.json"
RECORD_VERSION = 1


def execute(node: Callable[..., Outputs], /, *, out_dir: Path | str, **arguments: Any) -> Outputs:
    """Run a node, and write ``provenance.json`` beside its outputs.

    Outputs appear in ``out_dir`` only once all of them are complete.
    """
    signature, out_dir = signature_of(node), Path(out_dir).absolute()
    bound = signature.bind(arguments)
    files = [field for field in signature.inputs if field.kind is Path]
    inputs = {f.name: _described(f, bound[f.name]) for f in files if bound[f.name] is not None}
    out_dir.mkdir(parents=True, exist_ok=True)
    started, cpu_before = datetime.now(UTC), time.process_time()
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out_dir) as staging:
        # BLAS sums in an order that depends on its threads; the methods bring their own.
        with PeakMemory() as memory, threadpool_limits(1, "blas"):
            staged: Any = node(out_dir=Path(staging), **bound)
        values = {f.name: f.converted(getattr(staged, f.name)) for f in signature.outputs}
        written = {name: path for name, path in values.items() if isinstance(path, Path)}
        record = {
            **_identity(signature, bound),
            "Inputs": inputs,
            "Outputs": {
                name: {"Name": path.name, "SHA-256": file_digest(path)}
                for name, path in written.items()
            },
            "Results": {
                f.name: _plain(values[f.name]) for f in signature.outputs if f.kind is not Path
            },
            "StartedAtTime": started.isoformat(),
            "EndedAtTime": datetime.now(UTC).isoformat(),
            "CPUSeconds": round(time.process_time() - cpu_before, 3),
            "PeakMemoryMB": round(memory.peak / 1e6, 1),
            "Threads": thread_count(),
        }
        _protect_inputs(inputs, [out_dir / path.name for path in written.values()])
        _clear_earlier_run(out_dir, signature.command, inputs)
        values |= {name: path.replace(out_dir / path.name) for name, path in written.items()}
    write_json(out_dir / RECORD_NAME, record)
    outputs: Outputs = type(staged)(**values)
    return outputs


def read_record(path: Path) -> dict[str, Any]:
    """A node's ``provenance.json``."""
    return read_json(path, newest_version=RECORD_VERSION)


def outputs_intact(out_dir: Path) -> bool:
    """Whether a folder still holds exactly what its record says that the node wrote."""
    try:
        outputs = read_record(out_dir / RECORD_NAME)["Outputs"].values()
    except InputError:
        return False
    return all(has_digest(out_dir / file["Name"], file["SHA-256"]) for file in outputs)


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
    }


def _described(field: Field, value: Path | list[Path]) -> Any:
    if isinstance(value, list):
        return [_described(field, path) for path in value]
    return {"Path": str(value), **fingerprint.describe_input(field, value)}


def _plain(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def input_files(inputs: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The files of a record's ``Inputs``, with lists opened up."""
    return [
        one for value in inputs.values() for one in (value if isinstance(value, list) else [value])
    ]


def _protect_inputs(inputs: Mapping[str, Any], targets: list[Path]) -> None:
    sources = [Path(file["Path"]) for file in input_files(inputs)]
    sources += [Path(f["Path"]).parent / n for f in input_files(inputs) for n in f.get("Lists", ())]
    for target in targets:
        if target.exists() and any(target.samefile(source) for source in sources):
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
            in_use = {file["SHA-256"] for file in input_files(inputs)}
            for file in read_record(own)["Outputs"].values():
                path = out_dir / Path(file["Name"]).name
                if file["SHA-256"] not in in_use and has_digest(path, file["SHA-256"]):
                    path.unlink()
        own.unlink()
