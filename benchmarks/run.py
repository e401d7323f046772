"""Time every method and its peers, and print one table. Then time the programs as a whole.

Results are saved as they come: with --resume, a run goes on where the last one stopped.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from cases import CASES
from harness.case import SIZES
from harness.levels import HELD_LEVELS, held_to
from harness.processes import WORK, Bench, environment, install
from harness.table import print_table
from morphosphere.io.files import write_json

HERE = Path(__file__).resolve().parent
# These print tables of their own, on so many threads or else on the run's.
SCRIPTS = {"unet_speed": 1, "app": None, "planning": None, "cluster_scale": None}


def parsed_options():
    parser = argparse.ArgumentParser(description=__doc__)
    names = [case.name for case in CASES]
    add = parser.add_argument
    add("--methods", nargs="*", choices=names, default=names, metavar="NAME", help=" ".join(names))
    add("--sizes", nargs="+", choices=SIZES, default=SIZES, help="large is ten times the usual")
    add("--scripts", nargs="*", choices=SCRIPTS, help="all if omitted, unless methods are chosen")
    add("--threads", type=int, default=2, help="for us and the peers alike")
    add("--clock", choices=("wall", "cpu"), default="wall", help="cpu suits a busy machine")
    add("--level", choices=HELD_LEVELS, help="hold our kernels and the peers to these instructions")
    add("--minutes", type=float, default=math.inf, help="then start nothing more, and print")
    add("--slow-peers", action="store_true", help="run every peer at every size")
    add("--inputs-only", action="store_true", help="write the inputs, and time nothing")
    add("--resume", action="store_true", help="keep the measurements that are saved")
    add("--work-dir", type=lambda text: Path(text).resolve(), default=WORK)
    options = parser.parse_args()
    if options.scripts is None:
        options.scripts = list(SCRIPTS) if options.methods is names else []
    return options


def measurements(case, size, options):
    """Writes any inputs that are missing, and returns each measurement to take, by name."""
    bench, found = Bench(options.work_dir, case, size, options.threads), {}
    if case.node:
        if size == case.first_size:
            found["first call"] = bench.first_call
        found |= {"subcommand": bench.subcommand, "workflow": bench.workflow}
    if case.function:
        found["function"] = bench.function
    for peer in case.peers:
        if options.slow_peers or SIZES.index(size) <= SIZES.index(peer.up_to):
            found[peer.name] = partial(bench.peer, peer)
    return found


def script_output(name, threads):
    words, variables = [sys.executable, HERE / f"{name}.py"], environment(SCRIPTS[name] or threads)
    done = subprocess.run(words, env=variables, capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(done.stderr[-2000:])
    return done.stdout


def main():
    options = parsed_options()
    work, threads = options.work_dir, options.threads
    os.environ.update(held_to(options.level) if options.level else {})
    cases = [case for case in CASES if case.name in options.methods]
    sizes = [size for size in SIZES if size in options.sizes]
    wanted = {
        f"{case.name}/{size}/{what}": measure
        for size in sizes
        for case in cases
        if case.size(size)
        for what, measure in measurements(case, size, options).items()
    }
    if options.inputs_only:
        return None
    install(work)
    level = f"-{options.level}" if options.level else ""
    saved, failed = work / f"results-{threads}-threads{level}.json", []
    results = json.loads(saved.read_text()) if saved.exists() else {}
    for key in [] if options.resume else [*wanted, *options.scripts]:
        results.pop(key, None)
    deadline = time.monotonic() + 60 * options.minutes

    def take(key, measure):
        if key in results or time.monotonic() > deadline:
            return
        print(key, file=sys.stderr)
        try:
            results[key] = measure()
        except ChildProcessError as error:
            print(error, file=sys.stderr)
            failed.append(key)
        write_json(saved, results)

    # If time runs out, the large workflows are missed least: they repeat their subcommands' work.
    for key in sorted(wanted, key=lambda key: key.endswith("large/workflow")):
        take(key, wanted[key])
    if cases:
        print_table(cases, sizes, results, threads, options.clock)
    for name in options.scripts:
        take(name, partial(script_output, name, threads))
        print(results.get(name, ""), end="", flush=True)
    return f"Failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
