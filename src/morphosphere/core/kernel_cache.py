"""Where compiled kernels are kept. It differs from numba's own cache in four ways.

- It reads folders that it cannot write, such as those of an image.
- It takes code made for a level of x86-64 that this CPU has, whatever the CPU's model.
- An entry depends on every module of ours that the kernel's module imports.
- No two entries share an index, which jobs on different nodes would overwrite for each other.
"""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pickle import UnpicklingError
from typing import Any

import numba
from numba.core import caching
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

# What each level needs, in LLVM's names, with the best level first.
_V2 = {"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
LEVELS = {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64-v2": _V2}

_OWN_IMPORT = re.compile(r"^from (morphosphere[\w.]*) import", re.MULTILINE)
_UNREADABLE = (OSError, EOFError, UnpicklingError)
# A system, a CPU's name, and its features as in "+avx,-fma".
Target = tuple[str, str, str]


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One function's compiled code on disk, behind the methods that numba calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._code = _code_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The stored code that suits this CPU best, from the first place that has it; or None."""
        # Loading needs only numba's runtime. Its compiler is slow to import, and loads on a miss.
        rtsys.initialize(context)
        for target in runnable_targets(context.codegen().magic_tuple()):
            for place in self._places():
                with suppress(*_UNREADABLE):
                    if stored := self._entry(place, signature, target).load(target):
                        return CompileResult._rebuild(context, *stored)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """To the first place that takes it. With none, the next process compiles it again."""
        if compiled.library.has_dynamic_globals:
            return
        target = compiled.codegen.magic_tuple()
        for place in self._places():
            with suppress(OSError):
                place.ensure_cache_path()
                entry = self._entry(place, signature, target)
                entry.flush()
                entry.save(target, compiled._reduce())
                return

    def _places(self) -> list[Any]:
        kinds = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        chosen = [caching.UserProvidedCacheLocator] if numba.config.CACHE_DIR else []
        return [kind(self.function, inspect.getfile(self.function)) for kind in chosen + kinds]

    def _entry(self, place: Any, signature: Any, target: Target) -> Any:
        versions = (numba.__version__, sys.implementation.cache_tag)
        key = _digest(self._code, self.function.__qualname__, str(signature), target, versions)
        name = f"{self.function.__name__}-{target[1]}-{key[:24]}"
        return caching.IndexDataCacheFile(place.get_cache_path(), name, key)


def keep_on_disk(compiled: Any) -> None:
    """Give a function that numba compiles our cache, for which numba has no public way."""
    compiled._cache = KernelCache(compiled.py_func)


def runnable_targets(own: Target) -> list[Target]:
    """The levels that a CPU has, best first, and then the CPU itself."""
    system, _, features = own
    present = {name[1:] for name in features.split(",") if name.startswith("+")}
    return [*((system, level, "") for level, needs in LEVELS.items() if needs <= present), own]


@cache
def _code_digest(module: str) -> str:
    """Steps and constants from other modules are compiled into a kernel."""
    source = inspect.getsource(sys.modules[module])
    return _digest(module, source, *map(_code_digest, _OWN_IMPORT.findall(source)))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
