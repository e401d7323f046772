"""Where each scan and model stands, from statuses, claims, locks and, if it was used, Slurm."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from morphosphere.core.errors import MorphosphereError
from morphosphere.pipelines.run import claims
from morphosphere.pipelines.run.stopping import cause_in
from morphosphere.pipelines.slurm import records
from morphosphere.pipelines.store.audit import stale_models
from morphosphere.pipelines.store.derivatives import Unit, model_units, scan_units
from morphosphere.pipelines.store.locks import is_busy, is_held
from morphosphere.pipelines.store.status import is_complete

STATES = ("done", "running", "waiting", "failed", "withdrawn", "stale")


class State(NamedTuple):
    """``cause`` is the kind of failure or staleness, and ``detail`` says more in a sentence."""

    state: str
    cause: str | None = None
    detail: str | None = None
    job: str | None = None
    log: Path | None = None


class Survey:
    """A look at a study, which may be in progress. It writes nothing."""

    def __init__(self, out_dir: Path, subjects: Sequence[str] = ()) -> None:
        self._out_dir, self.warning = out_dir, ""
        self._queue: dict[str, records.Queued] | None = None
        self._is_submitting = is_busy(records.slurm_folder(out_dir))
        # Claims are read before and after we ask who is alive, so work that ends meanwhile is done.
        tasks, runs = records.claimed_tasks(out_dir), claims.read_claims(out_dir, "run")
        try:
            self._queue = records.read_queue(tasks.values())
        except MorphosphereError as error:
            self.warning = f"{error} A job that was cancelled before it began shows as waiting."
        end_of_run = cache(lambda run: claims.end_of_run(out_dir, run))
        ends = {label: end_of_run(claim.get("Run")) for label, claim in runs.items()}
        self._runs = {k: end for k, end in ends.items() if claims.is_claimed(out_dir, k, "run")}
        self._tasks = {k: task for k, task in tasks.items() if claims.is_claimed(out_dir, k, "job")}
        labels = {*self._runs, *self._tasks}
        if subjects:
            owners = {f"sub-{subject}" for subject in subjects}
            labels = {label for label in labels if Unit(out_dir, label).owner in owners}
        else:
            labels |= {unit.label for unit in model_units(out_dir)}
        labels |= {unit.label for s in subjects or ["*"] for unit in scan_units(out_dir, s)}
        self.states = {label: self._state(Unit(out_dir, label)) for label in sorted(labels)}
        for label, why in ({} if subjects else stale_models(out_dir)).items():
            if label in labels and self.states[label].state == "done":
                self.states[label] = State("stale", why.code, f"{why.text}.")

    def _state(self, unit: Unit) -> State:
        task = self._tasks.get(unit.label)
        state = self._of_claimed(unit, task) or self._of_status(unit)
        if task and task.array.id:
            return state._replace(job=task.id, log=task.log if task.log.exists() else None)
        return state

    def _of_claimed(self, unit: Unit, task: records.Task | None) -> State | None:
        if unit.label in self._runs and self._runs[unit.label] is None:
            return State("running" if is_held(unit.lock) else "waiting")
        if task and (live := self._of_job(task)):
            return live
        if task:
            return _failed(task.ending())
        return _failed(str(self._runs[unit.label])) if unit.label in self._runs else None

    def _of_job(self, task: records.Task) -> State | None:
        if not task.array.id:
            return State("waiting") if self._is_submitting else None
        if self._queue is None:
            if (words := task.last_words()) is None:
                return State("waiting")
            return None if records.ENDED in words or cause_in(words) else State("running")
        if not (queued := self._queue.get(task.id)):
            return None
        return State("running") if queued.is_running else State("waiting", None, queued.reason)

    def _of_status(self, unit: Unit) -> State:
        status = unit.status()
        if not is_complete(status) and status.get("Status") != "withdrawn":
            if is_held(unit.lock):
                return State("running")
            status = unit.status()  # It may have finished just now.
        if is_complete(status):
            return State("done")
        if status.get("Status") == "withdrawn":
            return State("withdrawn", None, status.get("Error"))
        if not status:
            return _failed("its status file is damaged.")
        return _failed(status.get("Error") or "its run was killed before it finished.")


def _failed(detail: str) -> State:
    return State("failed", cause_in(detail) or "error", detail)
