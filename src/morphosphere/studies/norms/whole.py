"""Test each scan's shapes, regions or point as a whole against a reference group."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.io.tables import write_records
from morphosphere.stats.norms.distances import corrected_p, mahalanobis_test
from morphosphere.studies.design.enrolment import EnrolledScan
from morphosphere.studies.glm.results import ALPHA
from morphosphere.studies.measurements import Measurements, Scans
from morphosphere.studies.norms.reference import NormQuestion, ReferenceGroup
from morphosphere.studies.points.study import ListedPoints

_LEAST_PEOPLE = 6
_WHOLE = "all"

# Given scans and which of them are the reference: each part's name and vectors (scans, d).
Parts = Callable[[list[EnrolledScan], Booleans], Iterator[tuple[str, Floats]]]


def point_parts(listed: ListedPoints, manifold: str, length: float) -> Parts:
    """The log maps at the Fréchet mean of the reference."""

    def parts(scans: list[EnrolledScan], reference: Booleans) -> Iterator[tuple[str, Floats]]:
        sample = listed.sample(scans, manifold, length)
        yield _WHOLE, sample.manifold.chart(sample.mean(reference * 1.0).point, sample.points)

    return parts


def map_parts(measured: Measurements) -> Parts:
    """Each labelled region or, without labels, everything; as far as all scans have values there.

    Vertices count by their area. Columns, which may have any units, count by their spread.
    """

    def parts(scans: list[EnrolledScan], reference: Booleans) -> Iterator[tuple[str, Floats]]:
        space, values = measured.space, measured.read(scans)
        shared = np.asarray(np.isfinite(values).all(axis=(0, 2)))
        for side, name, members in space.regions or [(None, _WHOLE, np.arange(len(shared)))]:
            members = members[shared[members]]
            own = values[:, members].astype(float)
            if len(members) and np.ptp(own[reference], axis=0).any():
                weights = np.sqrt(space.domain.sizes[members, None])
                own *= weights if space.measure else 1 / np.where(s := own.std(axis=0), s, 1)
                yield "_".join(filter(None, (side, name))), own.reshape(len(own), -1)

    return parts


def compare_wholes(
    path: Path, scans: Scans, question: NormQuestion, parts: Parts
) -> dict[str, Any]:
    """Write a row for each scan and part. Returns the table and its counts, by output name."""
    group = ReferenceGroup(scans, question, _LEAST_PEOPLE)
    coded, refused = group.coding.code(scans.scans)
    fitted = set(group.coded.scans)
    people = {scan.visit.person for scan in fitted}
    repeats = [s for s in coded.scans if s not in fitted and s.visit.person in people]
    refused |= dict.fromkeys(repeats, "has another scan in the reference group")
    coded = coded.take([row for row, scan in enumerate(coded.scans) if scan not in refused])
    design, reference = group.coding.design(coded)[0], np.array([s in fitted for s in coded.scans])
    tests = {
        n: mahalanobis_test(own, design, reference) for n, own in parts(coded.scans, reference)
    }
    if not tests:
        raise InputError("no place has values in every scan that differ between people.")
    corrected, place = corrected_p(list(tests.values()), reference), _places(coded.scans)
    rows, left_out = [], []
    for ids, scan in zip(scans.ids, scans.rows, strict=True):
        if isinstance(scan, str) or scan in refused:
            why = scan if isinstance(scan, str) else refused[scan]
            left_out.append(f"{' '.join(filter(None, ids.values()))} {why}")
            continue
        about = ids | {"scan": scans.labels[scan], "reference": "yes" if scan in fitted else "no"}
        rows += [
            about
            | {"name": name, "dimensions": test.dimensions}
            | {"squared_distance": test.squared[place[scan]], "p": test.p[place[scan]]}
            | {"p_corrected": p[place[scan]], "p_by": "F" if test.is_exact else "rank"}
            for (name, test), p in zip(tests.items(), corrected, strict=True)
        ]
    return {
        "distances": write_records(path, rows),
        "reference_people": len(fitted),
        "tested": len(coded.scans),
        "unusual": int((corrected <= ALPHA).any(axis=0).sum()),
        "left_out": some_of(left_out, 20) or "nobody",
    }


def _places(scans: Sequence[EnrolledScan]) -> dict[EnrolledScan, int]:
    return {scan: row for row, scan in enumerate(scans)}
