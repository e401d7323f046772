"""Call a case's or a peer's function in this process, and save its times as times.json.

python -m harness.stopwatch MODULE FUNCTION ARGUMENTS_AS_JSON
"""

import importlib
import json
import statistics
import sys
import time
from pathlib import Path

_LONG_SECONDS, _ENOUGH_SECONDS = 2.0, 0.2


def now():
    """The system's monotonic clock, which processes share, and this process's CPU time."""
    return {"wall": time.monotonic(), "cpu": time.process_time()}


def timed(call):
    before, result = now(), call()
    return {clock: after - before[clock] for clock, after in now().items()}, result


class Clock:
    """Times one call amid a script's reading and writing."""

    def __init__(self):
        self.call, self.first, self.note = None, None, ""
        self.left_out = {"wall": 0.0, "cpu": 0.0}

    def __call__(self, call):
        self.call = call
        self.first, result = timed(call)
        return result

    def in_part(self, call, part, whole, what):
        """Time ``call(part)`` for ``call(whole)``. Only what it takes beyond 2 items is scaled."""
        if part >= whole:
            return self(lambda: call(whole))
        call(2)
        fixed, _ = timed(lambda: call(2))
        some, result = timed(lambda: call(part))
        self.first = {c: fixed[c] + (some[c] - fixed[c]) * (whole - 2) / (part - 2) for c in some}
        self.left_out = {c: self.first[c] - some[c] - 2 * fixed[c] for c in some}
        self.note = f"scaled from {part:,} {what}"
        return result

    def settled(self):
        """A quick call is repeated, since the first one also loads libraries and kernels."""
        if not self.call or min(self.first.values()) > _LONG_SECONDS:
            return self.first
        runs = []
        while sum(run["wall"] for run in runs) < _ENOUGH_SECONDS:
            runs.append(timed(self.call)[0])
        return {clock: statistics.median(run[clock] for run in runs) for clock in self.first}


if __name__ == "__main__":
    module, name, arguments = sys.argv[1:]
    getattr(importlib.import_module(module), name)(watch := Clock(), **json.loads(arguments))
    done = {clock: seconds + watch.left_out[clock] for clock, seconds in now().items()}
    times = {"done": done, "call": watch.settled(), "note": watch.note}
    Path("times.json").write_text(json.dumps(times))
