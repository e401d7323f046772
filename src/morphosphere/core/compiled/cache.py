"""Where compiled kernels are kept. It differs from numba's own cache in five ways.

- Reading it does not import numba.
- It reads folders that it cannot write, such as those of an image.
- It takes code made for a level of x86-64 that this CPU has, whatever the CPU's model.
- An entry depends on every module of ours that the kernel's module imports.
- No two entries share an index, which jobs on different nodes would overwrite for each other.
"""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from morphosphere.core.compiled.turns import turn_at

# What each level needs, in LLVM's names, with the best level first.
_V2 = {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
LEVELS = {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64-v2": _V2}

_OWN_IMPORT = re.compile(r"^from (morphosphere[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = 32
# A system, a CPU's name, and its features as in "+avx,-fma".
Target = tuple[str, str, str]


class MachineCode(NamedTuple):
    """An object file, with the names of its function for Python and of that one's environment.

    ``constants`` fill the environment, and ``needs`` are the symbols that the file leaves open.
    """

    object_file: bytes
    entry: str
    environment: str
    constants: list[Any]
    needs: list[str]


class KernelCache:
    """One function's machine code on disk, in a file for each target and kind of arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._code = function, _code_digest(function.__module__)

    def stored(self, kinds: Hashable) -> Iterator[MachineCode]:
        """The undamaged code that this CPU can run, with the best first."""
        for target in runnable_targets(own_target()):
            name = self._name(kinds, target)
            for place in self._places():
                with suppress(OSError):
                    content = (place / name).read_bytes()
                    checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                    if checksum == hashlib.sha256(pickled).digest():
                        yield pickle.loads(pickled)

    def store(self, kinds: Hashable, code: MachineCode) -> None:
        """In the first place that takes it. With none, the next process compiles it again."""
        name, pickled = self._name(kinds, own_target()), pickle.dumps(code)
        for place in self._places():
            draft = place / f"{name}.{os.urandom(8).hex()}"
            try:
                place.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(hashlib.sha256(pickled).digest() + pickled)
                draft.replace(place / name)
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()

    def turn(self, kinds: Hashable) -> AbstractContextManager[None]:
        """Meanwhile no other process compiles this code."""
        return turn_at(self._name(kinds, own_target()), self._places())

    def _places(self) -> list[Path]:
        """``NUMBA_CACHE_DIR``, the package itself, and then the user's cache."""
        chosen = os.environ.get("NUMBA_CACHE_DIR")
        # Path.expanduser raises for a user who has no home.
        home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
        return [
            *([Path(chosen, "morphosphere")] if chosen else []),
            Path(self._function.__code__.co_filename).parent / "__pycache__",
            *([home / "numba/morphosphere"] if home.is_absolute() else []),
        ]

    def _name(self, kinds: Hashable, target: Target) -> str:
        key = _digest(self._code, self._function.__qualname__, kinds, target, _toolchain())
        return f"{self._function.__name__}-{target[1]}-{key[:24]}.nbc"


@cache
def own_target() -> Target:
    """What numba compiles for: this CPU, unless numba's variables name another."""
    from llvmlite import binding

    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    name = os.environ.get("NUMBA_CPU_NAME", binding.get_host_cpu_name())
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if name == "generic" else features)
    return binding.get_process_triple(), name, features


def runnable_targets(own: Target) -> list[Target]:
    """The levels that a CPU has, best first, and then the CPU itself."""
    system, _, features = own
    present = {name[1:] for name in features.split(",") if name.startswith("+")}
    return [*((system, level, "") for level, needs in LEVELS.items() if needs <= present), own]


@cache
def numba_folder() -> Path:
    """Where numba is installed, found without importing it."""
    if not ((spec := find_spec("numba")) and spec.origin):
        raise ModuleNotFoundError("No module named 'numba'")
    return Path(spec.origin).parent


@cache
def _toolchain() -> str:
    own = map(Path(__file__).with_name, ("compiler.py", "lane_type.py"))
    files = numba_folder() / "_version.py", *own
    return _digest(sys.implementation.cache_tag, *(file.read_bytes() for file in files))


@cache
def _code_digest(module: str) -> str:
    """Steps and constants from other modules are compiled into a kernel."""
    source = Path(sys.modules[module].__file__ or "").read_text("utf-8")
    imported = []
    for origin, names in _OWN_IMPORT.findall(source):
        imported += [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
    return _digest(module, source, *(_code_digest(m) for m in imported if m in sys.modules))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
