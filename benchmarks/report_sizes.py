"""Time the reports of large studies: writing them, and using them in Chromium without a GPU.

The study is one simulated subject with all three analyses, whose statuses are copied and varied.
Give OUT_DIR of ``morphosphere demo`` to use that instead of running it again.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from morphosphere.io import read_map
from morphosphere.io.files import file_digest
from morphosphere.io.gifti import write_map
from morphosphere.io.tables import write_table
from morphosphere.pipelines.reports.subject import write_subject_report
from morphosphere.pipelines.store.derivatives import Unit, scan_units
from timing import COMMAND, heading, row, timed, timed_command

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import launched, opened
from large_studies import clone_statuses

# The time in the page for an action, with the layout that follows it.
CLOCK = """(target, action) => {
    const start = performance.now();
    if (action === "click") target.click();
    else target.dispatchEvent(new KeyboardEvent("keydown", { key: action }));
    document.body.offsetHeight;
    return performance.now() - start;
}"""
LOADED = "() => performance.getEntriesByType('navigation')[0].loadEventEnd"


def action_ms(target, action):
    return float(np.median([target.evaluate(CLOCK, action) for _ in range(5)]))


def in_use(browser, report):
    """A page's megabytes, seconds to load, and milliseconds to sort."""
    with opened(browser, report) as page:
        sort = action_ms(page.get_by_text("Left white area (cm²)", exact=True), "click")
        return report.stat().st_size / 1e6, page.evaluate(LOADED) / 1000, sort


def study_pages(browser, source, scratch):
    columns = ("Subjects", "Scans", "`qc` (s)", "Peak MB", "Page (MB)", "Load (s)", "Sort (ms)")
    heading("The study's page", *columns)
    for count in (1000, 10_000):
        out = clone_statuses(source, "sub-01", scratch / "large", count, np.random.default_rng(0))
        seconds, memory = timed_command(COMMAND, "qc", out)
        row(count, len(scan_units(out)), seconds, memory, *in_use(browser, out / "qc.html"))
        shutil.rmtree(out)


def model_page(browser, source, scratch, count=1000):
    """Everyone gets the first subject's thickness, with noise."""
    rng = np.random.default_rng(0)
    out, people = clone_statuses(source, "sub-01", scratch / "model", count, rng), []
    first = Unit(source, "sub-01").status()["Maps"]
    maps = {hemi: read_map(source / own["thickness"]["File"]) for hemi, own in first.items()}
    for unit in (unit for unit in scan_units(out) if unit.analysis == "cortex"):
        names = {hemi: own["thickness"]["File"] for hemi, own in unit.status()["Maps"].items()}
        (out / unit.label / "anat").mkdir(parents=True)
        for hemi, name in names.items():
            write_map(out / name, rng.normal(maps[hemi], 0.1), hemi)
        unit.update_status(Files={name: file_digest(out / name) for name in names.values()})
        people.append([unit.label, rng.uniform(20, 80)])
    bids = write_table(scratch / "bids/participants.tsv", ["participant_id", "age"], people).parent
    model = ("--formula", "age", "--contrast", "age", "--permutations", 100, "--model-name", "age")
    timed_command(COMMAND, bids, out, "group", "--analyses", "cortex", *model)
    heading("A model's page", "Subjects", "Page (MB)", "Load (s)", "Sort (ms)")
    row(count, *in_use(browser, out / "group_model-age.html"))


def subject_page(browser, source):
    heading("A subject's page", "Write (ms)", "Up to date (ms)", "Page (MB)", "Redraw (ms)")
    report, times = write_subject_report(source, "01"), []
    for _ in range(5):
        report.unlink()
        start = time.perf_counter()
        write_subject_report(source, "01")
        times.append(time.perf_counter() - start)
    again, _ = timed(lambda: write_subject_report(source, "01"))
    with opened(browser, report) as page:
        redraw = action_ms(page.locator("canvas").first, "ArrowLeft")
    row(1000 * float(np.median(times)), 1000 * again, report.stat().st_size / 1e6, redraw)


with tempfile.TemporaryDirectory() as folder, launched(shutil.which("chromium")) as chromium:
    demo = Path(sys.argv[1] if sys.argv[1:] else Path(folder, "demo")).absolute()
    if not sys.argv[1:]:
        timed_command(COMMAND, "demo", demo)
    subject_page(chromium, demo / "morphosphere")
    study_pages(chromium, demo / "morphosphere", Path(folder))
    model_page(chromium, demo / "morphosphere", Path(folder))
