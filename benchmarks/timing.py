"""What the benchmarks share: real data, a stopwatch and a table printer."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared/data"
SUBJECTS = DATA / "freesurfer"
SURF = SUBJECTS / "sub-ecog/surf"
COMMAND = Path(sys.executable).with_name("morphosphere")


def timed(function, repeats=5):
    """The median wall time, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def timed_command(*words, repeats=1, **environment):
    """Wall time, and the peak resident MB of the largest process."""
    seconds, _, megabytes = sorted(_measured(words, environment) for _ in range(repeats))[
        repeats // 2
    ]
    return seconds, megabytes


def cpu_of_command(*words, **environment):
    """User and system time of all its processes, and the peak resident MB of the largest."""
    return _measured(words, environment)[1:]


def _measured(words, environment):
    # A child inherits its parent's peak, so a small process in between does the measuring.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)"
    )
    command = [sys.executable, "-c", measure, *map(str, words)]
    return tuple(map(float, subprocess.check_output(command, env=os.environ | environment).split()))


def heading(title, *columns):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    texts = [f"{cell:.3g}" if isinstance(cell, float) and cell < 100 else cell for cell in cells]
    texts = [f"{cell:,.0f}" if isinstance(cell, int | float) else cell for cell in texts]
    print(f"| {' | '.join(texts)} |", flush=True)
