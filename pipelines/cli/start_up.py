"""Settings of the whole process, which a command may choose and a library may not."""

import atexit
import gc
import importlib
import sys
from functools import cache
from importlib.util import LazyLoader, find_spec, module_from_spec

from morphosphere.core.collector import keep_freed_memory

# nibabel imports the first and SciPy the others, in a tenth of a second, and we use none.
_UNUSED = ("urllib.request", "numpy.f2py", "numpy.testing")


@cache
def spare_housekeeping() -> None:
    """Search for no cycles among what imports make, nor at exit, and keep freed arrays' pages."""
    modules = 0

    def set_aside_imported(*_: object) -> None:
        nonlocal modules
        if modules != (modules := len(sys.modules)):
            gc.freeze()

    gc.callbacks.append(set_aside_imported)
    atexit.register(gc.freeze)
    keep_freed_memory()


def defer_unused_modules() -> None:
    """Each loads only if something in it is asked for."""
    for name in _UNUSED:
        if name not in sys.modules and (spec := find_spec(name)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            package, _, part = name.rpartition(".")
            setattr(importlib.import_module(package), part, module)
