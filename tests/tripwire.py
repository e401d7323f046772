"""Run the command, and make something happen just before it renames a certain file.

    python tripwire.py SIGN_FILE ACTION PATTERN COUNT [the command's words]

It happens once, at a process's COUNT-th rename to a path that matches PATTERN. Every finished
file arrives by a rename, so this reaches each state of the folders without relying on the clock.
"""

import os
import re
import shutil
import signal
import sys
from pathlib import Path

from morphosphere.pipelines.cli import main

sign, action, pattern, count, *words = sys.argv[1:]
left = int(count)


def act():
    verb, _, what = action.partition(":")
    if verb == "all":
        os.killpg(0, signal.Signals[what])
    elif verb == "parent":
        os.kill(os.getsid(0), signal.Signals[what])
    elif verb == "self":
        os.kill(os.getpid(), signal.Signals[what])
    elif verb == "remove":
        shutil.rmtree(what)
    elif verb == "alter":
        Path(what).write_bytes(Path(what).read_bytes() + b"\n")
    if verb in ("all", "parent") and os.getpid() != os.getsid(0):
        while True:  # A worker would otherwise race its parent's answer.
            signal.pause()


def watch(event, arguments):
    global left
    if event == "os.rename" and re.search(pattern, str(arguments[1])):
        left -= 1
        if left == 0 and not Path(sign).exists():
            Path(sign).touch()
            act()


sys.dont_write_bytecode = True  # That too arrives by a rename.
sys.addaudithook(watch)
sys.exit(main(words))
