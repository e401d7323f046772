"""Build a graph's Nipype workflow, and run it."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from networkx import lexicographical_topological_sort
from nipype.pipeline import engine

from morphosphere.core.errors import MorphosphereError
from morphosphere.interfaces.nipype import CheckedNode, Gather, nipype_interface
from morphosphere.workflows.steps import Output, Step

_EXECUTION = {
    "check_version": False,
    "create_report": False,  # It would hold the whole environment.
    "crashfile_format": "txt",
    "remove_unnecessary_outputs": False,
    "use_relative_paths": True,  # A copied work folder must not point into the original.
}


def build_workflow(steps: Mapping[str, Step], name: str, base_dir: Path) -> Any:
    """A node for each step, and one more for each list that gathers several outputs."""
    workflow = engine.Workflow(name, base_dir=str(base_dir))
    workflow.config["execution"] = _EXECUTION | {"crashdump_dir": str(base_dir / name)}
    nodes = {step: CheckedNode(nipype_interface(s.node)(), step) for step, s in steps.items()}
    workflow.add_nodes(list(nodes.values()))
    links = []

    def feed(node: Any, key: str, value: Any) -> None:
        if isinstance(value, Output):
            links.append((nodes[value.step], node, [(value.name, key)]))
        elif isinstance(value, list) and any(isinstance(item, Output) for item in value):
            merge = CheckedNode(Gather(len(value)), f"{node.name}_{key}")
            links.append((merge, node, [("out", key)]))
            for index, item in enumerate(value, 1):
                feed(merge, f"in{index}", item)
        else:
            setattr(node.inputs, key, value)

    for step in steps.values():
        for key, value in step.arguments.items():
            feed(nodes[step.name], key, value)
    workflow.connect(links)
    return workflow


def run_graph(steps: Mapping[str, Step], folder: Path, on_step: Callable[[str], None]) -> None:
    """Run in this process, with each step in ``folder/step``. Raises the first failure."""
    logging.getLogger("nipype").handlers = [logging.NullHandler()]
    logging.getLogger("nipype").propagate = False
    workflow = build_workflow(steps, folder.name, folder.parent)
    plugin = _InOrder(list(steps), on_step)
    try:
        workflow.run(plugin)
    except Exception as error:
        failed = plugin.latest
        cause = (getattr(failed.interface, "failure", None) if failed else None) or error
        if failed and isinstance(cause, MorphosphereError):
            raise type(cause)(f"{failed.name}: {cause}") from None
        raise cause from None


class _InOrder:
    """A Nipype plugin that runs the steps as they were added, and stops at a failure.

    Linear would alternate between hemispheres, and so hold the meshes of both in memory.
    """

    plugin_args = None

    def __init__(self, names: list[str], on_step: Callable[[str], None]) -> None:
        self._places, self._on_step = {name: k for k, name in enumerate(names)}, on_step
        self.latest: Any = None

    def run(self, graph: Any, config: Any, updatehash: bool = False) -> None:
        order = lexicographical_topological_sort(graph, lambda n: self._places.get(n.name, -1))
        for node in order:
            self.latest = node
            if node.name in self._places:
                self._on_step(node.name)
            node.run(updatehash=updatehash)
