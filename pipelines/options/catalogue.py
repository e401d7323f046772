"""All options and measures, gathered from each analysis's ``options`` module."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from morphosphere.pipelines.options.common import SECTIONS, Options
from morphosphere.pipelines.options.declaration import Measure, Option, declared_in
from morphosphere.pipelines.registry import ANALYSES

_MODULES = {a: import_module(f"morphosphere.pipelines.analyses.{a}.options") for a in ANALYSES}
_OWN = [module.OPTIONS for module in _MODULES.values()]
# By analysis. The first of each is its default.
MEASURES_OF: dict[str, dict[str, Measure]] = {a: own.MEASURES for a, own in _MODULES.items()}


@dataclass(frozen=True)
class AppOptions(*_OWN):  # type: ignore[misc]
    """Every analysis's options in one, so that each finds its own in what it is passed."""


def _catalogue() -> dict[str, Option]:
    declared = [option for owner in (Options, *_OWN) for option in declared_in(owner)]
    places = {option.name: place for place, option in enumerate(declared)}
    if len(places) < len(declared):
        raise TypeError("two analyses declare an option of the same name.")
    declared.sort(
        key=lambda o: (SECTIONS.index(o.section.split(",")[0]), places[o.after or o.name])
    )
    options = {option.name: option for option in declared}
    listing = (f"For {analysis}: {', '.join(own)}." for analysis, own in MEASURES_OF.items())
    options["measure"] = replace(
        options["measure"],
        help=" ".join([*listing, options["measure"].help]),
        choices=tuple(dict.fromkeys(name for own in MEASURES_OF.values() for name in own)),
    )
    return options


OPTIONS = _catalogue()
DEFAULTS = {name: option.default for name, option in OPTIONS.items() if not option.positional}


def option_names(*sections: str) -> list[str]:
    """Those under the headings of --help that begin with these words."""
    heading = re.compile(rf"(?:{'|'.join(sections)})\b")
    return [name for name in DEFAULTS if heading.match(OPTIONS[name].section) and name != "config"]


def settings_of(options: Options) -> dict[str, Any]:
    """The options that decide what becomes of a scan, as against which scans and how fast."""
    choosing = ("analyses", "participant_label", "session_label")
    names = option_names("inputs", "participant level")
    return {name: getattr(options, name) for name in names if name not in choosing}


def option_words(options: Options, names: Iterable[str]) -> list[str]:
    """Those that were stated, as words that mean the same in any folder and with no TOML file."""
    words = []
    for name in filter(options.stated.__contains__, names):
        words += words_of(name, getattr(options, name))
    return words


def words_of(name: str, value: Any) -> list[str]:
    """What gives an option this value on the command line."""
    flag, items = OPTIONS[name].flag, value if isinstance(value, list) else [value]
    if isinstance(value, bool):
        return [flag] if value else []
    return [f"{flag}={item}" for item in items]
