"""The one way to compile an inner loop."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

from morphosphere.core.kernel_cache import keep_on_disk

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile on first call and cache on disk. Kernels release the GIL, so threads share work."""
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", fastmath={"contract"}, no_cfunc_wrapper=True
    )
    keep_on_disk(compiled)
    return cast("Callable[Arguments, Result]", compiled)


def inlined(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a small step that only kernels call."""
    compiled = numba.njit(
        function,
        error_model="numpy",
        fastmath={"contract"},
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )
    return cast("Callable[Arguments, Result]", compiled)
