"""Stops during start-up, closed pipes, and work folders that are removed while others wait."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from datasets import COMMAND
from morphosphere.pipelines.run.work_folders import clear_work, work_folder, working_in
from morphosphere.pipelines.store.derivatives import Unit

_AT_IMPORT = """
import signal, sys
class Doomed:
    def __del__(self): signal.raise_signal(signal.SIGINT)
def hook(event, arguments):
    if event == "import" and arguments[0] == "argparse":
        {}
sys.addaudithook(hook)
from morphosphere.pipelines.cli import main
sys.exit(main(["--help"]))
"""


@pytest.mark.parametrize(
    "action",
    [
        "signal.raise_signal(signal.SIGINT)",
        "try: signal.raise_signal(signal.SIGINT)\n        finally: raise ImportError",
        "Doomed()",
    ],
)
def test_ctrl_c_during_start_up_is_one_line(action):
    code = "import signal; signal.signal(2, signal.default_int_handler)" + _AT_IMPORT.format(action)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (130, 1), done.stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("words", [["--bids-exec-spec"], ["spharm", "--help"]])
def test_a_closed_pipe_is_no_error(words, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    done = subprocess.run([COMMAND, *words], stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert done.stderr == b""
    assert done.returncode in (0, 141)


def test_runs_that_clear_one_work_folder_take_turns(tmp_path):
    work, inside = tmp_path / "work", []

    def run(number):
        unit = Unit(tmp_path / f"out{number % 2}", "sub-01")
        for _ in range(100):
            with working_in(folder := work_folder(work, unit), unit):
                inside.append(number)
                folder.mkdir(exist_ok=True)
                assert (inside.copy(), folder.is_dir()) == ([number], True)
                inside.remove(number)
            clear_work(work, unit)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(4)))
    assert list(work.iterdir()) == []
