"""Run each task in a process of its own, so that a crash or a kill ends only that task."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

from morphosphere.core.collector import keep_freed_memory
from morphosphere.pipelines.run.stopping import STOP_SIGNALS, slurm_reason, stops_deferred

Task = Callable[[Callable[[Any], None]], None]


class Ended(NamedTuple):
    """A task's last message. ``cause`` is None if its process ended normally."""

    cause: str | None


def run_tasks(tasks: Mapping[str, Task], processes: int) -> Generator[tuple[str, Any], None, None]:
    """Yield (name, message) for everything that the tasks send, and ``Ended`` after each."""
    # Forking shares the parent's imports, which take seconds. It is only safe on Linux.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    waiting = list(tasks.items())[::-1]
    running: dict[Any, tuple[str, Any, int]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < processes:
                name, task = waiting.pop()
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_serve, args=(task, sender, os.getpid()))
                # Until the child has its own handlers, and we know of it, a stop must wait.
                with stops_deferred():
                    process.start()
                    running[receiver] = name, process, _kills_for_memory()
                sender.close()
            ready: list[Any] = wait(list(running))
            for receiver in ready:
                name, process, kills = running[receiver]
                try:
                    message = receiver.recv()
                except (EOFError, OSError):
                    process.join()
                    del running[receiver]
                    if process.exitcode == -signal.SIGTERM and slurm_reason():
                        signal.raise_signal(signal.SIGTERM)  # Ours is on its way.
                    message = Ended(_cause(process.exitcode, _kills_for_memory() > kills))
                yield name, message
    finally:
        for _, process, _ in running.values():
            process.kill()
        for _, process, _ in running.values():
            process.join()


def _serve(task: Task, sender: Connection, parent: int) -> None:
    # A terminal signals every process of a run, and the parent answers for all.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    gc.freeze()  # Searching the inherited objects for cycles would also copy their memory.
    keep_freed_memory()
    task(sender.send)


def _exit_with_parent(parent: int) -> None:
    pause = threading.Event()
    while os.getppid() == parent:
        pause.wait(0.5)
    os._exit(1)


def _kills_for_memory() -> int:
    """How many processes Linux has killed for lack of memory, in a job or on the machine."""
    with suppress(OSError, IndexError):
        return int(Path("/proc/vmstat").read_text().partition("\noom_kill ")[2].split()[0])
    return 0


def _cause(exit_code: int, memory_ran_out: bool) -> str | None:
    if exit_code >= 0:
        return f"its process ended with status {exit_code}." if exit_code else None
    if exit_code == -signal.SIGKILL and memory_ran_out:
        return "it ran out of memory and got SIGKILL. Give it more, or lower --nprocs."
    return f"its process was killed by {signal.Signals(-exit_code).name}."
