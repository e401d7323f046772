"""Start the command in a fork of a process that has imported nearly all that it needs.

Importing takes longer than most tests' work. Each command still has a process of its own. Commands
that get variables of their own, and those of the tutorials, faults and machines, import afresh.
"""

import gc
import importlib
import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

_LIBRARIES = (
    *("formulaic", "jinja2", "matplotlib.backends.backend_pdf", "matplotlib.figure"),
    *("nibabel", "nipype", "pandas", "rich.progress", "scipy.sparse.linalg", "scipy.stats"),
    *("finufft", "llvmlite.binding", "matplotlib.backends.backend_agg", "psutil"),
)
# These load torch, numba or Pydra, which few commands need, or start the command.
_LEFT_OUT = re.compile("parcellation|compiler|lane_type|pydra|__main__")
# What the command itself sets before it loads them.
_SETTINGS = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "NO_ET": "1"}


def launch(command):
    """Returns its exit status, and all that it printed."""
    server = _server()
    with tempfile.NamedTemporaryFile() as output:
        request = [list(map(str, command)), str(Path.cwd()), dict(os.environ), output.name]
        print(json.dumps(request), file=server.stdin, flush=True)
        return int(server.stdout.readline()), Path(output.name).read_text()


@cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-P", __file__], env=os.environ | _SETTINGS, **pipes)


def _import_all(name):
    module = importlib.import_module(name)
    for inner in pkgutil.iter_modules(vars(module).get("__path__", []), f"{name}."):
        if not _LEFT_OUT.search(inner.name):
            _import_all(inner.name)


def _serve():
    """Returns only in a child, with its request."""
    for name in _LIBRARIES:
        importlib.import_module(name)
    _import_all("morphosphere")
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


if __name__ == "__main__":
    sys.argv, folder, environment, output = _serve()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), 1)
    os.dup2(1, 2)
    from morphosphere.pipelines.cli import main

    sys.exit(main())
