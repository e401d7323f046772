"""Share work that holds Python's lock among copies of this process."""

import os
import pickle
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import IO, Any, NoReturn, Protocol, TypeVar

from morphosphere.core.errors import MorphosphereError
from morphosphere.core.threads import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")
# Less work than this is done sooner than processes are started for it.
_LEAST_SECONDS = 0.1


class Mapper(Protocol):
    """``map``, or ``forked_map``."""

    def __call__(
        self, function: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Iterable[Result]:
        """The results in the order of the items."""


def forked_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """As ``threaded_map``. Only the results, which must pickle, and any files come back.

    The first item is done here, so that all copies inherit the caches that it fills. They also
    inherit the items, and need no shared memory, which some containers lack.
    """
    work, began = list(items), time.perf_counter()
    first, rest = [function(item) for item in work[:1]], work[1:]
    count = min(thread_count(), len(rest))
    is_brief = (time.perf_counter() - began) * len(rest) < _LEAST_SECONDS
    if count <= 1 or is_brief or sys.platform != "linux":
        return first + [function(item) for item in rest]
    with ExitStack() as stack:
        pipes: list[IO[bytes]] = []
        for own in range(count):
            pipes.append(_start(function, rest[own::count], pipes, stack))
        return first + [_received(pipes[index % count]) for index in range(len(rest))]


def _start(
    function: Callable[[Item], Any], items: Sequence[Item], pipes: list[IO[bytes]], stack: ExitStack
) -> IO[bytes]:
    reading, writing = os.pipe()
    pipe = stack.enter_context(os.fdopen(reading, "rb"))
    with os.fdopen(writing, "wb") as sender, warnings.catch_warnings():
        # Python warns of any other thread. Ours only watch memory and draw progress.
        warnings.simplefilter("ignore", DeprecationWarning)
        if not (child := os.fork()):
            _serve(function, items, sender, [*pipes, pipe])
        stack.callback(_end, child)
    return pipe


def _serve(
    function: Callable[[Item], Any],
    items: Sequence[Item],
    sender: IO[bytes],
    inherited: list[IO[bytes]],
) -> NoReturn:
    """With the readers' ends closed, a copy whose parent was killed ends at its next result."""
    try:
        for pipe in inherited:
            pipe.close()
        for stop in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
            signal.signal(stop, signal.SIG_IGN)  # The parent answers for all.
        os.environ["OMP_NUM_THREADS"] = "1"
        for outcome in _outcomes(function, items):
            sender.write(pickle.dumps(outcome))
            sender.flush()
    finally:
        os._exit(0)


def _outcomes(
    function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[tuple[Result | None, Exception | None]]:
    try:
        yield from ((function(item), None) for item in items)
    except Exception as error:
        yield None, error


def _received(pipe: IO[bytes]) -> Any:
    try:
        result, error = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        raise MorphosphereError(
            "a worker process was killed, perhaps for lack of memory. Give it more, or fewer cores."
        ) from None
    if error:
        raise error
    return result


def _end(child: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
