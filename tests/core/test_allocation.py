"""How many CPUs a process takes to be its own."""

import os

import pytest

from morphosphere.core import threads
from morphosphere.core.quota import cpu_quota

VERSION_1 = "5:memory:/docker/ab\n4:cpu,cpuacct:/docker/ab\n3:cpuset:/\n0::/\n"


def period(quota):
    return {"cpu/cpu.cfs_quota_us": quota, "cpu/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("groups", "files", "cpus"),
    [
        ("0::/\n", {"cpu.max": "400000 100000"}, 4),
        ("0::/\n", {"cpu.max": "250000 100000"}, 2),
        ("0::/\n", {"cpu.max": "50000 100000"}, 1),
        ("0::/\n", {"cpu.max": "max 100000"}, None),
        ("0::/a/b\n", {"a/cpu.max": "150000 50000", "a/b/cpu.max": "800000 100000"}, 3),
        ("0::/a/b\n", {"a/other/cpu.max": "100000 100000"}, None),
        (VERSION_1, period("300000"), 3),
        (VERSION_1, period("-1"), None),
        (None, {}, None),
    ],
)
def test_quota_is_read_from_either_version_of_control_groups(groups, files, cpus, tmp_path):
    """``docker --cpus=N`` writes a quota of N periods."""
    files = {f"sys/fs/cgroup/{name}": text + "\n" for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(str(tmp_path)) == cpus


@pytest.mark.parametrize(
    ("quota", "variables", "cpus", "count"),
    [
        (None, {}, 12, 12),
        (3, {}, 3, 3),
        (20, {"SLURM_CPUS_PER_TASK": "64"}, 12, 12),
        (None, {"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "8"}, 4, 4),
        (None, {"SLURM_CPUS_ON_NODE": "2", "OMP_NUM_THREADS": "64"}, 2, 2),
        (None, {"SLURM_CPUS_PER_TASK": "", "OMP_NUM_THREADS": "5"}, 12, 5),
    ],
)
def test_least_limit_holds(quota, variables, cpus, count, monkeypatch):
    """On a node of 64 CPUs, with affinity to 12."""
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(20, 32)), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "OMP_NUM_THREADS"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert (threads.available_cpus(), threads.thread_count()) == (cpus, count)
