"""Build a graph's Nipype workflow, and run it."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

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
    workflow.config["execution"]["stop_on_first_crash"] = True
    failed = []

    def watch(node: Any, status: str) -> None:
        if status == "start" and node.name in steps:
            on_step(node.name)
        elif status == "exception":
            failed.append(node)

    try:
        workflow.run("Linear", plugin_args={"status_callback": watch})
    except Exception as error:
        cause = (getattr(failed[0].interface, "failure", None) if failed else None) or error
        if failed and isinstance(cause, MorphosphereError):
            raise type(cause)(f"{failed[0].name}: {cause}") from None
        raise cause from None
