"""The ways in which work is cut short, and the words for them."""

import errno
import os
import re
import signal
import subprocess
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
    """SIGTERM or SIGHUP, which stop a run as Ctrl-C does."""

    def __init__(self, number: int) -> None:
        self.signal = signal.Signals(number)


def stop_on_signals() -> None:
    def stop(number: int, _: object) -> None:
        raise Terminated(number)

    is_main = threading.current_thread() is threading.main_thread()
    for number in STOP_SIGNALS[1:]:
        if is_main and signal.getsignal(number) is signal.SIG_DFL:  # nohup has SIGHUP ignored.
            signal.signal(number, stop)


@contextmanager
def stops_deferred() -> Iterator[None]:
    """A signal to stop takes effect when the block ends."""
    held = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, held)


def is_out_of_room(failure: BaseException) -> bool:
    return isinstance(failure, OSError) and failure.errno in _NO_ROOM


def explained(failure: BaseException) -> str:
    if isinstance(failure, MemoryError):
        return "it ran out of memory."
    if is_out_of_room(failure):
        return f"the disk is full ({failure}). Make room, and run the same command to go on."
    return str(failure)


def why_stopped(stop: BaseException) -> str:
    if isinstance(stop, Terminated):
        signal.signal(stop.signal, signal.SIG_IGN)  # We are on our way out, and have to say why.
        return slurm_reason() or f"its run was stopped by {stop.signal.name}."
    if isinstance(stop, KeyboardInterrupt):
        return "its run was interrupted."
    return f"its run ended: {explained(stop)}"


def cause_in(text: str) -> str | None:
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
