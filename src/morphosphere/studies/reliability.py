"""How well a measure repeats in the people who were scanned more than once."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.io.tables import write_records
from morphosphere.stats.norms.pooling import by_places
from morphosphere.stats.reliability import (
    LEAST_RESCANNED,
    IccForm,
    Repeatability,
    intraclass_correlation,
)
from morphosphere.studies.design.enrolment import EnrolledScan, session_numbers
from morphosphere.studies.measurements import Measurements, Scans

MAPS = ("icc", "icc_low", "icc_high", "sem", "sdc")
# Koo and Li (2016) call an ICC poor below the first, and good from the second.
POOR, GOOD = 0.5, 0.75


class Rescans:
    """Each rescanned person's first visits, as many as all of them have.

    Visits are in order of their time or session. With neither, ``is_ordered`` is false.
    ``is_dated`` is false too for sessions such as pre and post, which do not say which came first.
    """

    def __init__(self, scans: Scans) -> None:
        people: dict[str, dict[Any, list[EnrolledScan]]] = {}
        # Files are in order of their names. Values would be in order of their size.
        listed = dict.fromkeys(row for row in scans.rows if not isinstance(row, str))
        for scan in scans.scans if scans.listing.holds_paths else listed:
            words = re.split(r"(\d+)", scan.visit.session.casefold())
            when = scan.time or 0, *(int(w) if k % 2 else w for k, w in enumerate(words))
            people.setdefault(scan.visit.person, {}).setdefault(when, []).append(scan)
        self.is_ordered = any(len(visits) > 1 for visits in people.values())
        each = (
            [visits[when][0] for when in sorted(visits)]
            if self.is_ordered
            else next(iter(visits.values()))
            for _, visits in sorted(people.items())
        )
        repeated = [own for own in each if own[1:]]
        if len(repeated) < LEAST_RESCANNED:
            raise InputError(
                f"{len(repeated)} of the {len(people)} people have more than one scan, and "
                f"reliability needs {LEAST_RESCANNED}. A person's rows must have the same ID."
            )
        self.visits = min(map(len, repeated))
        self.people = [own[: self.visits] for own in repeated]
        used = [scan for own in self.people for scan in own]
        is_timed = all(scan.time is not None for scan in used)
        self.is_dated = self.is_ordered and (is_timed or session_numbers(used) is not None)

    @property
    def description(self) -> str:
        """Which scans are compared."""
        word = " then " if self.is_dated else " and "
        orders = sorted({word.join(s.visit.session for s in own) for own in self.people})
        named = self.is_ordered and all(own[0].visit.session for own in self.people)
        order = f" (sessions {some_of(orders, 3)})" if named else ""
        return f"{len(self.people)} people with {self.visits} scans each{order}"


def measure_reliability(
    out_dir: Path, measured: Measurements, form: IccForm | None
) -> dict[str, Any]:
    """Write the table and any maps. Returns them and their summary, by output name."""
    rescans, space = Rescans(measured), measured.space
    form = form or ("agreement" if rescans.is_ordered else "one-way")
    values = measured.read([scan for own in rescans.people for scan in own])
    values = values.reshape(-1, rescans.visits, *measured.shape)
    parts = by_places(
        lambda places: intraclass_correlation(values[:, :, places], form),
        len(values) * rescans.visits,
        measured.shape[0],
    )
    found = Repeatability(*map(np.concatenate, zip(*parts, strict=True)))
    if not rescans.is_dated:
        found = found._replace(shift=np.full_like(found.shift, np.nan))
    if not np.isfinite(found.icc).any():
        raise InputError(
            f"no value varies among {LEAST_RESCANNED} people who have it in each scan."
        )
    outputs: dict[str, Any] = {
        name + ending: path
        for name in MAPS
        for ending, path in space.write(out_dir, name, getattr(found, name), "none").items()
    }
    whole = _summary(found, space.domain.sizes, np.arange(len(found.icc)))
    if space.measure:
        rows = [
            {"hemi": side, "name": name} | own
            for side, name, members in space.regions
            if (own := _summary(found, space.domain.sizes, members))
        ]
        rows.append({"hemi": None, "name": "all"} | whole)
    else:
        cells = zip(*(own.tolist() for own in found), strict=True)
        rows = [space.where(k) | Repeatability(*own)._asdict() for k, own in enumerate(cells)]
    if not any(row["hemi"] for row in rows):
        rows = [{name: cell for name, cell in row.items() if name != "hemi"} for row in rows]
    finding = (
        f"In {rescans.description}, the median ICC of the {space.elements} is {whole['icc']:.2f} "
        f"(median 95% limits {whole['icc_low']:.2f} to {whole['icc_high']:.2f}). It is below "
        f"{POOR} in {whole['share_poor']:.0%} of them, and {GOOD} or more in "
        f"{whole['share_good']:.0%}."
    )
    return outputs | {
        "finding": finding,
        "reliability": write_records(out_dir / "reliability.tsv", rows),
        "form": form,
        "people": len(rescans.people),
        "visits": rescans.visits,
        "high_sdc": float(np.nanpercentile(found.sdc, 99)),
        "median_icc": whole["icc"],
    }


def _summary(found: Repeatability, sizes: Floats, members: Any) -> dict[str, float]:
    """Medians and shares over a region, by size; empty if it has no ICC."""
    known = members[np.isfinite(found.icc[members])]
    if not (weights := sizes[known]).sum():
        return {}
    medians = {
        name: float(np.quantile(own[known], 0.5, weights=weights, method="inverted_cdf"))
        for name, own in found._asdict().items()
    }
    return medians | {
        "share_poor": float(np.average(found.icc[known] < POOR, weights=weights)),
        "share_good": float(np.average(found.icc[known] >= GOOD, weights=weights)),
    }
