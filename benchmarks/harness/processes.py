"""Take each measurement in a process of its own.

A child's peak memory starts at its parent's, so nothing here loads data or a method.
"""

import compileall
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import morphosphere
from morphosphere.interfaces.engine.signature import signature_of
from morphosphere.interfaces.nodes import node_named
from timing import COMMAND

WORK = Path(__file__).resolve().parents[2] / "build/benchmarks"
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "IGL_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)
_WORKFLOW = """
import json, sys
from morphosphere.interfaces.nodes import node_named
from morphosphere.workflows import Graph
graph = Graph()
graph.add("step", node_named(sys.argv[1]), **json.loads(sys.argv[2]))
graph.to_nipype("benchmark", base_dir=".").run()
"""
_INPUTS = """
import importlib, json, pathlib, sys
write = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])
arguments = write(pathlib.Path.cwd(), json.loads(sys.argv[3]))
pathlib.Path("arguments.json").write_text(json.dumps(arguments, default=str))
"""


def install(folder):
    """Copy the package as pip would leave it: with its bytecode, and with no compiled kernel."""
    shutil.rmtree(package := folder / "morphosphere", ignore_errors=True)
    source = Path(morphosphere.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(package, quiet=1)
    return folder


def environment(threads, *installed):
    paths = os.pathsep.join(map(str, [Path(__file__).parents[1], *installed]))
    return os.environ | {"PYTHONPATH": paths} | dict.fromkeys(_THREAD_LIMITS, str(threads))


def written_inputs(work, case, size, threads):
    """The case's arguments. Its files are made once, and shared with cases that have the same."""
    folder = work / "inputs" / case.inputs.__name__ / str(case.size(size))
    if not (saved := folder / "arguments.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        words = [sys.executable, "-c", _INPUTS, *_address(case.inputs), json.dumps(case.size(size))]
        _measured(words, folder, environment(threads))
    return json.loads(saved.read_text()) | (case.options or {})


class Bench:
    """One case at one size, with the package installed in ``work``.

    A measurement has ``wall`` and ``cpu`` seconds, and ``mb``.
    """

    def __init__(self, work, case, size, threads):
        self.case, self.kernels = case, work / "kernels"
        self.arguments = written_inputs(work, case, size, threads)
        self.threads = 1 if case.one_thread else threads
        self.environment = environment(self.threads, work) | {"NUMBA_CACHE_DIR": str(self.kernels)}

    def function(self):
        return self._compiled(lambda: self._script(self.case.function, self.arguments)["function"])

    def subcommand(self):
        return self._compiled(lambda: self._program(self._command()))

    def workflow(self):
        words = [sys.executable, "-c", _WORKFLOW, self.case.node, json.dumps(self._known())]
        return self._compiled(lambda: self._program(words))

    def first_call(self):
        """The subcommand with no kernel compiled. Later measurements use those that it leaves."""
        with tempfile.TemporaryDirectory() as empty:
            found = self._program(self._command(), NUMBA_CACHE_DIR=empty)
            shutil.copytree(empty, self.kernels, dirs_exist_ok=True)
        return found

    def peer(self, peer):
        """Its ``function``, its whole ``script``, or both."""
        if callable(peer.run):
            return self._script(peer.run, peer.arguments(self.arguments, self.threads))
        return {"script": self._program(["sh", "-c", peer.command(self.arguments, self.threads)])}

    def _known(self):
        names = [field.name for field in signature_of(node_named(self.case.node)).inputs]
        return {name: value for name, value in self.arguments.items() if name in names}

    def _command(self):
        line = signature_of(node_named(self.case.node)).command_line(self._known())
        # No peer writes a report.
        bare = ["--no-report"] if self.case.node == "glm" else []
        return [COMMAND, *shlex.split(line)[1:], *bare]

    def _compiled(self, measure):
        """A run that had to compile a kernel is taken again."""
        before, found = self._kernel_files(), measure()
        return found if self._kernel_files() == before else measure()

    def _kernel_files(self):
        return {file: file.stat().st_mtime_ns for file in self.kernels.rglob("*.nb?")}

    def _program(self, words, **variables):
        with tempfile.TemporaryDirectory() as folder:
            return _measured(words, folder, self.environment | variables)

    def _script(self, function, arguments):
        words = [sys.executable, "-m", "harness.stopwatch", *_address(function)]
        with tempfile.TemporaryDirectory() as folder:
            start = time.monotonic()
            mb = _measured([*words, json.dumps(arguments)], folder, self.environment)["mb"]
            times = json.loads(Path(folder, "times.json").read_text())
        script = times["done"] | {"wall": times["done"]["wall"] - start}
        both = {"mb": mb, "note": times["note"]}
        return {"function": times["call"] | both, "script": script | both}


def _address(function):
    return function.__module__, function.__name__


def _measured(words, folder, variables):
    with tempfile.TemporaryFile("w+") as log:
        start = time.monotonic()
        child = subprocess.Popen(words, cwd=folder, env=variables, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.monotonic() - start, os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            raise ChildProcessError(f"status {child.returncode}\n{log.read()[-2000:]}")
    return {"wall": wall, "cpu": usage.ru_utime + usage.ru_stime, "mb": usage.ru_maxrss / 1000}
