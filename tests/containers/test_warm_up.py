"""The image's warm-up runs every node. Here it does so on a confined machine."""

import importlib
import sys
from pathlib import Path

import pytest

import morphosphere
from confined import run_confined
from morphosphere.core.kernels import Kernel, KernelStep

CONTAINERS = Path(__file__).resolve().parents[2] / "containers"
SCRIPT = """
from morphosphere.pipelines.cli import main
# The command sets up the libraries' threads first, whatever it is asked.
main([])
sys.path.insert(0, sys.argv[1])
import compile_kernels, psutil, warm_up
compile_kernels.record_signatures(Path.cwd() / "signatures")
warm_up.warm_up(Path.cwd())
pools = [thread for thread in psutil.Process().threads() if thread.id != os.getpid()]
print(sum(thread.user_time + thread.system_time for thread in pools))
"""


@pytest.fixture(scope="module")
def warmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warm") / "données 脑"
    return folder, *run_confined(folder, SCRIPT, CONTAINERS)


def every_kernel():
    root = Path(morphosphere.__file__).parent
    # One level of links is followed, to the folders at the top of the repository.
    for path in (path for folder in root.iterdir() for path in folder.rglob("*.py")):
        if "morphosphere.core.kernels" in path.read_text("utf-8"):
            name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
            values = vars(importlib.import_module(name)).values()
            yield from (v for v in values if isinstance(v, Kernel))


def compiled_with(kernel):
    """A kernel and the compiled functions that it calls, which become part of its code."""
    names, scope = kernel.function.__code__.co_names, kernel.function.__globals__
    called = [scope[name] for name in names if isinstance(scope.get(name), KernelStep)]
    return {kernel}.union(*(compiled_with(other) for other in called if other is not kernel))


def test_warm_up_reaches_every_kernel(warmed, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(CONTAINERS), *sys.path])
    calls = importlib.import_module("compile_kernels").recorded(warmed[0] / "signatures")
    reached = set().union(*(compiled_with(kernel) for kernel, _ in calls))
    kernels = set(every_kernel())
    assert len(kernels) > 40
    missed = sorted(f"{kernel.__module__}.{kernel.__name__}" for kernel in kernels - reached)
    assert not missed, (
        "Call these in containers/warm_up.py, or the image compiles them in each job."
    )


def test_nodes_need_no_home_network_or_temporary_folder(warmed):
    _, printed, refused = warmed
    assert refused == []
    assert "Matplotlib" not in printed


def test_no_library_computes_on_a_second_cpu(warmed):
    """OpenMP, ITK, torch and finufft keep their pools, so what these have done can be read off."""
    # Even a thread that only waits may be charged a tick of 0.01 s as it starts or wakes.
    assert float(warmed[1].splitlines()[-1]) < 0.05
