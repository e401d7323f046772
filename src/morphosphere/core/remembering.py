"""Let the steps of one scan share what an earlier step decoded, checked or built."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Each cache, with the number of steps that have begun since its function was last called.
_idle: dict[Any, int] = {}
_MOST_IDLE = 18
_lasting: set[Any] = set()
_open_blocks: list[None] = []


@contextmanager
def remembering() -> Iterator[None]:
    """Meanwhile ``remembered`` functions share their results, which nobody may then change."""
    _open_blocks.append(None)
    try:
        yield
    finally:
        _open_blocks.pop()
        for cache in [] if _open_blocks else _idle:
            cache.cache_clear()


def forget_idle() -> None:
    """Call it before each step, so that one hemisphere's results do not outlast the next's."""
    for cache in _idle:
        _idle[cache] += 1
        if _idle[cache] > _MOST_IDLE and cache not in _lasting:
            cache.cache_clear()


def is_remembering() -> bool:
    """Whether this is inside ``remembering``."""
    return bool(_open_blocks)


def remembered(
    most: int, *, always: bool = False, lasting: bool = False
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Keep a function's latest results inside ``remembering``; elsewhere only if ``always``.

    ``lasting`` ones serve both hemispheres, so ``forget_idle`` spares them.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        _idle[cached := lru_cache(most)(function)] = 0
        if lasting:
            _lasting.add(cached)

        @wraps(function)
        def call(*given: Arguments.args, **named: Arguments.kwargs) -> Result:
            _idle[cached] = 0
            chosen: Any = cached if always or _open_blocks else function
            result: Result = chosen(*given, **named)
            return result

        return call

    return decorate
