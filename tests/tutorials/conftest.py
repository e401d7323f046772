import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from datasets import COMMAND

PAGES = Path(__file__).parents[2] / "docs/tutorials"
PROGRAMS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"]}


@pytest.fixture(scope="session")
def follow():
    """Run a page's code blocks in a folder, in order and as written. Returns all they printed."""

    def run(page, folder):
        path, printed = f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}", ""
        text = (PAGES / page).read_text("utf-8")
        for language, code in re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M):
            done = subprocess.run(
                [*PROGRAMS[language], code],
                cwd=folder,
                env=os.environ | {"PATH": path},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert done.returncode == 0, code + done.stdout
            printed += done.stdout
        return printed

    return run
