"""Errors that are meant for the user, and are shown without a traceback."""

from collections.abc import Iterable


class MorphosphereError(Exception):
    """A failure whose message says what is wrong and what to do."""


class InputError(MorphosphereError, ValueError):
    """The data or a parameter cannot be used as given."""


class ConvergenceError(MorphosphereError, RuntimeError):
    """An iterative method stopped short of a usable result."""


def some_of(items: Iterable[object], most: int = 8) -> str:
    """List the first few items for a message, and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
