"""The options of ``submit`` that concern Slurm. All others are the app's."""

import argparse
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil, inf
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.options.catalogue import option_names
from morphosphere.pipelines.options.common import LEVELS, Options, level_named
from morphosphere.pipelines.options.declaration import declared_in, section
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.pipelines.slurm.launcher import Launcher, own_launcher

_MEGABYTES = {"k": 1 / 1024, "": 1, "m": 1, "g": 1024, "t": 1024**2}
_OURS = {
    **dict.fromkeys(("array", "job-name", "output", "error", "dependency", "wrap"), "submit"),
    **dict.fromkeys(("chdir", "wait", "test-only", "quiet", "parsable"), "submit"),
    "clusters": "the variable SLURM_CLUSTERS",
    "time": "--job-time and --group-time",
    "mem": "--job-memory and --group-memory",
    "cpus-per-task": "--nprocs, --omp-nthreads and --group-cpus",
}


def _minutes(text: str) -> int:
    """As sbatch reads a time, or with a unit."""
    minutes = 0.0
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) *(m|min|h|d)?", text):
        minutes = float(found[1]) * {"h": 60, "d": 1440}.get(found[2], 1)
    elif found := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text):
        parts = list(map(int, found[2].split(":")))
        if len(parts) == 2 and not found[1]:
            raise argparse.ArgumentTypeError(
                f"to Slurm, {text} is minutes and seconds. Write {text}:00 for hours and minutes"
            )
        minutes = 1440 * int(found[1] or 0) + sum(n * 60.0 ** (1 - i) for i, n in enumerate(parts))
    if not minutes:
        raise argparse.ArgumentTypeError(f"must be a time such as 90, 2h or 1-12:00:00, not {text}")
    return ceil(minutes)


def _megabytes(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt]?)(?:i?b)?", text.lower())
    if not found or (megabytes := float(found[1]) * _MEGABYTES[found[2]]) < 100:
        raise argparse.ArgumentTypeError(f"must be 100M or more, such as 4G or 4000M, not {text}")
    return ceil(megabytes)


def _launcher(text: str) -> Launcher:
    if not (words := shlex.split(text)):
        raise argparse.ArgumentTypeError("is empty")
    return Launcher(words)


_own = section("slurm")


@dataclass(frozen=True)
class SlurmOptions:
    """Times are in minutes, and memory in MB. ``sbatch`` holds all further words for sbatch."""

    sbatch: list[str]
    partition: str | None = _own("Default: the cluster's.", "NAME")
    account: str | None = _own("Default: your own default.", "NAME")
    job_time: int | None = _own(
        "Of a job, as 90, 2h or 1-12:00:00. Default: estimated.", "T", read=_minutes
    )
    job_memory: int | None = _own("Of a job, as 4G. Default: estimated.", "M", read=_megabytes)
    group_time: int | None = _own("The same for the group level.", "T", read=_minutes)
    group_memory: int | None = _own("The same for the group level.", "M", read=_megabytes)
    group_cpus: int | None = _own("Default: as many as a subject's job.", "N", between=(1, inf))
    max_jobs: int = _own(
        "Most jobs in the queue; beyond it, subjects share jobs.",
        "N",
        default=1000,
        between=(2, inf),
    )
    max_running: int | None = _own("Most jobs of an array that run at once.", "N", between=(1, inf))
    allow_incomplete: bool = _own("Run the group level even if subjects failed.")
    launcher: Launcher = _own(
        "What starts morphosphere in a job. Default: this installation or image.",
        "COMMAND",
        read=_launcher,
    )
    script: Path | None = _own(
        "Write the sbatch commands there, to run outside a container. Then --overwrite replaces "
        "only this file.",
        "FILE",
        read=Path,
    )
    replace_model: bool = _own("Let the group level replace another model of the same name.")


def parse_submission(parser: Parser, words: Sequence[str]) -> tuple[Options, SlurmOptions]:
    """Split the words into the app's options and those for Slurm."""
    parser.usage = "%(prog)s BIDS_DIR OUT_DIR [options of the app] [options for Slurm]"
    parser.epilog = (
        "It takes the app's options too. With a model, the group level follows.\n"
        "--nprocs and --omp-nthreads set each job's CPUs; --dry-run shows the jobs."
    )
    declared = list(declared_in(SlurmOptions))
    for option in declared:
        option.add_to(parser.add_argument)
    parser.add_argument(
        "--sbatch",
        action="append",
        default=[],
        type=_sbatch_word,
        metavar="NAME[=VALUE]",
        help="Another option of sbatch, such as qos=long. May be repeated.",
    )
    own, rest = parser.parse_known_args(words)
    chosen = {option.name: option.default for option in declared} | vars(own)
    chosen["sbatch"] += [f"--{n}={chosen[n]}" for n in ("partition", "account") if chosen[n]]
    if len(rest) < 2 or any(word.startswith("-") for word in rest[:2]):
        parser.error("BIDS_DIR and OUT_DIR come first")
    has_level = len(rest) > 2 and level_named(rest[2]) in LEVELS
    options = parse_options([*rest[:2], LEVELS[0], *rest[2 + has_level :]])
    if options.time and re.fullmatch(r"[\d:-]+[mhd]?", options.time):
        raise InputError("--time names a column of the model. A job's time limit is --job-time.")
    if not options.has_model and (
        options.stated & set(option_names("group")) or "group" in rest[2:3]
    ):
        raise InputError('the group level needs a model, such as --formula "age" --contrast age.')
    if "\\" in str(options.out_dir):
        raise InputError("Slurm cannot name its logs in a path with a backslash. Rename OUT_DIR.")
    chosen["allow_incomplete"] |= options.allow_incomplete
    if script := chosen["script"]:
        _check_script(script, options)
    overwrite = chosen["replace_model"] or (options.overwrite and not script)
    chosen["launcher"] = chosen["launcher"] or own_launcher([options.bids_dir, options.out_dir])
    slurm = SlurmOptions(**chosen)
    return replace(options, nprocs=options.nprocs or 1, overwrite=overwrite), slurm


def _check_script(script: Path, options: Options) -> None:
    if script.is_dir():
        raise InputError(f"--script takes a file's name, but {script} is a folder.")
    if os.path.lexists(script) and not options.overwrite:
        raise InputError(f"{script} exists. Give --script another name, or add --overwrite.")


def _sbatch_word(text: str) -> str:
    name = (word := text.removeprefix("--")).partition("=")[0]
    if not re.fullmatch(r"[a-z][a-z-]+", name):
        raise argparse.ArgumentTypeError(f"takes one long option, as qos=long, not {text!r}")
    if name in _OURS:
        raise argparse.ArgumentTypeError(f"{name} is set by {_OURS[name]}")
    return f"--{word}"
