"""One step of a graph: a node, with the values and the earlier outputs that it takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.records import FileEntry, NodeRecord, input_files
from morphosphere.interfaces.engine.signature import REQUIRED, Field, NodeFunction, signature_of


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
