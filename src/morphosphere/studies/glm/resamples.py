"""The file that lets a test be corrected together with others, later."""

import hashlib
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.io.files import read_json, write_json
from morphosphere.stats.joint import Family
from morphosphere.stats.result import PermutationTest
from morphosphere.studies.design.study import Study

_VERSION = 1


def write_resamples(
    path: Path, study: Study, test: PermutationTest, correction: str, seed: int
) -> Path:
    """Each resample's rank under the correction, if that is one by resampled maxima."""
    found = test.corrected.get(correction)
    blocks = sorted(set(zip(study.units, study.blocks or study.units, strict=True)))
    drawn = (test.method, seed, len(test.null_maxima), blocks)
    ranks = found and np.rint(found.null_p * (1 + len(found.null_p))).astype(int).tolist()
    draws = hashlib.sha256(repr(drawn).encode()).hexdigest()[:16]
    return write_json(path, {"FormatVersion": _VERSION, "Draws": draws, "Ranks": ranks})


def read_family(path: Path, p: Floats) -> Family:
    """A test's corrected p, with the resamples that it was stored with."""
    stored = read_json(path, _VERSION)
    ranks = stored["Ranks"]
    return Family(p, np.array(ranks) / (1 + len(ranks)) if ranks else None, stored["Draws"])


def stored_p(p: Floats) -> Floats:
    """In 32 bits and never rounded up, or 0.05 would no longer be significant."""
    stored = p.astype(np.float32)
    return np.where(stored > p, np.nextafter(stored, np.float32(0)), stored)
