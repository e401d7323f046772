"""Hold the statuses of tens of thousands of scans in a fraction of the memory."""

from collections.abc import Iterable
from typing import Any

from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.people import Visit

_NEVER_TESTED = (".json", "_figure.png")


def lean_statuses(units: Iterable[Unit]) -> dict[Visit, Status]:
    """Without sidecars, provenance and figures in ``Files``. They share parts, so change none."""
    words: dict[str, str] = {}
    choices: dict[tuple[Any, ...], dict[str, Any]] = {}

    def with_shared_keys(mapping: Any) -> Any:
        return {words.setdefault(key, key): value for key, value in mapping.items()}

    def shared(mapping: Any) -> Any:
        try:
            return choices.setdefault(tuple(mapping.items()), mapping)
        except TypeError:  # It holds a list.
            return mapping

    statuses = {}
    for unit in units:
        statuses[unit.scan] = status = unit.status()
        if files := status.get("Files"):
            status["Files"] = {n: sha for n, sha in files.items() if not n.endswith(_NEVER_TESTED)}
        for entry in (e for maps in status.get("Maps", {}).values() for e in maps.values()):
            entry["Processing"] = shared(entry["Processing"])
        if results := status.get("Results"):
            own = {step: with_shared_keys(r) if r else shared(r) for step, r in results.items()}
            status["Results"] = with_shared_keys(own)
    return statuses
