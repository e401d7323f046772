"""A one-node Slurm on loopback, with its own folder, ports and key."""

import os
import pwd
import random
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from disturbances import wait_until

DAEMONS = "/usr/sbin:" + os.environ["PATH"]
_CONFIGURATION = """
ClusterName=local
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
MessageTimeout=100
BatchStartTimeout=900
SlurmdTimeout=0
KillWait=300
MaxArraySize=3
NodeName={host} NodeAddr={address} CPUs=2 RealMemory=16000
PartitionName=main Nodes={host} Default=YES State=UP
"""


class Slurm:
    def __init__(self, folder):
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}

    def run(self, *words, **environment):
        variables = os.environ | self.environment | environment
        done = subprocess.run(list(map(str, words)), capture_output=True, text=True, env=variables)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def jobs(self):
        return self.run("squeue", "--noheader", "--array", "--format=%i").split()

    def wait(self):
        wait_until(lambda: not self.jobs(), every=0.5)

    @contextmanager
    def paused(self):
        """Jobs are taken, but none starts."""
        self.run("scontrol", "update", "PartitionName=main", "State=DOWN")
        try:
            yield
        finally:
            self.run("scontrol", "update", "PartitionName=main", "State=UP")

    def clear(self):
        self.run("scancel", "--partition=main")
        self.wait()


@contextmanager
def local_slurm(more_configuration=""):
    # A socket's path must be short, which pytest's folders are not.
    with tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp") as name, ExitStack() as stack:
        folder, host = Path(name), socket.gethostname().partition(".")[0]
        slurm = Slurm(folder)
        # The daemons listen only at the host name's address, which on Debian is 127.0.1.1.
        address, user = socket.gethostbyname(socket.gethostname()), pwd.getpwuid(os.getuid())
        text = _CONFIGURATION.format(
            folder=folder, host=host, address=address, user=user.pw_name, ports=_free_ports(address)
        )
        (folder / "slurm.conf").write_text(text + more_configuration)
        for part in ("state", "spool"):
            (folder / part).mkdir()
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        daemons = []

        def start(program, *words):
            log = stack.enter_context((folder / f"{program}.out").open("w"))
            daemon = subprocess.Popen(
                [shutil.which(program, path=DAEMONS), *words],
                stdout=log,
                stderr=log,
                cwd=folder,
                env=os.environ | slurm.environment,
            )
            daemons.append(daemon)
            stack.callback(daemon.wait)
            stack.callback(daemon.kill)

        def once(condition):
            def is_ready():
                logs = [path.read_text() for path in folder.glob("*.out")]
                assert all(daemon.poll() is None for daemon in daemons), logs
                with suppress(AssertionError):
                    return condition()

            wait_until(is_ready, every=0.2)

        files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed"))
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        once((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", host)
        once(lambda: slurm.run("sinfo", "--noheader", "--format=%T").strip() == "idle")
        stack.callback(slurm.clear)
        yield slurm


def _free_ports(address):
    """Below the range that the system hands out, so that nothing takes one before Slurm does."""
    ports = []
    for port in random.SystemRandom().sample(range(10_000, 30_000), 100):
        with socket.socket() as probe, suppress(OSError):
            probe.bind((address, port))
            ports.append(port)
    return ports[:2]
