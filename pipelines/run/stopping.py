"""The ways in which work is cut short, and the words for them."""

import errno
import os
import re
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# The first that matches counts. They cover our own messages, and Slurm's in a job's log.
_CAUSES = {
    "out of memory": r"out of memory|oom[-_]kill|[Ee]xceeded (job )?memory limit",
    "timed out": r"time limit|DUE TO TIME LIMIT",
    "disk full": r"the disk is full|No space left|quota exceeded",
    "killed": r"was killed|DUE TO NODE FAILURE",
    "cancelled": r"was cancelled|was preempted|\*\*\* JOB \S+ ON \S+ CANCELLED",
    "interrupted": r"was interrupted|was stopped by SIG",
}


class Terminated(KeyboardInterrupt):
    """SIGTERM, SIGHUP or a closed pipe, which stop a run as Ctrl-C does."""

    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)
        self.is_quiet = number == signal.SIGPIPE


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Every stop leaves the block as a KeyboardInterrupt, whatever a library has made of it.

    An import that is interrupted may raise ImportError, and a finalizer may not raise at all.
    """
    stops: list[KeyboardInterrupt] = []
    is_in_hook = False

    def stop_soon(number: int) -> None:
        threading.Timer(0.01, os.kill, (os.getpid(), number)).start()

    def stop(number: int, _: object) -> None:
        if is_in_hook:  # What is raised there is lost too.
            return stop_soon(number)
        stops.append(KeyboardInterrupt() if number == signal.SIGINT else Terminated(number))
        raise stops[-1]

    def unraisable(seen: "sys.UnraisableHookArgs") -> None:
        nonlocal is_in_hook
        if seen.exc_value in stops:
            is_in_hook = True
            stop_soon(getattr(seen.exc_value, "signal", signal.SIGINT))
            is_in_hook = False
        else:
            earlier_hook(seen)

    # nohup has SIGHUP ignored, and a shell SIGINT for what it runs in the background.
    usual = (signal.SIG_DFL, signal.default_int_handler)
    is_main = threading.current_thread() is threading.main_thread()
    for number in STOP_SIGNALS:
        if is_main and signal.getsignal(number) in usual:
            signal.signal(number, stop)
    earlier_hook, sys.unraisablehook = sys.unraisablehook, unraisable
    try:
        try:
            yield
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except Exception as error:
        if is_closed_pipe(error):
            for descriptor in _closed_outputs():  # Python flushes them again as it exits.
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            raise (stops or [Terminated(signal.SIGPIPE)])[0] from None
        if stops:
            raise stops[0] from None
        raise
    finally:
        sys.unraisablehook = earlier_hook
        stops.clear()


def is_closed_pipe(failure: BaseException) -> bool:
    """Whether it only means that the reader of our output, such as ``head``, has gone."""
    return isinstance(failure, BrokenPipeError) and bool(_closed_outputs())


def _closed_outputs() -> list[int]:
    outputs = select.poll()
    for descriptor in (1, 2):
        outputs.register(descriptor, select.POLLERR | select.POLLHUP)
    return [descriptor for descriptor, _ in outputs.poll(0)]


@contextmanager
def stops_deferred() -> Iterator[None]:
    """A signal to stop takes effect when the block ends."""
    held = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, held)


def is_out_of_room(failure: BaseException) -> bool:
    """Whether a disk or a quota is full."""
    return isinstance(failure, OSError) and failure.errno in _NO_ROOM


def explained(failure: BaseException) -> str:
    """Its message or, for lack of memory or room, a plainer one."""
    if isinstance(failure, MemoryError):
        return "it ran out of memory."
    if is_out_of_room(failure):
        return f"the disk is full ({failure}). Make room, and run the same command to go on."
    return str(failure)


def why_stopped(stop: BaseException) -> str:
    """A sentence for the status of work that this cut short."""
    if isinstance(stop, Terminated):
        signal.signal(stop.signal, signal.SIG_IGN)  # We are on our way out, and have to say why.
        return slurm_reason() or f"its run was stopped by {stop.signal.name}."
    if isinstance(stop, KeyboardInterrupt):
        return "its run was interrupted."
    return f"its run ended: {explained(stop)}"


def cause_in(text: str) -> str | None:
    """The kind of ending that a message or a job's log tells of."""
    return next((cause for cause, signs in _CAUSES.items() if re.search(signs, text)), None)


def slurm_reason() -> str | None:
    """Why Slurm is ending this job. It soon forgets, and a user's own job has no log of ours."""
    if not (job := os.environ.get("SLURM_JOB_ID")):
        return None
    with suppress(OSError, subprocess.SubprocessError):
        words = ["squeue", "--noheader", "--states=all", "--format=%A %r %T", f"--jobs={job}"]
        rows = subprocess.run(words, capture_output=True, text=True, timeout=10, check=True).stdout
        if re.search(rf"^{job} TimeLimit", rows, re.MULTILINE):
            return f"Slurm job {job} reached its time limit."
        is_running = re.search(rf"^{job} .* RUNNING", rows, re.MULTILINE)
        return None if is_running else f"Slurm job {job} was cancelled."
    return f"Slurm job {job} was stopped by SIGTERM: cancelled, preempted or out of time."
