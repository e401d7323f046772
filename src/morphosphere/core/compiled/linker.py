"""Turn stored machine code into a function, with LLVM and numba's three C modules alone."""

import builtins
import ctypes
import pickle
import sys
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

from llvmlite import binding

from morphosphere.core.compiled.cache import MachineCode, numba_folder

_unpickled = cache(pickle.loads)


def linked(code: MachineCode) -> Callable[..., Any] | None:
    """None if the code needs a symbol that this process lacks, at which LLVM would abort."""
    functions = _runtime()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        jit=True
    )
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    if not all(map(binding.address_of_symbol, code.needs)):
        return None
    engine.add_object_file(binding.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    environment = functions.Environment({})
    environment.consts[:] = code.constants
    pointer = engine.get_global_value_address(code.environment)
    ctypes.c_void_p.from_address(pointer).value = id(environment)
    entry = engine.get_function_address(code.entry)
    function: Callable[..., Any] = functions.make_function(
        sys.modules[__name__], "kernel", "", entry, environment, (engine,)
    )
    return function


@cache
def _runtime() -> Any:
    """Tell LLVM the symbols that numba would, and return numba's maker of functions."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    functions, helpers = _extension("_dynfunc"), _extension("_helperlib")
    symbols = {
        f"numba_{name}": at for name, at in (helpers.c_helpers | functions.c_helpers).items()
    }
    for name, address in _extension("core.runtime._nrt_python").c_helpers.items():
        symbols[name if name.startswith("_") else f"NRT_{name}"] = address
    for name, value in vars(builtins).items():
        if isinstance(value, type) and issubclass(value, BaseException):
            symbols[f"PyExc_{name}"] = id(value)
    symbols["_Py_NoneStruct"] = id(None)
    if "numba" not in sys.modules:
        # Every returned array goes through this, and numba's own would import all of numba.
        symbols["numba_unpickle"] = ctypes.cast(_unpickle, ctypes.c_void_p).value
    for name, address in symbols.items():
        binding.add_symbol(name, address)
    return functions


def _extension(name: str) -> Any:
    """Python sets up a C module once, so a later import of numba gets this one's state."""
    if loaded := sys.modules.get(name := f"numba.{name}"):
        return loaded
    spec: Any = PathFinder.find_spec(name, [str(numba_folder().joinpath(*name.split(".")[1:-1]))])
    module = module_from_spec(spec)
    # Left there, it would never become an attribute of its package.
    sys.modules.pop(name, None)
    return module


@ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)  # type: ignore[untyped-decorator]
def _unpickle(address: int, size: int, _: int) -> object:
    return _unpickled(ctypes.string_at(address, size))
