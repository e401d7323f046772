"""Arguments for every node, with a module for each area.

A module has ``EXAMPLES``, by node, and ``write_inputs(folder)``, which returns files by name.
A value that starts with @ names one of those files.
"""

import importlib
import pkgutil

AREAS = [importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)]
EXAMPLES = {node: arguments for area in AREAS for node, arguments in area.EXAMPLES.items()}
