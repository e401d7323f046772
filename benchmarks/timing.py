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
    # A child inherits its parent's peak, so a small process in between does the measuring.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, *map(str, words)]
    runs = [subprocess.check_output(command, env=os.environ | environment) for _ in range(repeats)]
    seconds, kilobytes = sorted(tuple(map(float, run.split())) for run in runs)[repeats // 2]
    return seconds, kilobytes / 1000


def heading(title, *columns):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    texts = [f"{cell:.3g}" if isinstance(cell, float) and cell < 100 else cell for cell in cells]
    texts = [f"{cell:,.0f}" if isinstance(cell, int | float) else cell for cell in texts]
    print(f"| {' | '.join(texts)} |", flush=True)
