"""Threads whose number never changes a result: work is cut by size, not by thread count."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from morphosphere.core.quota import cpu_quota

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cpus() -> int:
    """The least that affinity, a control group's quota and a Slurm job allow this process."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Slurm does not pin a job to its CPUs on every cluster.
    job = _count_in("SLURM_CPUS_PER_TASK") or _count_in("SLURM_CPUS_ON_NODE")
    return min(limit for limit in (usable or 1, cpu_quota(), job) if limit)


def thread_count() -> int:
    """The available CPUs, capped by ``OMP_NUM_THREADS``."""
    cpus = available_cpus()
    return min(_count_in("OMP_NUM_THREADS") or cpus, cpus)


def _count_in(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return max(1, int(text)) if text.isdecimal() else None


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
