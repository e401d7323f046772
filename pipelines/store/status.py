"""What the status file of a scan or a model holds, whichever release wrote it."""

from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict, cast

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.records import Manifest
from morphosphere.io.files import read_json
from morphosphere.pipelines.options.common import OutputLevel

STATUS_VERSION = 1
Progress = Literal["complete", "unfinished", "failed", "withdrawn"]
# A part's processing choices, and what a node returned beside its files; both by name.
Choices = dict[str, Any]
Results = dict[str, Any]

SeenSource = TypedDict(
    "SeenSource",
    {"Path": str, "Size": int, "Modified": int, "SHA-256": str, "MD5": str, "AnnexKey": str},
    total=False,
)


class MapEntry(TypedDict):
    """A file that the group level may test, and how it was processed."""

    File: str
    Processing: Choices
    Step: NotRequired[str]
    Entities: NotRequired[dict[str, str]]


class ScanFacts(TypedDict, total=False):
    """``Maps`` is by part and measure. ``Series`` is never stored: a model's filter adds it."""

    Source: str
    SourceRoot: str
    Notes: list[str]
    Maps: dict[str, dict[str, MapEntry]]
    Series: list[dict[str, MapEntry]]


class ModelFacts(TypedDict, total=False):
    """The sentences in ``LeftOut`` are for people; ``Lacking`` and ``Faults`` are for programs."""

    Analysis: str
    Measure: str
    Formula: str
    Contrast: str
    Survey: Literal["norms", "reliability"]
    Change: str | None
    Permutations: int
    Seed: int
    Correction: str
    Size: str
    Atlas: str | None
    Units: str
    Question: dict[str, Any]
    Variables: list[str]
    Processing: dict[str, Choices]
    Scans: int
    Offered: list[str]
    Considered: list[str]
    Lacking: list[str]
    Missing: dict[str, str]
    Faults: dict[str, list[str]]
    Unfit: dict[str, str]
    LeftOut: dict[str, str]
    Excluded: dict[str, str]
    ExclusionFile: str | None
    ExclusionList: list[list[str | None]]
    Warnings: list[str]


class Facts(ScanFacts, ModelFacts, total=False):
    """What a job knows before it runs. A joint correction has ``Members`` and their ``Models``."""

    Members: list[str]
    Models: dict[str, ModelFacts]


class Status(Facts, total=False):
    """``Files`` has the checksum of each published file; ``Publishing``, of those under way.

    ``Release``, ``Revisions`` and ``Code`` say what computed it. Only a minimal scan has a
    ``Level``; its ``Files`` are its packs, and the files in them under their usual names.
    """

    FormatVersion: int
    Status: Progress
    Error: str | None
    Release: str
    Revisions: dict[str, int]
    Code: str
    Request: str | None
    Level: OutputLevel
    Files: Manifest
    Publishing: list[tuple[str, str]]
    SourceFiles: dict[str, SeenSource]
    Results: dict[str, Results]
    ReportFiles: list[str]
    Stale: str | None


def is_complete(status: Status) -> bool:
    """Whether all its results were published, and it has not failed or been withdrawn since."""
    return status.get("Status") == "complete"


def has_ended_badly(status: Status) -> bool:
    """Whether it has no results, and will get none without the user's help."""
    return status.get("Status") in ("failed", "withdrawn")


def read_status(path: Path) -> Status:
    """In today's form. Empty if there is none, or if it is damaged."""
    try:
        status = cast(Status, read_json(path, is_ours=True))
    except InputError:
        return {}
    if status.get("FormatVersion", 0) > STATUS_VERSION:
        raise InputError(f"{path} comes from a later release. Upgrade morphosphere.")
    if "Status" not in status or not isinstance(status.get("Files", {}), dict):
        return {}
    if is_complete(status) and "Files" not in status:
        return {}
    if "LeftOut" in status and "Lacking" not in status:
        _add_codes(status, path.parent.name)
    if release := pop_release(status):
        status["Release"] = release
    return status


def pop_release(scan: ScanFacts) -> str | None:
    """Release 0.2 named itself among each map's processing choices."""
    maps = (entry for own in scan.get("Maps", {}).values() for entry in own.values())
    return max([entry["Processing"].pop("Release", "") for entry in maps], default="") or None


def _add_codes(model: Status, label: str) -> None:
    """Releases up to 0.2 kept only sentences. These are theirs, whatever today's wording is."""
    reasons = model["LeftOut"].items()
    model["Lacking"] = [
        w for w, why in reasons if why == "has no map" or "participant level" in why
    ]
    model.setdefault("ReportFiles", [f"group/{label}/{label}_qc.tsv"])
