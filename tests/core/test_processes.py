import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from morphosphere.core import processes
from morphosphere.core.errors import InputError, MorphosphereError
from morphosphere.core.processes import forked_map


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(processes, "thread_count", lambda: 3)
    monkeypatch.setattr(processes, "_LEAST_SECONDS", 0)
    before = psutil.Process().children()
    yield
    assert psutil.Process().children() == before


@pytest.mark.parametrize("count", [0, 1, 2, 3, 11])
def test_results_keep_their_order_whichever_process_makes_them(count):
    found = forked_map(lambda k: (k, os.getpid(), bytes(100_000)), range(count))
    assert [k for k, *_ in found] == list(range(count))
    assert len({pid for _, pid, _ in found}) == {0: 0, 1: 1, 2: 1, 3: 3, 11: 4}[count]


def test_the_first_failure_is_raised_as_it_was():
    def fail_from_five(k):
        if k >= 5:
            raise InputError(f"item {k}")

    with pytest.raises(InputError, match="item 5"):
        forked_map(fail_from_five, range(20))


def test_a_killed_worker_is_an_error_and_not_a_shorter_result():
    with pytest.raises(MorphosphereError, match="was killed"):
        forked_map(lambda k: k == 4 and os.kill(os.getpid(), signal.SIGKILL), range(9))


def test_workers_do_not_outlive_a_killed_parent():
    """They would go on holding its locks."""
    code = (
        "import time; from morphosphere.core import processes as p; p.thread_count = lambda: 3;"
        "p.forked_map(lambda k: k == 3 and print(flush=True) or time.sleep(0.02), range(10**5))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        parent.kill()
        began = time.monotonic()
        parent.stdout.read()  # It ends once no worker has the pipe open.
    assert time.monotonic() - began < 60  # Their work would take ten minutes.
