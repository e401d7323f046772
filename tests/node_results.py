"""Notice that a node's example gives other numbers, while its revision has stayed the same."""

import json
import os
from pathlib import Path

import numpy as np
from llvmlite import binding

from morphosphere.interfaces.engine.records import output_files, read_record
from morphosphere.interfaces.engine.revisions import revision_of
from morphosphere.pipelines.reproduce.contents import contents

RECORDED = Path(__file__).with_name("node_results.json")
# Other libraries round otherwise, and an iteration may stop a step sooner. On another processor
# so does every kernel, which has moved an alignment's results by 0.3%.
TOLERANCE, ON_OTHER_PROCESSOR, NEGLIGIBLE = 1e-3, 2e-2, 1e-7


def summary(record_path):
    """By file: how many arrays it has, their sizes, and means that tell their signs and order.

    Pictures and words are no results.
    """
    found = {}
    for name in output_files(read_record(record_path)):
        if not name.endswith((".png", ".pdf", ".svg", ".html", ".pt")):
            path = record_path.with_name(name)
            arrays = {"": np.load(path)} if path.suffix == ".npy" else contents(path)
            numbers = [a.ravel() for key, a in sorted(arrays.items()) if a.dtype.kind in "fiub"]
            for index, values in enumerate(a[np.isfinite(a)].astype(float) for a in numbers):
                if (size := np.abs(values).mean() if len(values) else 0) > NEGLIGIBLE:
                    weights = np.random.RandomState(index).uniform(0, 2, len(values))
                    # Each array counts alike, whatever its units.
                    own = [1, np.log(size), values @ weights / len(values) / size]
                    found[name] = np.add(found.get(name, 0), own)
    if not found:  # Its numbers are all in its record.
        results = read_record(record_path)["Results"].items()
        found = {key: [1, value] for key, value in results if isinstance(value, float)}
    return {name: np.round(values, 5).tolist() for name, values in found.items()}


def require_recorded_results(record_path):
    """With RECORD_RESULTS=1, those of a new node or a new revision are recorded."""
    node, now = read_record(record_path)["Node"], summary(record_path)
    key = f"{node} {revision_of(node).number}"
    if os.environ.get("RECORD_RESULTS"):
        _record(key, now)
    stored = json.loads(RECORDED.read_text())
    then = stored.get(key)
    tolerance = TOLERANCE if stored["processor"] == _processor() else ON_OTHER_PROCESSOR
    assert then is not None, f"Record the results of {key}: run this test with RECORD_RESULTS=1."
    changed = [
        name
        for name, old in then.items()
        if name not in now
        or not np.allclose(now[name], old, rtol=0, atol=tolerance * old[0] ** 0.5)
    ]
    assert not changed, (
        f"{node} gives other numbers in {changed}. Raise its revision in engine/revisions.py."
        f" If only its example changed, remove its line from {RECORDED} and record it again."
    )


def _processor():
    return binding.get_host_cpu_name()


def _record(key, results):
    stored = json.loads(RECORDED.read_text())
    others = {k: v for k, v in stored.items() if k == key or k.split()[0] != key.split()[0]}
    lines = (f' "{k}": {json.dumps(v)}' for k, v in sorted(({key: results} | others).items()))
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
