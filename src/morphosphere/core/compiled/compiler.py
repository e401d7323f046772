"""Compile a kernel with numba, and take out its machine code."""

from collections.abc import Callable
from typing import Any

import numba

from morphosphere.core.collector import without_collecting
from morphosphere.core.compiled import lane_type  # noqa: F401
from morphosphere.core.compiled.cache import MachineCode, own_target

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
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
    with without_collecting():
        dispatcher.compile(types)
    result = dispatcher.overloads[types]
    library, names = result.library, result.fndesc
    if library.has_dynamic_globals or result.codegen.magic_tuple()[1] != own_target()[1]:
        return result.entry_point, None
    symbols = (*library._final_module.functions, *library._final_module.global_variables)
    return result.entry_point, MachineCode(
        library._get_compiled_object(),
        names.llvm_cpython_wrapper_name,
        names.env_name,
        list(result.environment.consts),
        [s.name for s in symbols if s.is_declaration and not s.name.startswith("llvm.")],
    )
