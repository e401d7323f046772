"""``--bids-filter-file``: the "t1w" and "dwi" queries of a filter file as fMRIPrep reads it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.io.files import read_json

_KEYS = {
    "subject": "sub",
    "session": "ses",
    "acquisition": "acq",
    "direction": "dir",
    "ceagent": "ce",
    "reconstruction": "rec",
}
LABEL_MAP_KEYS = ("atlas", "desc", "label", "res", "seg", "space")
_SHORT = {*_KEYS.values(), *LABEL_MAP_KEYS, "task", "run", "echo", "part", "chunk"}
_ABOUT_THE_IMAGE = {"datatype", "suffix", "extension"}


def read_filter(path: Path | None, name: str = "t1w") -> dict[str, Any]:
    if path is None:
        return {}
    queries = {key.lower(): query for key, query in read_json(path).items()}
    query = queries.get(name, {})
    if not isinstance(query, dict) or not {"t1w", "dwi"} & set(queries):
        raise InputError(f'{path} needs a "t1w" query, such as {{"t1w": {{"run": 1}}}}, or "dwi".')
    wanted = {
        _KEYS.get(key, str(key)): value
        for key, value in query.items()
        if key not in _ABOUT_THE_IMAGE
    }
    if unknown := sorted(set(wanted) - _SHORT):
        raise InputError(f"{path}: cannot filter on {unknown[0]}. Use {', '.join(sorted(_SHORT))}.")
    return wanted


def passes(entities: Mapping[str, str], wanted: Mapping[str, Any]) -> bool:
    """null asks for no such entity, "*" for any value, and a list for one of several."""
    return all(
        any(
            _matches(key, entities.get(key), one)
            for one in (value if isinstance(value, list) else [value])
        )
        for key, value in wanted.items()
    )


def _matches(key: str, actual: str | None, wanted: Any) -> bool:
    if actual is None or wanted is None:
        return actual is wanted
    if key == "run" or isinstance(wanted, int | float):
        return wanted == "*" or actual.lstrip("0") == str(wanted).removesuffix(".0").strip().lstrip(
            "0"
        )
    return str(wanted).strip() in ("*", actual)
