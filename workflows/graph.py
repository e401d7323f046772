"""A graph of nodes, as plain data that becomes a Nipype workflow."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.fingerprint import describe_file
from morphosphere.interfaces.engine.records import with_listed
from morphosphere.interfaces.engine.signature import NodeFunction
from morphosphere.io.companions import companion_files
from morphosphere.workflows.steps import Output, Step


@dataclass
class Graph:
    """Steps in the order they were added, which is an order they can run in."""

    steps: dict[str, Step] = field(default_factory=dict)

    def add(self, name: str, node: NodeFunction, /, **arguments: Any) -> Step:
        """An argument is a value, an earlier step's output, or a list of either."""
        if name in self.steps:
            raise InputError(f"the graph already has a step named {name}.")
        given = {key: value for key, value in arguments.items() if value is not None}
        self.steps[name] = Step(name, node, given)
        return self.steps[name]

    def leading_to(self, names: Iterable[str]) -> "Graph":
        """These steps, and all that they take anything from."""
        needed = set(names)
        for step in reversed(self.steps.values()):
            if step.name in needed:
                needed |= {item.step for _, item in step.links() if isinstance(item, Output)}
        return Graph({name: step for name, step in self.steps.items() if name in needed})

    def sources(self) -> list[Path]:
        """The files that come from outside the graph, with both halves of an image in two files."""
        files = (item for step in self.steps.values() for _, item in step.files())
        named = dict.fromkeys(item for item in files if isinstance(item, Path))
        return list(dict.fromkeys(p for path in named for p in (path, *companion_files(path))))

    def checksums(self) -> dict[Path, str]:
        """Of the files that come from outside the graph, and of those that they list."""
        files = ((known, item) for step in self.steps.values() for known, item in step.files())
        distinct = {(item, known.lists_files, known.folder): known for known, item in files}
        found: dict[Path, str] = {}
        for (item, *_), known in distinct.items():
            if isinstance(item, Path):
                found |= with_listed(item, describe_file(known, item))
        return found

    def to_nipype(self, name: str, base_dir: Path | str) -> Any:
        """A Nipype workflow that keeps each step in ``base_dir/name/step``."""
        from morphosphere.workflows.nipype_form import build_workflow

        return build_workflow(self.steps, name, Path(base_dir).absolute())
