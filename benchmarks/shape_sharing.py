"""What a cohort's first shape model costs, and its later ones.

python benchmarks/shape_sharing.py [--people 20 60]

The twelve structures of the real subject are processed once. Everyone gets them, stretched and
dented at random. The models have the default 5,000 resamples, and run on one thread.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from morphosphere.core import Spharm
from morphosphere.core.harmonics import degrees_and_orders
from morphosphere.io import read_coefficients, write_coefficients, write_table
from morphosphere.io.files import file_digest
from timing import COMMAND, SUBJECTS, cpu_of_command, heading, row

FIRST = "sub-00000"
MODELS = {
    "The first model": ("--formula", "age + sex"),
    "Another measure and formula": ("--formula", "age * sex", "--measure", "log-jacobian"),
    "`--measure volume`": ("--formula", "age + sex", "--measure", "volume"),
}


def processed_subject(folder):
    subject = folder / "bids/derivatives/freesurfer" / FIRST
    subject.parent.mkdir(parents=True)
    subject.symlink_to(SUBJECTS / "sub-ecog")
    words = (folder / "bids", folder / "out", "participant", "--analyses", "subcortex")
    subprocess.run([COMMAND, *words], check=True, stdout=subprocess.DEVNULL)


def varied(shape, rng):
    degrees = degrees_and_orders(shape.degree)[0][:, None]
    dents = rng.normal(size=shape.coefficients.shape) * 0.6 / (1 + degrees) ** 1.5
    stretch = np.eye(3) + rng.normal(0, 0.03, (3, 3))
    return Spharm(shape.coefficients @ stretch + dents, shape.bandwidth)


def write_study(template, folder, count, rng):
    bids, out, people = folder / "bids", folder / "out", []
    path = template / f"out/prov/{FIRST}/{FIRST}_desc-subcortex_status.json"
    status = json.loads(path.read_text())
    names = [maps["shape"]["File"] for maps in status["Maps"].values()]
    shapes = [read_coefficients(template / "out" / name) for name in names]
    for who in (f"sub-{number:05}" for number in range(count)):
        files = [name.replace(FIRST, who) for name in names]
        for parent in (out / who / "anat", out / "prov" / who):
            parent.mkdir(parents=True)
        for name, shape in zip(files, shapes, strict=True):
            write_coefficients(out / name, varied(shape, rng))
        own = status | {"Files": {n: file_digest(out / n) for n in files}, "SourceFiles": {}}
        text = json.dumps(own).replace(FIRST, who)
        (out / "prov" / who / path.name.replace(FIRST, who)).write_text(text)
        people.append([who, rng.uniform(20, 80), rng.choice(["F", "M"])])
    write_table(bids / "participants.tsv", ["participant_id", "age", "sex"], people)
    return bids, out


def footprint(folder):
    """Inodes and megabytes; links to one file count once."""
    sizes = {(s := os.lstat(path)).st_ino: s.st_size for path in folder.rglob("*")}
    return np.array([len(sizes), sum(sizes.values()) // 10**6])


def measure(bids, out, count):
    times = []
    for name, words in MODELS.items():
        before, model = footprint(out), ("group", "--contrast", "age", "--clear-work", *words)
        seconds, megabytes = cpu_of_command(COMMAND, bids, out, *model, OMP_NUM_THREADS="1")
        times.append(seconds)
        row(
            name, count, seconds, seconds / times[0], megabytes, *(footprint(out) - before).tolist()
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[20, 60])
    counts = parser.parse_args().people
    with tempfile.TemporaryDirectory() as name:
        processed_subject(template := Path(name, "template"))
        columns = ("People", "CPU (s)", "Of the first", "Peak (MB)", "New inodes", "New MB")
        heading("Shape models of one cohort", "Model", *columns)
        for count in counts:
            rng = np.random.default_rng(count)
            measure(*write_study(template, Path(name, str(count)), count, rng), count)


if __name__ == "__main__":
    main()
