"""Let the steps of one scan share what an earlier step decoded, checked or built."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_caches: list[Any] = []
_open_blocks: list[None] = []


@contextmanager
def remembering() -> Iterator[None]:
    """Meanwhile ``remembered`` functions share their results, which nobody may then change."""
    _open_blocks.append(None)
    try:
        yield
    finally:
        _open_blocks.pop()
        for cache in [] if _open_blocks else _caches:
            cache.cache_clear()


def is_remembering() -> bool:
    """Whether this is inside ``remembering``."""
    return bool(_open_blocks)


def remembered(most: int) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Inside ``remembering``, keep a function's latest results. Elsewhere, keep nothing."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        _caches.append(cached := lru_cache(most)(function))

        @wraps(function)
        def call(*given: Arguments.args, **named: Arguments.kwargs) -> Result:
            chosen: Any = cached if _open_blocks else function
            result: Result = chosen(*given, **named)
            return result

        return call

    return decorate
