"""Hand batches to Slurm through submitit, or write the commands for a host that has sbatch."""

import contextlib
import io
import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from submitit import SlurmExecutor
from submitit.core.utils import FailedJobError, FailedSubmissionError

from morphosphere.core.errors import MorphosphereError
from morphosphere.io.digests import digest_of
from morphosphere.io.files import write_json, write_text
from morphosphere.pipelines.options.catalogue import settings_of
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.run import claims
from morphosphere.pipelines.slurm import records
from morphosphere.pipelines.slurm.arguments import SlurmOptions
from morphosphere.pipelines.slurm.batches import Batch
from morphosphere.pipelines.slurm.launcher import Launcher


def settings_digest(options: Options) -> str:
    """The same for two submissions that would process a scan alike."""
    return digest_of(repr([options.bids_dir, settings_of(options)]))


class Submission(SlurmExecutor):
    """One batch, prepared in a folder of its own.

    Its script runs the plain command, where submitit's own would unpickle a function. So a job
    can start in a container, and a person can read it and run it again.
    """

    def __init__(self, batch: Batch, options: Options, slurm: SlurmOptions) -> None:
        super().__init__(".")
        self._batch, self._out_dir = batch, options.out_dir
        parent = records.slurm_folder(options.out_dir)
        last = max((int(p.name) for p in parent.glob("*") if p.name.isdecimal()), default=0)
        self.array = records.JobArray(parent / f"{last + 1:04}")
        name, (minutes, megabytes) = records.job_name(options.out_dir), batch.request
        throttle = f"%{slurm.max_running}" if slurm.max_running else ""
        asked = {"job-name": name, "time": minutes, "cpus-per-task": batch.cpus}
        asked["array"] = f"0-{len(batch.shares) - 1}{throttle}"
        if not any(word.startswith("--mem-per-") for word in slurm.sbatch):
            asked["mem"] = f"{megabytes}M"
        header = {key.replace("job-", "job_"): value for key, value in asked.items()}
        header["output"] = "slurm-%A_%a.out"
        self.update_parameters(
            additional_parameters=header, use_srun=False, stderr_to_stdout=True, wckey=None
        )
        # sbatch lets its variables overrule a script, but not its command line. There, too, a
        # user's words need no quoting, and are not stored.
        logs = str(self.array.folder).replace("%", "%%") + "/%a.log"
        self._words = [f"--{key}={value}" for key, value in (asked | {"output": logs}).items()]
        self._words += slurm.sbatch
        app = [*slurm.launcher.words, str(options.bids_dir), str(options.out_dir), batch.level]
        self._body = _body(batch, shlex.join([*app, *batch.words]))
        self.script = self.array.folder / "job.sh"
        write_text(self.script, self._make_submission_file_text(self._body, name))
        record = {"FormatVersion": records.RECORD_VERSION, "Name": name, "Level": batch.level}
        record |= {"Settings": settings_digest(options), "Minutes": minutes, "Megabytes": megabytes}
        write_json(self.array.record_file, record | {"Words": batch.words})

    def send(self, after: Sequence[str]) -> str:
        """Returns the array's job number. The claims come first, since a job may be quick."""
        self._claim(self._out_dir)
        self._words += [f"--dependency=afterany:{':'.join(after)}"] if after else []
        try:
            # submitit also prints sbatch's complaint, and reads % in its folder as a pattern.
            with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
                self.folder = Path(folder)
                number = self._submit_command(self._body).job_id
        except (FailedJobError, FailedSubmissionError) as refusal:
            for label in (label for share in self._batch.shares for label in share.labels):
                claims.release(self._out_dir, label, ["job"])
            shutil.rmtree(self.array.folder)
            raise MorphosphereError(_refused(" ".join(str(refusal).split()))) from None
        write_text(self.array.id_file, f"{number}\n")
        return number

    def shell_lines(self, *, after_others: bool) -> list[str]:
        """What ``send`` does, for a shell. The job numbers gather in ``$jobs``."""
        self._claim(self.array.folder)
        quote = shlex.quote
        words = shlex.join(["sbatch", "--parsable", *self._words])
        words += " ${jobs:+--dependency=afterany$jobs}" if after_others else ""
        return [
            f"cp -R {quote(str(self.array.folder / 'logs'))} {quote(str(self._out_dir))}",
            f"job=$({words} {quote(str(self.script))})",
            f'echo "$job" > {quote(str(self.array.id_file))}',
            'jobs="$jobs:${job%%;*}"',
            'echo "Submitted job $job."',
        ]

    def _claim(self, out_dir: Path) -> None:
        for number, share in enumerate(self._batch.shares):
            for label in share.labels:
                claims.claim(out_dir, label, "job", Array=self.array.folder.name, Task=number)

    @classmethod
    def affinity(cls) -> int:
        """submitit would ask for srun, which these jobs do not use."""
        return 2

    def _make_submission_command(self, submission_file_path: Path) -> list[str]:
        return ["sbatch", *self._words, str(self.script)]


def host_script(submissions: Sequence[Submission], options: Options, launcher: Launcher) -> str:
    """It was written without a look at the host or its queue, so it checks both first."""
    name = records.job_name(options.out_dir)
    lines = [
        "#!/bin/sh",
        "set -e",
        *_host_checks(submissions, options, launcher),
        f"jobs=$(squeue --noheader --all --name={name} --format=%A)",
        'if [ -n "$jobs" ]; then',
        f"  echo 'This study still has jobs. Wait for them, or run: scancel --name={name}' >&2",
        "  exit 2",
        "fi",
    ]
    for submission in submissions:
        lines += submission.shell_lines(after_others=submission.array.record["Level"] == "group")
    return "\n".join(lines) + "\n"


def _host_checks(
    submissions: Sequence[Submission], options: Options, launcher: Launcher
) -> list[str]:
    """A container cannot see whether a folder has another name outside. Its inode tells."""
    quote, checks = shlex.quote, {}
    for submission in submissions[:1]:
        checks[f"-f {quote(str(submission.script))}"] = (
            f"{submission.script} is not here. In a container, OUT_DIR must have the same path as "
            "outside: use --bind /project, not --bind /project:/data. Then run submit again."
        )
    if launcher.image:
        checks[f"-e {quote(str(launcher.image))}"] = (
            f"The image {launcher.image} is not here. Run submit again with --launcher."
        )
        for path in filter(Path.exists, dict.fromkeys([*launcher.binds, options.bids_dir])):
            checks[f'"$(stat -L -c %i {quote(str(path))} 2>&1)" = {path.stat().st_ino}'] = (
                f"{path} is not the same here as in the container. Bind it under its own name, "
                "or run submit again with a --launcher that has the binds."
            )
    return [f"[ {test} ] || {{ echo {quote(why)} >&2; exit 2; }}" for test, why in checks.items()]


def largest_array() -> int:
    """The most jobs that this cluster takes in one array."""
    found = re.findall(
        r"(?:MaxArraySize *= *|max_array_tasks=)(\d+)", records.ask("scontrol", "show", "config")
    )
    return max(1, min(map(int, found), default=1000))


def _body(batch: Batch, command: str) -> str:
    lines = [f"echo {records.BEGAN}"]
    if batch.level == "participant":
        cases = (f"  {n}) set -- {shlex.join(s.subjects)} ;;" for n, s in enumerate(batch.shares))
        lines += ['case "$SLURM_ARRAY_TASK_ID" in', *cases, "esac"]
        command += ' --participant-label "$@"'
    return "\n".join(
        [*lines, command, "status=$?", f"echo {records.ENDED} $status", "exit $status"]
    )


def _refused(complaint: str) -> str:
    hint = (
        " A lower --max-jobs puts more subjects in each job."
        if "submit" in complaint.lower()
        else ""
    )
    return f"Slurm refused the jobs: {complaint}.{hint} Those submitted before it stay queued."
