"""Run a study's scans again, and then its models."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from morphosphere.core.errors import InputError, MorphosphereError, some_of
from morphosphere.interfaces.engine.caches import spare_caches
from morphosphere.pipelines.group.level import run_model
from morphosphere.pipelines.reports.study import write_study_report
from morphosphere.pipelines.reproduce.jobs import copy_responses, rebuilt_job
from morphosphere.pipelines.run.scan_runs import Running, Work, process_scans
from morphosphere.pipelines.run.work_folders import clear_study_work, clear_work
from morphosphere.pipelines.store.audit import Audit
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.provenance.bep028 import recorded_sources
from morphosphere.pipelines.store.publishing import Job


@dataclass(frozen=True)
class Repetition:
    """``audit`` knows the original; ``out_dir`` is the new folder."""

    audit: Audit
    out_dir: Path
    nprocs: int | None

    def run(self, scans: list[Unit], models: list[Unit]) -> dict[str, str]:
        """Returns why each unit that was not repeated was not. Finished ones are only checked."""
        work_dir = self.out_dir / ".work"
        copy_responses(self.audit.locations.datasets[""], self.out_dir)
        work = [Work(Unit(self.out_dir, scan.label), partial(self._job, scan)) for scan in scans]
        failures = process_scans(work, Running(self.out_dir, work_dir, self.nprocs))
        clear_study_work(work_dir, self.out_dir)
        write_study_report(self.out_dir)
        if self.nprocs:
            os.environ["OMP_NUM_THREADS"] = str(self.nprocs)
        with spare_caches(work_dir / "cache"):
            for model in models:
                try:
                    self._require_scans(model, set(failures))
                    run_model(job := self._job(model), work_dir, {})
                    clear_work(work_dir, job.unit)
                    print(f"{model.label} done")
                except MorphosphereError as error:
                    failures[model.label] = str(error)
        return failures

    def _job(self, old: Unit) -> Job:
        if faults := list(self.audit.source_faults(old, recorded_sources(old), need_content=True)):
            raise InputError(some_of((f"{kind}: {what}" for kind, what in faults), 3))
        return rebuilt_job(old, Unit(self.out_dir, old.label), self.audit.locations)

    def _require_scans(self, model: Unit, failed: set[str]) -> None:
        used, replaced = self.audit.units_behind(model, recorded_sources(model))
        if replaced:
            raise InputError(f"it is stale: {some_of(sorted(replaced))} changed after it was made.")
        if lacking := sorted(used & failed):
            raise InputError(f"it needs {some_of(lacking)}.")
