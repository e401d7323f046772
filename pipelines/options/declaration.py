"""How an option and a measure are declared."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_origin

from morphosphere.interfaces.engine.signature import REQUIRED, Field, field_of, signature_of
from morphosphere.interfaces.nodes import node_named
from morphosphere.pipelines.options.arguments import argument_settings, bounded, full_path

NEVER_NEGATIVE = "Never negative."


class Measure(NamedTuple):
    """What a model can test. ``depends_on`` has the choices that affect it and not the others."""

    suffix: str
    desc: str
    units: str
    description: str
    sign: str = NEVER_NEGATIVE
    depends_on: tuple[str, ...] = ()
    is_vector: bool = False


class Choice(NamedTuple):
    """A way of processing, stored under ``key``, that must be the same for everyone in a model.

    ``remedy`` makes it so; an option's choice needs none. ``recorded`` turns that option's value
    into the stored one. --allow-mixed-reconstructions lets a choice ``of_source`` differ.
    ``unrecorded`` is the value of a scan that records none.
    """

    key: str
    title: str
    remedy: str = ""
    recorded: Callable[[Any], Any] = lambda value: value
    of_source: bool = False
    unrecorded: str = "not recorded"


@dataclass(frozen=True)
class Option(Field):
    """An input of the app. The parser, TOML files and the Boutiques descriptor all follow it.

    ``read`` turns a word into its value; if it ``reads_path``, it also takes a folder to start
    from. If it ``names_model``, any value but the default enters a model's name. The participant
    level records it as ``choice``. In --help and in a job's words it stands ``after`` another
    option, if it names one. Users know it by another name if it is ``spelled`` so.
    """

    section: str = ""
    metavar: str | None = None
    between: tuple[float, float] | None = None
    read: Callable[..., Any] | None = None
    names_model: bool = False
    choice: Choice | None = None
    after: str | None = None
    reads_path: bool = False
    spelled: str | None = None

    @property
    def flag(self) -> str:
        """As the command line spells it."""
        return f"--{self.spelled}" if self.spelled else super().flag

    @property
    def reader(self) -> Callable[..., Any]:
        """What reads a word. That of a path also takes the folder from which it starts."""
        if self.between:
            return bounded(self.kind, *self.between)
        return self.read or (full_path if self.kind is Path else self.kind)

    def add_to(self, add_argument: Callable[..., object]) -> None:
        """Add it to a parser, or to a group of one."""
        settings, spellings = argument_settings(self), [self.flag]
        if self.kind is not bool:
            settings |= {"type": self.reader, "metavar": self.metavar}
        if self.spelled:
            settings["dest"] = self.name
        if self.flag.endswith("-label"):  # Other BIDS apps are called with underscores.
            spellings.append(f"--{self.name}")
        add_argument(*([self.name] if self.positional else spellings), **settings)


def section(title: str) -> Callable[..., Any]:
    """A function that declares a dataclass's field as an option under this heading of --help.

    It takes the help, the metavar and any other field of ``Option``. With ``like="NODE.INPUT"``,
    the help, default and choices that it is not given are those of that node's input.
    """

    def declare(help: str = "", metavar: str | None = None, **others: Any) -> Any:
        given = {"section": title, "help": help, "metavar": metavar}
        return dataclasses.field(metadata={k: v for k, v in given.items() if v} | others)

    return declare


def declared_in(owner: type) -> Iterator[Option]:
    """The options that this dataclass adds to those that it inherits."""
    for field in dataclasses.fields(owner):
        if field.metadata and field.name in owner.__annotations__:
            yield _option(field.name, field.type, **field.metadata)


def _option(name: str, hint: Any, like: str = "", **given: Any) -> Option:
    # What has a reader of its own may be of any type; to every front it is text.
    is_text = "read" in given and get_origin(hint) is not list
    typed = field_of(name, str if is_text else hint)
    known: dict[str, Any] = vars(typed) | {"default": [] if typed.many else None}
    if typed.kind is bool:
        known["default"] = False
    if like:
        node, _, input_name = like.partition(".")
        inputs = {field.name: field for field in signature_of(node_named(node)).inputs}
        model = inputs[input_name or name]
        known |= {"help": model.help, "choices": model.choices}
        if model.default not in (REQUIRED, None):
            known["default"] = model.default
    option = Option(**known | given)
    if option.choice and not option.choice.remedy:
        remedy = option.flag if option.kind is bool else f"the same {option.flag}"
        return dataclasses.replace(option, choice=option.choice._replace(remedy=remedy))
    return option
