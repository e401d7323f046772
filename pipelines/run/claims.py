"""Which run or Slurm job is to process each scan that is not done.

A claim is a small file in logs/pending. It goes when the scan's status has the outcome, so one
that outlives its run or job tells of a scan that was cut short or never reached.
"""

import json
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, get_args

from morphosphere.core.errors import InputError
from morphosphere.io.files import read_json, visible_paths
from morphosphere.pipelines.run.stopping import why_stopped
from morphosphere.pipelines.store.locks import is_held, lock_file, locked

Kind = Literal["run", "job"]
_VERSION = 1


def claim(out_dir: Path, label: str, kind: Kind, **owner: Any) -> None:
    """Not flushed to disk, since a study has thousands. A damaged claim counts as none."""
    _folder(out_dir).mkdir(parents=True, exist_ok=True)
    content = json.dumps({"FormatVersion": _VERSION, **owner})
    (_folder(out_dir) / f"{label}.{kind}").write_text(content)


def release(out_dir: Path, label: str, kinds: Iterable[Kind] = get_args(Kind)) -> None:
    """Remove a scan's claims, if it has any."""
    for kind in kinds:
        (_folder(out_dir) / f"{label}.{kind}").unlink(missing_ok=True)


def is_claimed(out_dir: Path, label: str, kind: Kind) -> bool:
    """Whether or not the run or job still lives."""
    return (_folder(out_dir) / f"{label}.{kind}").exists()


def read_claims(out_dir: Path, kind: Kind) -> dict[str, dict[str, Any]]:
    """What each claim says of its owner, by the label of its scan or model."""
    claims = {}
    for path in visible_paths(_folder(out_dir), f"*.{kind}"):
        with suppress(InputError):
            claims[path.stem] = read_json(path, _VERSION)
    return claims


@contextmanager
def running(out_dir: Path, labels: Iterable[str]) -> Iterator[None]:
    """Claim scans for this process, which holds a lock for as long as it lives."""
    folder, run = _folder(out_dir), secrets.token_hex(6)
    with locked(folder, f"{run}."):
        try:
            for label in labels:
                claim(out_dir, label, "run", Run=run)
            yield
        except BaseException as stop:
            with suppress(OSError):
                (folder / f".{run}.stop").write_text(why_stopped(stop), errors="replace")
            raise
    lock_file(folder, f"{run}.").unlink(missing_ok=True)


def end_of_run(out_dir: Path, run: str) -> str | None:
    """Why a run ended before it was through; None while it lives."""
    if is_held(lock_file(_folder(out_dir), f"{run}.")):
        return None
    note = _folder(out_dir) / f".{run}.stop"
    told = note.read_text(errors="replace") if note.exists() else ""
    return told or "its run was killed, or its machine went down."


def forget_ended_runs(out_dir: Path, planned: Collection[str] | None) -> None:
    """Drop their notes and, given all of a study's scans, the claims on any others."""
    notes = list(_folder(out_dir).glob(".*.*"))
    if planned is not None:
        for path in _folder(out_dir).glob("sub-*"):
            if path.stem not in planned:
                release(out_dir, path.stem)
    in_use = {found.get("Run") for found in read_claims(out_dir, "run").values()}
    for path in notes:
        if (run := path.name.split(".")[1]) not in in_use and end_of_run(out_dir, run):
            path.unlink(missing_ok=True)


def _folder(out_dir: Path) -> Path:
    return out_dir / "logs" / "pending"
