"""What every command's parser is made of."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.signature import REQUIRED, Field


class Parser(argparse.ArgumentParser):
    """Complains in one line, and takes no abbreviation that a later option could make ambiguous."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options
        )

    def error(self, message: str) -> NoReturn:
        """Raise it as an InputError, where argparse would print its usage and exit."""
        raise InputError(f"{message}. See `{self.prog} --help`.")


def help_of(field: Field) -> str:
    """Its help, followed by its default if it has one."""
    if field.kind is bool or field.default in (REQUIRED, None, "", []):
        return field.help
    return f"{field.help} Default: {field.default}."


def argument_settings(field: Field) -> dict[str, Any]:
    """The keywords of ``add_argument``. With no default there, parsing shows what was given."""
    settings: dict[str, Any] = {"help": help_of(field).replace("%", "%%")}
    settings["default"] = argparse.SUPPRESS
    if field.kind is bool:
        return settings | {"action": "store_true"}
    if field.many:
        settings |= {"nargs": "+", "action": "extend"}
    return settings | {"type": field.kind, "choices": field.choices or None}


def full_path(text: str, folder: Path = Path()) -> Path:
    """A relative path starts from ``folder``."""
    return (folder / Path(text).expanduser()).absolute()


def bounded(kind: type, least: float, most: float = math.inf) -> Callable[[str], Any]:
    """A reader of numbers that refuses those outside the limits."""

    def number(text: str) -> Any:
        if not least <= (value := kind(text)) <= most:
            limits = f"{least} or more" if most == math.inf else f"{least} to {most}"
            raise argparse.ArgumentTypeError(f"must be {limits}, not {text}")
        return value

    number.__name__ = kind.__name__
    return number
