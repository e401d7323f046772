"""Wall time and memory of the BIDS app, start-up included."""

import tempfile
from pathlib import Path

from harness.processes import install
from timing import COMMAND, SUBJECTS, heading, row, timed_command


def app(folder):
    (folder / "bids").mkdir()
    (folder / "bids/participants.tsv").write_text("participant_id\nsub-ecog\n")

    def participant(out, *options):
        words = (folder / "bids", folder / out, "participant", "--fs-subjects-dir", SUBJECTS)
        return timed_command(COMMAND, *words, "--analyses", "cortex", *options)

    heading("The app", "Command", "s", "Peak MB")
    row("--help", *timed_command(COMMAND, "--help", repeats=9))
    uncompiled = {"PYTHONPATH": str(install(folder)), "NUMBA_CACHE_DIR": str(folder / "kernels")}
    row(
        "demo, compiling its kernels",
        *timed_command(COMMAND, "demo", folder / "demo", **uncompiled),
    )
    participant("warm-up")
    row("participant, one real subject", *participant("first"))
    row("the same again, with nothing to do", *participant("first"))
    row("with the subcortex too", *participant("both", "--analyses", "subcortex"))
    row("participant --remap", *participant("remapped", "--remap"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        app(Path(scratch))
