"""What a benchmark declares."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

SIZES = ("small", "usual", "large")


class Peer(NamedTuple):
    """``run`` is a function like a case's own that also writes its result, or a shell command.

    Braces in a command name the arguments, or ``threads``. Past the size ``up_to`` the peer is
    too slow to wait for. If its work is ``linear`` in the size, its last time is then scaled.
    """

    name: str
    run: Callable | str
    options: dict | None = None
    up_to: str = "large"
    linear: bool = False

    def arguments(self, given, threads):
        return given | (self.options or {}) | {"threads": threads}

    def command(self, given, threads):
        arguments = self.arguments(given, threads).items()
        return self.run.format(**{name: shlex.quote(str(value)) for name, value in arguments})


class Case(NamedTuple):
    """One method. ``sizes`` are small, usual and ten times that; None leaves one out.

    ``inputs(folder, size)`` writes files and returns arguments, which ``options`` add to.
    ``function(clock, **arguments)`` reads the files, and passes the call to time to the clock.
    ``node`` takes the arguments that it knows; it gives the subcommand and the workflow.
    """

    name: str
    unit: str
    sizes: tuple
    inputs: Callable
    function: Callable | None
    node: str | None = None
    options: dict | None = None
    peers: tuple[Peer, ...] = ()
    one_thread: bool = False

    def size(self, name):
        return dict(zip(SIZES, self.sizes, strict=True))[name]

    @property
    def first_size(self):
        """The one at which the first call is timed."""
        return next(filter(self.size, SIZES))
