"""Stand-ins for Slurm's commands, which reach no cluster."""

_BODIES = {"squeue": "", "scontrol": "", "sbatch": 'echo "$@" >> "$0.calls"; echo 7'}


def write_stand_ins(folder):
    """The queue is empty. Every job gets the number 7, and a line in ``sbatch.calls``."""
    folder.mkdir()
    for name, body in _BODIES.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    return folder
