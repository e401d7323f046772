"""Linux's limit on CPU time, which ``docker --cpus``, Kubernetes and systemd set.

A process under such a quota still sees every CPU of the machine.
"""

from collections.abc import Iterator
from functools import cache


@cache
def cpu_quota(root: str = "") -> int | None:
    """The whole CPUs, at least one, that this process's control groups allow it."""
    quotas = []
    for folder in _groups(root):
        # Version 2 of control groups has one file, and version 1 has two.
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        words = " ".join(_text(f"{folder}/{name}") for name in files).split()
        if len(words) == 2 and words[0].isdecimal():
            quotas.append(max(1, int(words[0]) // int(words[1])))
    return min(quotas, default=None)


def _groups(root: str) -> Iterator[str]:
    """Our groups and those above them. In a container the topmost is the container's own."""
    for line in _text(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            top = f"{root}/sys/fs/cgroup" + ("/cpu" if controllers else "")
            parts = group.rstrip("/").split("/")
            for depth in range(len(parts)):
                yield top + "/".join(parts[: depth + 1])


def _text(path: str) -> str:
    try:
        with open(path, errors="surrogateescape") as file:  # noqa: PTH123
            return file.read()
    except OSError:
        return ""
