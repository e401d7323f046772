"""A machine that allows a process as little as it can.

It has one CPU, the C locale and no home. Python's audit hooks refuse the network, and make all but
one folder read-only, even for root. What was refused is noted in that folder.
"""

import errno
import os
import subprocess
import sys
from pathlib import Path

_CHANGES = ("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.utime", "os.chmod")
_NETWORK = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")
_UNSET = ("LANG", "LC_", "MKL_", "MPL", "NO_ET", "OMP_", "OPENBLAS_", "PYTHON", "TORCH", "XDG_")


def run_confined(folder, code, *words):
    """Run Python code that must succeed. Returns what it printed, and what it was refused."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_UNSET)}
    environment |= {"HOME": os.devnull, "LC_ALL": "C", "SLURM_CPUS_PER_TASK": "1"}
    folder.mkdir(exist_ok=True)
    done = subprocess.run(
        [sys.executable, "-B", __file__, folder, code, *map(str, words)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        cwd=folder,
        env=environment,
    )
    assert done.returncode == 0, done.stdout
    refused = [Path(line) for line in (folder / "refused.txt").read_text("utf-8").splitlines()]
    # A kernel that is not yet cached tries any folder chosen for it, and the package's own, first.
    chosen = Path(os.environ.get("NUMBA_CACHE_DIR", os.devnull))
    others = (p for p in refused if "__pycache__" not in p.parts and not p.is_relative_to(chosen))
    return done.stdout, list(map(str, others))


def _confine(folder):
    def refuse(what, code):
        with (folder / "refused.txt").open("a") as file:
            print(what, file=file)
        raise OSError(code, os.strerror(code), str(what))

    def audit(event, arguments):
        if event in _NETWORK:
            refuse(f"{event} {arguments}", errno.ENETUNREACH)
        writes = event in _CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if writes and not isinstance(arguments[0], int):
            path = Path(os.fsdecode(arguments[0])).absolute()
            changes_nothing = path.is_relative_to(os.devnull) or (
                event == "os.mkdir" and path.is_dir()
            )
            if not (path.is_relative_to(folder) or changes_nothing):
                refuse(path, errno.EROFS)

    (folder / "refused.txt").write_text("")
    sys.addaudithook(audit)


if __name__ == "__main__":
    _confine(Path(sys.argv.pop(1)))
    exec(sys.argv.pop(1))
