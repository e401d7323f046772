"""What the app costs around the methods, on copies of the real subject.

python benchmarks/cluster_scale.py [--subjects 4] [--skip-scaling]
"""

import argparse
import contextlib
import importlib
import io
import os
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

from morphosphere.interfaces import execution
from morphosphere.pipelines.options.parsing import parse_options
from morphosphere.pipelines.run import scan_runs
from morphosphere.pipelines.run.agenda import make_agenda
from morphosphere.pipelines.run.participant import prepare_output, run_participants
from morphosphere.pipelines.run.stowed_steps import unstow_steps
from morphosphere.pipelines.run.workers import run_tasks
from timing import COMMAND, DATA, SUBJECTS, heading, row, timed_command

STATUS_SUBJECTS = 10_000


def dataset(bids, subjects):
    for number in range(subjects):
        shutil.copytree(SUBJECTS / "sub-ecog", bids / f"derivatives/freesurfer/sub-{number}")
    (bids / "dataset_description.json").write_text('{"Name": "Copies", "BIDSVersion": "1.10.1"}')
    return bids


def options(bids, out, *words):
    return parse_options(list(map(str, [bids, out, "participant", *words])))


def clocks():
    return time.perf_counter(), time.process_time()


def engine(bids, out):
    """A worker's whole job, against the time in the nodes' functions and the input checks."""
    for module in scan_runs._SHARED_BY_WORKERS:
        importlib.import_module(module)
    agenda = make_agenda(options(bids, out, "--participant-label", 0))
    prepare_output(agenda)
    tasks = {scan.label: partial(timed_worker, agenda.work(scan)) for scan in agenda.pending}
    spent = [message for _, message in run_tasks(tasks, 1) if isinstance(message, list)]
    assert len(spent) == len(tasks)
    heading("One subject, cortex and subcortex", "Clock", "All, s", "Engine and provenance, s", "%")
    for clock, name in enumerate(("Wall", "CPU", "CPU, without the thread that samples memory")):
        total, own = (sum(one[part][clock] for one in spent) for part in (0, 1))
        row(name, total, total - own, 100 * (total - own) / total)


def timed_worker(work, send):
    inside = [0.0, 0.0, 0.0]

    @contextlib.contextmanager
    def stopwatch(_):
        wall, cpu = time.perf_counter(), time.thread_time()
        yield
        inside[0] += time.perf_counter() - wall
        inside[1] = inside[2] = inside[1] + time.thread_time() - cpu

    # This context is the innermost around a node's function.
    execution.spare_caches = stopwatch
    before = *clocks(), time.thread_time()
    with stopwatch(None):
        work.inspect()
        job = work.make_job()
    timed = scan_runs.Work(work.unit, lambda: job, None, work.request)
    running = scan_runs.Running(work.unit.out_dir, work.unit.out_dir / ".work", 1, clear_work=False)
    assert scan_runs._attempt(timed, running, send).error is None
    after = *clocks(), time.thread_time()
    send([[now - then for now, then in zip(after, before, strict=True)], inside])


def scaling(bids, folder, subjects):
    heading(f"{subjects} subjects, one thread a process", "--nprocs", "Wall, s", "Speed")
    times = []
    for processes in (1, 2):
        words = "participant", "--nprocs", processes, "--omp-nthreads", 1
        times.append(timed_command(COMMAND, bids, folder / f"out{processes}", *words)[0])
        row(processes, times[-1], times[0] / times[-1])
    return folder / "out2"


def nothing_to_do(bids, out):
    """A first rerun over one subject pays for the imports, which are the same for any number."""
    subjects = [path.name[4:] for path in out.glob("prov/sub-*")]
    chosen = [] if subjects[1:] else ["--participant-label", *subjects]
    heading("A rerun with nothing to do", "Case", "Wall, ms a subject", "CPU, ms a subject")

    def rerun(case, *words):
        before = clocks()
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            run_participants(options(bids, out, *words))
        assert "\n0 processed" in printed.getvalue()
        if case:
            spent = (now - then for now, then in zip(clocks(), before, strict=True))
            row(case, *(1000 * seconds / len(subjects) for seconds in spent))

    rerun(None, "--participant-label", subjects[0])
    rerun("Untouched", *chosen)
    for path in [*bids.rglob("*"), *out.glob("sub-*/*/*")]:
        path.touch()
    time.sleep(2)
    rerun("Once after every file was touched, as by a move", *chosen)


def scratch(out, folder):
    dwi = folder / "dwi/sub-0/dwi"
    dwi.mkdir(parents=True)
    for ending in (".nii.gz", ".bval", ".bvec"):
        shutil.copy(DATA / f"dwi/hardi{ending}", dwi / f"sub-0_dwi{ending}")
    timed_command(
        COMMAND, folder / "dwi", out := shutil.copytree(out, folder / "all"), "participant"
    )
    heading(
        "A subject's scratch space; odf is of 8,865 voxels", "Analysis", "MB", "Files and folders"
    )
    for analysis in ("cortex", "subcortex", "odf"):
        unstow_steps(steps := out / ".work/sub-0" / analysis)
        paths = list(steps.rglob("*"))
        row(analysis, sum(path.stat().st_blocks for path in paths) * 512 / 1e6, len(paths))


def status(out, folder):
    (many := folder / "many").mkdir()
    shutil.copy(out / "dataset_description.json", many)
    for number in range(STATUS_SUBJECTS):
        (prov := many / f"prov/sub-{number}").mkdir(parents=True)
        for ending in ("_status.json", "_desc-subcortex_status.json"):
            (prov / f"sub-{number}{ending}").hardlink_to(out / f"prov/sub-0/sub-0{ending}")
    heading("status", "Subjects, with two analyses", "Wall, s", "Peak MB")
    row(STATUS_SUBJECTS, *timed_command(COMMAND, "status", many))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=4)
    parser.add_argument("--skip-scaling", action="store_true", help="For a busy machine.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bids = dataset(folder / "bids", 1 if asked.skip_scaling else asked.subjects)
        if asked.skip_scaling:
            engine(bids, out := folder / "one")
        else:
            # This compiles the kernels, which no timing should include.
            timed_command(COMMAND, bids, folder / "warm", "participant", "--participant-label", 0)
            out = scaling(bids, folder, asked.subjects)
            engine(bids, folder / "one")
        nothing_to_do(bids, out)
        scratch(folder / "one", folder)
        status(out, folder)


if __name__ == "__main__":
    main()
