"""Wall time and memory of the installed command, start-up included."""

import tempfile
from pathlib import Path

from morphosphere.io import write_sphere, write_surface
from timing import COMMAND, SUBJECTS, brain, heading, row, timed_command


def subcommands(folder):
    sizes, files = {"10k": 5, "113k": None, "655k": 8}, {}
    for name, level in sizes.items():
        white, sphere = brain(level)
        files[name] = (
            write_surface(folder / f"{name}.surf.gii", white),
            write_sphere(folder / f"{name}.sphere.gii", sphere),
        )
    out = folder / "out"
    commands = {
        "curvature": lambda surface, sphere: [surface],
        "smooth": lambda surface, sphere: [surface, out / "mean.shape.gii"],
        "resample": lambda surface, sphere: [out / "mean.shape.gii", sphere],
        "spharm": lambda surface, sphere: [surface, sphere],
        "spharm-geometry": lambda surface, sphere: [out / "coefficients.npz", sphere],
        "sphere-map": lambda surface, sphere: [surface],
        "sphere-register": lambda surface, sphere: [surface, sphere, "--hemi", "L"],
    }
    cells = {command: [] for command in commands}
    for name in sizes:
        for command, arguments in commands.items():
            words = (COMMAND, command, *arguments(*files[name]), "--out-dir", out)
            seconds, megabytes = timed_command(*words, repeats=3 if name == "10k" else 1)
            cells[command].append(f"{seconds:.1f} s, {megabytes:,.0f} MB")
    heading("Subcommands with their defaults", "Vertices", *sizes)
    for command, texts in cells.items():
        row(command, *texts)


def app(folder):
    (folder / "bids").mkdir()
    (folder / "bids/participants.tsv").write_text("participant_id\nsub-ecog\n")

    def participant(out, *options):
        words = (folder / "bids", folder / out, "participant", "--fs-subjects-dir", SUBJECTS)
        return timed_command(COMMAND, *words, "--analyses", "cortex", *options)

    heading("The app", "Command", "s", "Peak MB")
    row("--help", *timed_command(COMMAND, "--help", repeats=9))
    cache = str(folder / "empty-cache")
    row(
        "demo, compiling its kernels",
        *timed_command(COMMAND, "demo", folder / "demo", NUMBA_CACHE_DIR=cache),
    )
    participant("warm-up")
    row("participant, one real subject", *participant("first"))
    row("the same again, with nothing to do", *participant("first"))
    row("with the subcortex too", *participant("both", "--analyses", "subcortex"))
    row("participant --remap", *participant("remapped", "--remap"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        subcommands(Path(scratch))
        app(Path(scratch))
