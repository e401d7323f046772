"""What can outdate a model, other than a change to a file that it read."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.io.annex import dropped_key
from morphosphere.io.digests import digest_of
from morphosphere.pipelines.registry import ANALYSES
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.locations import Locations
from morphosphere.pipelines.store.status import Status


def recovered_scans(model: Status, complete: Collection[Unit]) -> list[str]:
    """Scans that a model lacked, since they had failed or not begun, and that are complete."""
    lacking, offered = (
        {*model.get("Lacking", ()), *model.get("Missing", ())},
        set(model.get("Offered", ())),
    )
    sessions = {label.partition("_")[2] for label in offered}

    def was_lacking(unit: Unit) -> bool:
        if (label := unit.scan.label) in model.get("Excluded", ()):
            return False
        is_new = label not in offered and label.partition("_")[2] in sessions
        return (unit.owner if is_new else label) in lacking

    return [
        unit.label
        for unit in (complete if lacking else [])
        if unit.analysis == model["Analysis"] and was_lacking(unit)
    ]


def origin_digest(scan: Status) -> str:
    """Of what a scan was made from, and how. It is the same on every machine."""
    sources = sorted(seen["SHA-256"] for seen in scan.get("SourceFiles", {}).values())
    maps = scan.get("Maps", {})
    choices = {part: {m: own.get("Processing") for m, own in maps[part].items()} for part in maps}
    return digest_of([sources, choices])[:16]


def mended_scans(model: Status, complete: Collection[Unit]) -> list[str]:
    """Scans that a model left out for a fault or a missing part, and that were made anew."""
    unfit = model.get("Unfit", {})
    return [
        unit.label
        for unit in (complete if unfit else [])
        if unit.analysis == model["Analysis"] and unit.scan.label in unfit
        if origin_digest(unit.status()) != unfit[unit.scan.label]
    ]


def new_tables(model: Status, locations: Locations, read: Collection[Path]) -> list[Path]:
    """Tables that the model would read today, and did not."""
    from morphosphere.pipelines.bids.covariate_files import further_tables
    from morphosphere.studies.design.listing import read_source
    from morphosphere.studies.design.study import Question

    bids_dir = locations.datasets.get("raw")
    if not (bids_dir and "Offered" in model and (bids_dir / "participants.tsv").is_file()):
        return []
    entered = set(model["Offered"]) - set(model["LeftOut"])
    subjects = model.get("Considered") or {Unit(bids_dir, label).scan.person for label in entered}
    # A table that was dropped, or that cannot be read, gives no verdict here.
    with suppress(InputError):
        variables = model.get("Variables") or Question(model["Formula"], "").variables
        new = (path for path in further_tables(bids_dir, subjects, variables) if path not in read)
        if "Considered" in model:
            return list(new)
        # Releases up to 0.2 read no table for its families or sites alone.
        return [path for path in new if any(map(read_source(path).table.find, variables))]
    return []


def changed_exclusions(model: Status, locations: Locations) -> Path | None:
    """The file of --exclude, if it now leaves out other scans. A new reason changes no result."""
    from morphosphere.studies.design.exclusion_files import read_exclusion_file
    from morphosphere.studies.design.exclusions import excluded_scans

    if not (uri := model.get("ExclusionFile")):
        return None
    if not (path := locations.path(uri)).is_file() or dropped_key(path):
        return None
    scans = [Unit(path, label).scan for label in model["Offered"]]
    try:
        exclusions = read_exclusion_file(path, ANALYSES) if path.stat().st_size else []
    except InputError:
        return path
    now = excluded_scans(exclusions, scans, model["Analysis"])
    return path if now.keys() != model["Excluded"].keys() else None


def is_refitted(model: Status, others: Iterable[Status], locations: Locations) -> bool:
    """Whether its question was asked again with today's exclusions, which gives another name."""
    alike = ("Status", "ExclusionFile", "Analysis", "Measure", "Formula", "Contrast")
    return any(
        all(other.get(key) == model.get(key) for key in alike)
        and ("Question" not in model or _but_for_exclusions(other) == _but_for_exclusions(model))
        and not changed_exclusions(other, locations)
        for other in others
    )


def _but_for_exclusions(model: Status) -> dict[str, object]:
    return {name: value for name, value in model.get("Question", {}).items() if name != "exclude"}
