"""Time and memory of the group level, `status`, `qc` and `verify` on large cortical studies.

python benchmarks/group_scale.py [--scans 2000 20000] [--resamples 64] [--packed] [--folder DIR]

One small simulated subject is processed at 41k, and everyone gets a copy of its status. Their
sources are hard links to that subject's, and their thickness maps to 256 different ones. Nothing
is remembered by inode, so every link is read. 20,000 scans need 15 GB of disk.
With --packed the maps lie in each scan's own pack, as at `--level minimal`, which takes 7 GB more.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from itertools import product
from pathlib import Path

import numpy as np

from morphosphere.io import fsaverage_surface, write_map, write_table
from morphosphere.io.files import file_digest
from morphosphere.io.packs import PACK_ENDING, pack_content
from morphosphere.stats import Domain, StoredStack, permutation_test
from timing import COMMAND, cpu_of_command, heading, row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from datasets import write_dataset, write_subject

FIRST, VERSIONS = "sub-00000", 256
MODEL = ("group", "--formula", "age + sex + C(site)", "--contrast", "age", "--clear-work")


def processed_subject(folder):
    bids = write_dataset(folder / "bids", f"participant_id\n{FIRST}\n")
    subject = bids / "derivatives/freesurfer" / FIRST
    write_subject(subject, "LR", np.linspace(2, 3, 642), without=["*.annot"])
    words = (bids, folder / "out", "participant", "--degree", "8", "--clear-work")
    subprocess.run([COMMAND, *words], check=True, stdout=subprocess.DEVNULL)


def thickness_maps(folder, hemi, rng):
    """Smooth noise. A patch thins with the map's number, and the medial wall's edge varies."""
    sphere = fsaverage_surface("sphere", hemi, "41k")
    x, _, z = (sphere.vertices / np.linalg.norm(sphere.vertices[0])).T
    neighbours = Domain.of_mesh(sphere).neighbours.astype(np.float32)
    noise = rng.standard_normal((sphere.n_vertices, VERSIONS), np.float32)
    for _ in range(8):
        noise = (noise + neighbours @ noise) / 7
    for number, own in enumerate(noise.T / noise.std()):
        values = 2.5 + 0.2 * own - 0.3 * (z > 0.9) * number / VERSIONS
        values[x > 0.84 + 0.004 * own] = np.nan
        write_map(folder / f"{hemi}{number}.shape.gii", values, hemi)


def write_study(template, folder, count, rng):
    """Returns each scan's status file, with the files of it that exist."""
    bids, out = write_dataset(folder / "bids"), folder / "out"
    (out / "prov").mkdir(parents=True)
    description = (template / "out/dataset_description.json").read_text()
    (out / "dataset_description.json").write_text(description.replace(str(template), str(folder)))
    status = json.loads((template / f"out/prov/{FIRST}/{FIRST}_status.json").read_text())
    maps = {hemi: own["thickness"]["File"] for hemi, own in status["Maps"].items()}
    records = f"prov/{FIRST}/prov-sub00000_io.json"
    described = json.loads((template / "out" / records).read_text())["Files"]
    sources = json.dumps({"Files": [file for file in described if "GeneratedBy" not in file]})
    text = json.dumps(status, indent=2).replace(str(template), str(folder))
    people, present = [], {}
    for number in range(count):
        who, version = f"sub-{number:05}", int(rng.integers(VERSIONS))

        def own(name, who=who):
            return name.replace(FIRST, who).replace("sub00000", who.replace("-", ""))

        links = {out / own(n): template / f"{h}{version}.shape.gii" for h, n in maps.items()}
        for uri in status["SourceFiles"]:
            name = uri.removeprefix("bids:raw:")
            links[bids / own(name)] = template / "bids" / name
        for parent in {path.parent for path in links} | {out / "prov" / who}:
            parent.mkdir(parents=True)
        for path, source in links.items():
            os.link(source, path)
        (out / own(records)).write_text(own(sources))
        files = {name: template / f"{hemi}{version}.shape.gii" for hemi, name in maps.items()}
        files[records], written = out / own(records), own(text)
        for name, path in files.items():
            old, new = (f'{own(name)}": "{s}' for s in (status["Files"][name], file_digest(path)))
            written = written.replace(old, new)
        (status_file := out / f"prov/{who}/{who}_status.json").write_text(written)
        present[status_file] = list(map(own, files))
        age = 20 + 30 * version / VERSIONS + rng.uniform(0, 30)
        people.append([who, age, rng.choice(["F", "M"]), f"s{rng.integers(4)}"])
    write_table(bids / "participants.tsv", ["participant_id", "age", "sex", "site"], people)
    return present


def pack_maps(out):
    for folder in out.glob("sub-*"):
        maps = list(folder.glob("anat/*"))
        members = {f"anat/{path.name}": path.read_bytes() for path in maps}
        members |= {f"anat/{folder.name}_{'other' * 12}{k}.json": b"{}" for k in range(60)}
        (folder / f"{folder.name}{PACK_ENDING}").write_bytes(pack_content(members))
        for path in maps:
            path.unlink()


def forget_absent_files(present):
    """Until now the statuses had their real length. `verify` would miss what they name."""
    for path, names in present.items():
        status = json.loads(path.read_text())
        files, out = {name: status["Files"][name] for name in names}, path.parents[2]
        for pack in (out / path.parent.name).glob(f"*{PACK_ENDING}"):
            files[pack.relative_to(out).as_posix()] = file_digest(pack)
        path.write_text(json.dumps(status | {"Files": files}))


def measure(template, folder, count, resamples, is_packed):
    present = write_study(template, folder, count, np.random.default_rng(count))
    bids, out = folder / "bids", folder / "out"
    if is_packed:
        pack_maps(out)
    model = (bids, out, *MODEL, "--permutations", resamples)
    commands = {
        "The group level": model,
        "The group level, `--variance equal`": (*model, "--variance", "equal"),
        "`status`": ("status", out),
        "`qc`": ("qc", out),
        "`verify`": ("verify", out),
    }
    for name, words in commands.items():
        if name == "`verify`":
            forget_absent_files(present)
        seconds, megabytes = cpu_of_command(COMMAND, *words, OMP_NUM_THREADS="1")
        row(name, count, seconds, 1000 * seconds / count, megabytes)


def resampling(count):
    """What further resamples add, from stored noise at two numbers of vertices."""
    rng, widths, draws = np.random.default_rng(0), (520, 2600), (64, 768)
    design = np.c_[np.ones(count), rng.normal(size=(count, 5))]
    heading(
        f"Resampling {count:,} people", "Variance", "A resample of 75,000 vertices (s)", "Added MB"
    )
    for variance in ("auto", "equal"):
        seconds, peaks = np.empty((2, 2)), np.empty((2, 2))
        permutation_test(rng.random((50, 2)), design[:50], 1, permutations=1, variance=variance)
        for (line, width), (column, resamples) in product(enumerate(widths), enumerate(draws)):
            rows = (rng.standard_normal((width, 1), np.float32) for _ in range(count))
            with tempfile.TemporaryFile() as file:
                stack = StoredStack(rows, (count, width, 1), file)
                tracemalloc.start()
                start = time.process_time()
                permutation_test(stack, design, 1, permutations=resamples, variance=variance)
                seconds[line, column] = time.process_time() - start
                peaks[line, column] = tracemalloc.get_traced_memory()[1] / 1e6
                tracemalloc.stop()
        narrow, wide = np.diff(seconds)[:, 0] / np.ptp(draws)
        each = narrow + (wide - narrow) * (75_000 - widths[0]) / np.ptp(widths)
        row(variance, float(each), float(np.diff(peaks).max()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, nargs="+", default=[2000, 20_000])
    parser.add_argument("--resamples", type=int, default=64)
    parser.add_argument("--packed", action="store_true")
    parser.add_argument("--folder", help="Where to build the studies.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=asked.folder) as template:
        processed_subject(Path(template))
        for hemi in "LR":
            thickness_maps(Path(template), hemi, np.random.default_rng(ord(hemi)))
        heading("On one thread", "Command", "Scans", "CPU (s)", "A scan (ms)", "Peak (MB)")
        for count in asked.scans:
            with tempfile.TemporaryDirectory(dir=asked.folder) as folder:
                measure(Path(template), Path(folder), count, asked.resamples, asked.packed)
    os.environ["OMP_NUM_THREADS"] = "1"
    resampling(max(asked.scans))


if __name__ == "__main__":
    main()
