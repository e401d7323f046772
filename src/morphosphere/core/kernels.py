"""The one way to compile an inner loop."""

import contextlib
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile on first call and cache on disk. Kernels release the GIL, so threads share work.

    numba's cache watches only the kernel's own file: after editing a kernel that another file's
    kernel calls, delete the ``__pycache__`` folders.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath={"contract"})
    # With no writable cache folder numba raises here; the kernel then compiles in each process.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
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
