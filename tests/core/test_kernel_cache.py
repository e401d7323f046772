"""When a kernel is read from disk, and when it must be compiled again."""

import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from morphosphere.core.compiled.cache import runnable_targets
from morphosphere.core.compiled.turns import turn_at
from morphosphere.core.kernels import kernel

# Two modules that pass for ours. The kernel's own file never changes.
KERNEL = """
from morphosphere.core.kernels import kernel
from morphosphere import step

@kernel
def scaled(x):
    return step.FACTOR * x
"""
CALL = """
import sys, morphosphere
morphosphere.__path__.append(".")
from morphosphere.scaling import scaled
print(scaled(1.5), "compiled" if "numba" in sys.modules else "read")
"""
RETURNING = """
from typing import NamedTuple
import numpy as np
from morphosphere.core.kernels import kernel

class Pair(NamedTuple):
    given: np.ndarray
    made: np.ndarray

@kernel
def paired(values):
    if not len(values):
        raise ValueError("empty")
    return Pair(values, np.empty(3, np.int32))
"""
RETURNED = """
import sys, numpy as np, morphosphere
morphosphere.__path__.append(".")
from morphosphere.scaling import Pair, paired
given = np.arange(2.0)
paired(given)
counts = lambda: list(map(sys.getrefcount, (given, Pair)))
before = counts()
for _ in range(100):
    paired(given)
assert counts() == before
kept = paired(given)
assert kept.given is given and (kept.made.dtype, kept.made.shape) == (np.int32, (3,))
try:
    paired(np.empty(0))
except ValueError as error:
    print(error, "numba" in sys.modules)
from multiprocessing import get_context
from morphosphere.core.threads import threaded_map
count = lambda size: len(paired(np.zeros(size, "f4")).given)
child = get_context("fork").Process(target=lambda: sys.exit(sum(threaded_map(count, range(1, 9)))))
child.start()
child.join()
assert child.exitcode == 36
# numba must still start, and free what was made before it did.
import numba
assert numba.njit(lambda values: values[1:])(kept.made).shape == (2,)
del kept
"""
WAITING = """
import pathlib, time
from morphosphere.core.compiled import turns
turns._PATIENCE_SECONDS = 0.5
for name in ("held", "free"):
    start = time.monotonic()
    with turns.turn_at(name, [pathlib.Path.cwd()]):
        print(time.monotonic() - start >= 0.5)
"""
NEHALEM = "+cx16,+popcnt,+sahf,+sse3,+sse4.1,+sse4.2,+ssse3"
HASWELL = NEHALEM + ",+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"
SKYLAKE = HASWELL + ",+avx512bw,+avx512cd,+avx512dq,+avx512f,+avx512vl"


@pytest.fixture
def call(tmp_path):
    (tmp_path / "scaling.py").write_text(KERNEL)
    (tmp_path / "step.py").write_text("FACTOR = 2")

    def run(script=CALL, **variables):
        plain = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
        environment = plain | {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull} | variables
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    return run


def test_kernel_follows_the_modules_that_it_imports_but_not_their_times(call, tmp_path):
    assert call() == "3.0 compiled"
    os.utime(tmp_path / "scaling.py", (0, 0))
    assert call() == "3.0 read"
    (tmp_path / "step.py").write_text("FACTOR = 4")
    assert call() == "6.0 compiled"


def test_kernel_runs_with_a_damaged_cache_or_none(call, tmp_path):
    (tmp_path / "__pycache__").write_text("Not a folder, so not even root can write in it.")
    assert call() == "3.0 compiled"
    spare = {"XDG_CACHE_HOME": str(tmp_path / "spare")}
    call(**spare)
    for path in tmp_path.rglob("*.nb?"):
        path.write_bytes(path.read_bytes()[:20])
    assert [call(**spare), call(**spare)] == ["3.0 compiled", "3.0 read"]


def test_of_processes_that_need_a_kernel_at_once_one_compiles_it(call):
    with ThreadPoolExecutor(3) as pool:
        printed = sorted(pool.map(call, [CALL] * 3))
    assert printed == ["3.0 compiled", "3.0 read", "3.0 read"]


def test_a_stuck_process_delays_only_its_own_kernel_and_not_for_ever(call, tmp_path):
    with turn_at("held", [tmp_path]):
        assert call(WAITING).split() == ["True", "False"]


def test_stored_kernel_returns_arrays_and_raises_without_importing_numba(call, tmp_path):
    (tmp_path / "scaling.py").write_text(RETURNING)
    assert [call(RETURNED), call(RETURNED)] == ["empty True", "empty False"]


@kernel
def _corner(values, shift=1):
    return values[0, 1] + shift


def test_each_kind_of_argument_gets_its_own_code():
    """Machine code would read another type or order of elements as if it were its own."""
    values = np.arange(12.0).reshape(3, 4)
    for given in (values, values.T, values[:, ::2], np.float32(values)):
        assert _corner(given) == given[0, 1] + 1
    assert _corner(values, shift=0.5) == 1.5


@pytest.mark.skipif(platform.machine() != "x86_64", reason="The levels are those of x86-64.")
def test_code_for_a_level_serves_another_model_of_cpu(call):
    assert call(NUMBA_CPU_NAME="x86-64-v2", NUMBA_CPU_FEATURES="") == "3.0 compiled"
    assert call(NUMBA_CPU_NAME="nehalem", NUMBA_CPU_FEATURES=NEHALEM) == "3.0 read"


@pytest.mark.parametrize(
    ("features", "levels"),
    [
        (SKYLAKE, "432"),
        (SKYLAKE.replace("+avx512vl", "-avx512vl"), "32"),
        (HASWELL.replace("+fma", "-fma"), "2"),
        ("+neon,+fp-armv8", ""),
    ],
)
def test_no_level_is_offered_to_a_cpu_that_lacks_part_of_it(features, levels):
    names = [name for _, name, _ in runnable_targets(("linux", "own", features))]
    assert names == [*(f"x86-64-v{level}" for level in levels), "own"]
