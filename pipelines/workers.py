"""Run each task in a process of its own, so that a crash or a kill ends only that task."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

Task = Callable[[Callable[[Any], None]], None]


class Ended(NamedTuple):
    """A task's last message. ``cause`` is None if its process ended normally."""

    cause: str | None


def run_tasks(tasks: Mapping[str, Task], processes: int) -> Iterator[tuple[str, Any]]:
    """Yield (name, message) for everything that the tasks send, and ``Ended`` after each."""
    # Forking shares the parent's imports, which take seconds. It is only safe on Linux.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    waiting = list(tasks.items())[::-1]
    running: dict[Any, tuple[str, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < processes:
                name, task = waiting.pop()
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_serve, args=(task, sender, os.getpid()))
                process.start()
                sender.close()
                running[receiver] = name, process
            ready: list[Any] = wait(list(running))
            for receiver in ready:
                name, process = running[receiver]
                try:
                    yield name, receiver.recv()
                except EOFError:
                    process.join()
                    del running[receiver]
                    yield name, Ended(_cause(process.exitcode))
    finally:
        for _, process in running.values():
            process.kill()
            process.join()


def _serve(task: Task, sender: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    task(sender.send)


def _exit_with_parent(parent: int) -> None:
    pause = threading.Event()
    while os.getppid() == parent:
        pause.wait(0.5)
    os._exit(1)


def _cause(exit_code: int) -> str | None:
    if exit_code >= 0:
        return f"its process ended with status {exit_code}." if exit_code else None
    hint = (
        ", perhaps for lack of memory; try a lower --nprocs" if exit_code == -signal.SIGKILL else ""
    )
    return f"its process was killed by {signal.Signals(-exit_code).name}{hint}."
