"""Threads whose number never changes a result: work is cut by size, not by thread count."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cpus() -> int:
    """The CPUs that this process may run on, which on a cluster is its allocation."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count() -> int:
    """The available CPUs, capped by ``OMP_NUM_THREADS``."""
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(cap), available_cpus())) if cap.isdecimal() else available_cpus()


def threaded_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map a function that releases the GIL, keeping the order of the items."""
    work = list(items)
    threads = min(thread_count(), len(work))
    if threads <= 1:
        return [function(item) for item in work]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, work))


def in_blocks(
    function: Callable[..., Result], count: int, *arguments: object, block: int = 16_384
) -> list[Result]:
    """Call ``function(start, stop, *arguments)`` on blocks that cover ``range(count)``."""
    return threaded_map(
        lambda start: function(start, min(start + block, count), *arguments),
        range(0, count, block),
    )
