"""Read a node's inputs and outputs from its typed function. Every front is built from this."""

import inspect
import os
import shlex
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Union

from morphosphere.core.errors import InputError

NodeFunction = Callable[..., Any]
REQUIRED: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class ListsFiles:
    """Marks a table whose columns name further files, relative to it. An output's lie beside it.

    An ``optional`` one may hold its values itself. The files of a ``private`` one stay out of the
    node's record, which then has one checksum for them all.
    """

    columns: tuple[str, ...]
    optional: bool = False
    private: bool = False

    def applies_to(self, path: Path) -> bool:
        """Whether the table is to have the first of the columns."""
        from morphosphere.io.table_heads import has_column

        return not self.optional or has_column(path, self.columns[0])


@dataclass(frozen=True)
class Folder:
    """Marks a folder that stands for these files in it. The node gets the path of the first."""

    files: tuple[str, ...]

    def first(self, path: Path) -> Path:
        """The folder may be named by any of its files."""
        return (path.parent if path.name in self.files else path) / self.files[0]


MODEL_FOLDER = Folder(("model.json", "model.npz"))
_NOTES = {str: "help", ListsFiles: "lists_files", Folder: "folder"}


@dataclass(frozen=True)
class Field:
    """One input or output: a Path, int, float, bool or str, or a list of one of them."""

    name: str
    kind: type
    help: str = ""
    many: bool = False
    optional: bool = False
    choices: tuple[str, ...] = ()
    default: Any = REQUIRED
    positional: bool = False
    lists_files: ListsFiles | None = None
    folder: Folder | None = None

    @property
    def flag(self) -> str:
        """As the command line spells it."""
        return "--" + self.name.replace("_", "-")

    def converted(self, value: Any) -> Any:
        """The value in this field's type. Paths become absolute, but links keep their names."""
        if value is None:
            if not self.optional:
                raise InputError(f"{self.name} is required.")
            return None
        if self.many:
            values = value if isinstance(value, list | tuple) else [value]
            return [self._converted_item(item) for item in values]
        return self._converted_item(value)

    def _converted_item(self, value: Any) -> Any:
        if self.choices and value not in self.choices:
            raise InputError(
                f"{self.name} must be one of {', '.join(self.choices)}, not {value!r}."
            )
        if self.kind in (int, bool) and self.kind(value) != value:
            raise InputError(f"{self.name} must be of type {self.kind.__name__}, not {value!r}.")
        return self.file(value) if self.kind is Path else self.kind(value)

    def file(self, value: Path | str) -> Path:
        """The file that a path stands for."""
        if not isinstance(value, str | os.PathLike):
            raise InputError(
                f"{self.name} must be a file's path, not a {type(value).__name__}, since a node "
                "records the files that it reads. Save it first."
            )
        path = (value if isinstance(value, Path) else Path(value)).absolute()
        if not self.folder:
            return path
        if not os.path.lexists(first := self.folder.first(path)):
            raise InputError(f"{self.name} must be a folder with {first.name}, but {path} is not.")
        return first


@dataclass(frozen=True)
class Signature:
    """What a node takes and gives. ``out_dir`` is not among the inputs: each front supplies it."""

    function: NodeFunction
    inputs: tuple[Field, ...]
    outputs: tuple[Field, ...]

    @property
    def command(self) -> str:
        """The name of its subcommand, by which provenance knows it too."""
        return self.function.__name__.replace("_", "-")

    @property
    def class_name(self) -> str:
        """The name of its Nipype interface and its Pydra task."""
        return self.function.__name__.title().replace("_", "")

    @property
    def description(self) -> str:
        """The function's docstring, which is every front's help."""
        return inspect.getdoc(self.function) or ""

    def bind(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Every input, with defaults filled in and types settled."""
        if unknown := set(arguments) - {field.name for field in self.inputs}:
            raise InputError(f"{self.command} has no input named {', '.join(sorted(unknown))}.")
        return {
            field.name: field.converted(
                arguments.get(field.name, None if field.default is REQUIRED else field.default)
            )
            for field in self.inputs
        }

    def command_line(self, arguments: Mapping[str, Any]) -> str:
        """The subcommand that does the same, quoted for a shell."""
        words, options = ["morphosphere", self.command], []
        for field in self.inputs:
            value = arguments.get(field.name)
            if value is None or value is False or value == []:
                continue
            items = [str(item) for item in (value if field.many else [value])]
            if field.positional:
                words += items
            elif field.kind is bool or field.many:
                options += [field.flag, *(items if field.many else [])]
            else:
                options.append(f"{field.flag}={value}")
        return shlex.join([*words, *options, "--out-dir=."])


@cache
def signature_of(function: NodeFunction) -> Signature:
    """Read from the function's annotations and from those of the tuple that it returns."""
    hints = typing.get_type_hints(function, include_extras=True)
    inputs = tuple(
        field_of(
            name,
            hints[name],
            default=parameter.default,
            positional=parameter.kind is not parameter.KEYWORD_ONLY,
        )
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "out_dir"
    )
    returned = typing.get_type_hints(hints["return"], include_extras=True)
    return Signature(function, inputs, tuple(field_of(*item) for item in returned.items()))


def field_of(name: str, hint: Any, **known: Any) -> Field:
    """What a type annotation says of an input or output, beside what is already ``known``."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        notes = {_NOTES[type(note)]: note for note in parts[1:]}
        return field_of(name, parts[0], **(notes | known))
    if origin in (Union, types.UnionType):
        (kind,) = (part for part in parts if part is not types.NoneType)
        return field_of(name, kind, optional=True, **known)
    if origin is list:
        return field_of(name, parts[0], many=True, **known)
    if origin is Literal:
        return Field(name, str, choices=parts, **known)
    if hint not in (Path, int, float, bool, str):
        raise TypeError(f"{name} has type {hint}; nodes take Path, int, float, bool and str.")
    return Field(name, hint, **known)
