"""A graph of nodes, as plain data that becomes a Nipype workflow."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.fingerprint import describe_file
from morphosphere.interfaces.engine.records import FileEntry, NodeRecord, input_files, with_listed
from morphosphere.interfaces.engine.signature import REQUIRED, Field, NodeFunction, signature_of
from morphosphere.io.companions import companion_files


class Output(NamedTuple):
    """One output of one step, to be passed to a later step."""

    step: str
    name: str


@dataclass(frozen=True)
class Step:
    """A node with its arguments. ``step["name"]`` is one of its outputs."""

    name: str
    node: NodeFunction
    arguments: dict[str, Any]

    def __getitem__(self, output: str) -> Output:
        names = [known.name for known in signature_of(self.node).outputs]
        if output not in names:
            raise InputError(f"{self.name} has no output {output!r}; it has {', '.join(names)}.")
        return Output(self.name, output)

    @property
    def command(self) -> str:
        """The name of its node, as stored in provenance."""
        return signature_of(self.node).command

    def bound(self) -> dict[str, Any]:
        """Every input with its value, of a step that takes nothing from another."""
        return signature_of(self.node).bind(self.arguments)

    def links(self) -> Iterator[tuple[Field, Any]]:
        """Every file that the step reads, and every value that it takes from an earlier step."""
        for known in signature_of(self.node).inputs:
            value = self.arguments.get(known.name, [])
            items = value if isinstance(value, list) else [value]
            if known.kind is Path:
                yield from (
                    (known, i if isinstance(i, Output) else Path(i).absolute()) for i in items
                )
            elif any(isinstance(item, Output) for item in items):
                yield from ((known, item) for item in items)

    def files(self) -> Iterator[tuple[Field, Path | Output]]:
        """The links that are files."""
        return ((known, item) for known, item in self.links() if known.kind is Path)

    def read_in(self, record: NodeRecord) -> Iterator[tuple[Field, Path | Output, FileEntry]]:
        """Each of its files, with what the record of its run says of that."""
        for (known, item), file in zip(self.files(), input_files(record["Inputs"]), strict=True):
            yield known, item, file

    def parameters(self) -> dict[str, Any]:
        """The inputs that are no links, with defaults filled in."""
        linked = {known.name for known, _ in self.links()}
        return {
            known.name: known.converted(value)
            for known in signature_of(self.node).inputs
            if known.kind is not Path and known.name not in linked
            if (value := self.arguments.get(known.name, known.default)) is not REQUIRED
        }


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

        return build_workflow(self, name, Path(base_dir).absolute())
