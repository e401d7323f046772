"""What in the code makes a node run again."""

import gc
import importlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import pytest

from morphosphere.io import digests
from morphosphere.io.digests import own_code_digest

SOURCE = '''"""Scale things."""
from typing import Annotated

LIMIT = 3

def scale(x: Annotated[float, "A length.", ("path",)] = 1.0) -> float:
    """Double it."""
    return 2 * x if x < LIMIT else float("nan")  # Beyond that it means nothing.
'''


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("Scale things.", "Lengths.\n\nAll in mm.", False),
        ('    """Double it."""\n', "", False),
        ("# Beyond that", "\n\n    # There", False),
        ('"A length."', 'f"A length below {LIMIT}."', False),
        ("2 * x", "(\n2*x\n)", False),
        ("2 * x", "2.0 * x", True),
        ("2 * x", "2 + x", True),
        ("LIMIT = 3", "LIMIT = 4", True),
        ("= 1.0", "= 1.5", True),
        ("[float,", "[int,", True),
        ('"path"', '"image"', True),
        ('"nan"', '"inf"', True),
    ],
)
def test_only_what_runs_counts(old, new, counts, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "scaling", raising=False)
    found = []
    for text in (SOURCE, SOURCE.replace(old, new)):
        (tmp_path / "scaling.py").write_text(text)
        importlib.import_module("scaling")
        for cached in (own_code_digest, digests._logic_digest, digests._source):
            cached.cache_clear()
        found.append(own_code_digest("scaling"))
    assert (found[0] != found[1]) == counts


def test_versions_are_those_that_the_installer_recorded():
    versions = digests.library_versions("morphosphere.interfaces.nodes.odf")
    distributions = metadata.packages_distributions()
    assert {"numpy", "skimage", "PIL"} <= set(versions)
    assert versions == {name: metadata.version(distributions[name][0]) for name in versions}


def test_two_threads_may_take_their_first_digests_at_once(tmp_path, monkeypatch):
    """A collection that runs Python code lets the other thread into the middle of a parse."""
    monkeypatch.syspath_prepend(tmp_path)
    names = [f"twin_{number}" for number in range(6)]
    for name in names:
        (tmp_path / f"{name}.py").write_text(SOURCE * 100)
        monkeypatch.setitem(sys.modules, name, importlib.import_module(name))

    def from_depth(depth, name):
        return from_depth(depth - 1, name) if depth else own_code_digest(name)

    gc.callbacks.append(pause := lambda *_: time.sleep(0.001))
    try:
        with ThreadPoolExecutor(2) as pool:
            found = list(pool.map(from_depth, range(len(names)), names))
    finally:
        gc.callbacks.remove(pause)
    assert len(set(found)) == len(names)
    assert len(set(map(digests._logic_digest, names))) == 1
