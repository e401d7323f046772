"""The one way to compile an inner loop.

numba takes longer to load than most commands take to run, so only compiling imports it.
"""

import inspect
import threading
from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from morphosphere.core.compiled.cache import KernelCache

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_PLAIN = (int, float, complex, str, np.number, np.bool_, type(None))
_ONE_AT_A_TIME = threading.RLock()


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile on first call and cache on disk. Kernels release the GIL, so threads share work."""
    return cast("Callable[Arguments, Result]", Kernel(function))


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a small step that only kernels call."""
    return cast("Callable[Arguments, Result]", KernelStep(function, forceinline=True))


class KernelStep:
    """A function that kernels can call, and whose code becomes part of theirs."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        self.function, self._options = function, options
        update_wrapper(cast("Any", self), function)

    @cached_property
    def _numba_type_(self) -> Any:
        from morphosphere.core.compiled.compiler import step_type

        return step_type(self.function, **self._options)


class Kernel(KernelStep):
    """A step that Python can call too. It has machine code for each set of argument types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache, self._count = KernelCache(function), function.__code__.co_argcount
        self._ready: dict[object, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if named or len(arguments) != self._count:
            bound = inspect.signature(self.function).bind(*arguments, **named)
            bound.apply_defaults()
            arguments = bound.args
        if (kinds := tuple(map(_kind, arguments))) not in self._ready:
            with _ONE_AT_A_TIME:
                if kinds not in self._ready:
                    self._ready[kinds] = self.prepare(kinds, arguments)
        return self._ready[kinds](*arguments)

    def prepare(self, kinds: object, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        """The code for such arguments, from disk if it is there."""
        if function := self._stored(kinds):
            return function
        with self._cache.turn(kinds):
            if function := self._stored(kinds):
                return function
            from morphosphere.core.compiled.compiler import type_of

            return self.compile(kinds, tuple(map(type_of, arguments)))

    def _stored(self, kinds: object) -> Callable[..., Any] | None:
        from morphosphere.core.compiled.linker import linked

        return next(filter(None, map(linked, self._cache.stored(kinds))), None)

    def compile(self, kinds: object, types: tuple[Any, ...]) -> Callable[..., Any]:
        """Compile for numba's types of such arguments, and store the code."""
        from morphosphere.core.compiled.compiler import compiled

        function, code = compiled(self.function, types)
        if code:
            self._cache.store(kinds, code)
        return function


def _kind(value: Any) -> object:
    """All that numba's type of a value depends on. Machine code does not check its arguments."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        order = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        return type(value), value.dtype, value.ndim, order, flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    if isinstance(value, _PLAIN) and not (type(value) is int and value >= 1 << 63):
        return type(value)
    from morphosphere.core.compiled.compiler import type_of

    return str(type_of(value))
