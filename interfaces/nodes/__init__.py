"""One node per module: a typed function of the same name that reads, calls a method and writes.

Nodes import their methods when called, so that the command line can list them all at once.
"""

import importlib
from pathlib import Path

from morphosphere.interfaces.engine.signature import NodeFunction


def node_names() -> list[str]:
    """In alphabetical order, without importing any."""
    return sorted(file.stem for file in Path(__file__).parent.glob("[a-z]*.py"))


def node_named(name: str) -> NodeFunction:
    """By its module's name, such as sphere_map."""
    function: NodeFunction = getattr(importlib.import_module(f"{__name__}.{name}"), name)
    return function
