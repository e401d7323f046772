"""Compile a kernel with numba, without the work whose result is never used."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from morphosphere.core.compiled.cache import MachineCode, own_target

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
_FOR_PYTHON = "_ZN7cpython"
# numba's types and its table of compiled functions do not keep these alive.
_dispatchers: list[Any] = []

type_of = numba.typeof


def step_type(function: Callable[..., Any], **options: bool) -> Any:
    """What numba takes a step for, when a kernel names it."""
    step = numba.njit(function, no_cpython_wrapper=True, **_OPTIONS, **options)
    _dispatchers.append(step)
    return type_of(step)


def compiled(
    function: Callable[..., Any], types: tuple[Any, ...]
) -> tuple[Callable[..., Any], MachineCode | None]:
    """A function for these types, and its code unless that serves this process alone."""
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    _dispatchers.append(dispatcher)
    with global_compiler_lock, _economising():
        dispatcher.compile(types)
        result = dispatcher.overloads[types]
        library, names = result.library, result.fndesc
        if library.has_dynamic_globals or result.codegen.magic_tuple()[1] != own_target()[1]:
            return result.entry_point, None
        module = library._final_module
        declared = [
            s.name for s in (*module.functions, *module.global_variables) if s.is_declaration
        ]
        return result.entry_point, MachineCode(
            library._get_compiled_object(),
            names.llvm_cpython_wrapper_name,
            names.env_name,
            list(result.environment.consts),
            [name for name in declared if not name.startswith("llvm.")],
        )


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """numba makes one for each step, and for each NumPy function that a step calls."""

    def _optimize_functions(self, module: Any) -> None:
        """numba would build a whole optimiser for each function that is merely declared."""
        module.data_layout = self.codegen._data_layout
        defined = [function for function in module.functions if not function.is_declaration]
        super()._optimize_functions(SimpleNamespace(functions=defined))

    def _finalize_final_module(self) -> None:
        """Only what Python calls needs machine code; the rest is copied into its callers."""
        if any(function.name.startswith(_FOR_PYTHON) for function in self._final_module.functions):
            super()._finalize_final_module()
        else:
            self._finalized = True


@contextmanager
def _economising() -> Iterator[None]:
    """Meanwhile numba uses our libraries, and Python does not search its objects for cycles."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        cpu_target.target_context.refresh()
        codegen = cpu_target.target_context.codegen()
        set_env, is_defined = codegen.set_env, codegen._engine.is_symbol_defined
        codegen._library_class = _Library
        codegen.set_env = lambda name, value: is_defined(name) and set_env(name, value)
        try:
            yield
        finally:
            del codegen._library_class, codegen.set_env
    finally:
        if was_collecting:
            gc.enable()
