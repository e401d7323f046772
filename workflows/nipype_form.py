"""A graph's steps as Nipype's nodes: connected into a workflow, or run one by one."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from nipype.interfaces.base import isdefined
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
    """Run in this process, with each step in ``folder/step``. Raises the first failure.

    A workflow would alternate between hemispheres, and so hold the meshes of both in memory. It
    would also read each result back from disk for every step that takes it.
    """
    logging.getLogger("nipype").handlers = [logging.NullHandler()]
    logging.getLogger("nipype").propagate = False
    outputs: dict[str, Any] = {}

    def given(value: Any) -> Any:
        if isinstance(value, list):
            return list(filter(isdefined, map(given, value)))
        return getattr(outputs[value.step], value.name) if isinstance(value, Output) else value

    for name, step in steps.items():
        on_step(name)
        node = CheckedNode(nipype_interface(step.node)(), name, base_dir=str(folder))
        try:
            for key, value in step.arguments.items():
                setattr(node.inputs, key, given(value))
            outputs[name] = node.run_alone()
        except MorphosphereError as error:
            raise type(error)(f"{name}: {error}") from None
