"""Compile the installed package's kernels for each level of x86-64, into its own folders.

The warm-up and the demo run once, on the level that every CPU has, and show which types each kernel
takes. The higher levels are compiled without being run, so any machine can build the image.
"""

import importlib
import multiprocessing
import os
import pickle
import tempfile
from pathlib import Path

BASELINE = "x86-64-v2"


def record_signatures(log):
    """From now on, append to a file what each kernel is called with, also in forked workers."""
    from morphosphere.core.compiled.compiler import type_of
    from morphosphere.core.kernels import Kernel

    prepare = Kernel.prepare

    def recording(kernel, kinds, arguments):
        signature = kinds, tuple(map(type_of, arguments))
        with log.open("ab") as file:
            file.write(pickle.dumps((kernel.__module__, kernel.__name__, signature)))
        return prepare(kernel, kinds, arguments)

    Kernel.prepare = recording


def recorded(log):
    """Each kernel with a signature, once."""
    calls = []
    with log.open("rb") as file:
        while file.peek():
            calls.append(pickle.load(file))
    return [
        (getattr(importlib.import_module(module), name), signature)
        for module, name, signature in dict.fromkeys(calls)
    ]


def _observe(log):
    from warm_up import warm_up

    from morphosphere.pipelines.cli import main

    record_signatures(log)
    with tempfile.TemporaryDirectory() as folder:
        if main(["demo", f"{folder}/demo"]):
            raise SystemExit("The demo failed.")
        warm_up(Path(folder))


def _compile(log):
    calls = recorded(log)
    for kernel, signature in calls:
        kernel.compile(*signature)
    print(f"{os.environ['NUMBA_CPU_NAME']}: {len(calls)} signatures")


def _on_level(level, job, log):
    """numba settles its target once in a process."""
    os.environ.update(NUMBA_CPU_NAME=level, NUMBA_CPU_FEATURES="")
    process = multiprocessing.get_context("spawn").Process(target=job, args=(log,))
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(f"The kernels for {level} could not be made.")


if __name__ == "__main__":
    from morphosphere.core.compiled.cache import LEVELS

    with tempfile.TemporaryDirectory() as scratch:
        signatures = Path(scratch, "signatures")
        _on_level(BASELINE, _observe, signatures)
        for name in LEVELS.keys() - {BASELINE}:
            _on_level(name, _compile, signatures)
