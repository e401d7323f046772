"""``--bids-filter-file``: the "t1w" and "dwi" queries, as fMRIPrep and QSIPrep read them."""

import re
from collections.abc import Mapping
from hashlib import blake2b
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
    "modality": "mod",
}
LABEL_MAP_KEYS = ("atlas", "desc", "label", "res", "seg", "space")
_SHORT = {*_KEYS.values(), *LABEL_MAP_KEYS}
_SHORT |= {"task", "run", "echo", "flip", "inv", "mt", "part", "chunk"}
_NO_ENTITIES = {"datatype", "suffix", "extension", "regex_search"}
_QUERIES = {"t1w", "dwi", "t2w", "flair", "roi", "bold", "sbref", "fmap", "asl", "pet"}
# PyBIDS's special values, as those programs write them in their own settings.
_SPECIAL: dict[str, list[str | None]] = {
    "<Query.NONE: 1>": [None],
    "<Query.ANY: 2>": ["*"],
    "<Query.REQUIRED: 2>": ["*"],
    "<Query.OPTIONAL: 3>": [None, "*"],
}
# QSIPrep leaves these out of the name of a series that it joined from several.
_JOINED_OVER = ("dir", "run")


def read_filter(path: Path | None, name: str = "t1w") -> dict[str, Any]:
    """One query, by the short names of its entities. A pattern becomes ``{"regex": pattern}``."""
    if path is None:
        return {}
    queries = {key.lower(): query for key, query in read_json(path).items()}
    query = queries.get(name, {})
    if not isinstance(query, dict) or _QUERIES.isdisjoint(queries):
        raise InputError(f'{path} needs a "t1w" query, such as {{"t1w": {{"run": 1}}}}, or "dwi".')
    wanted = {
        _KEYS.get(key, str(key)): value for key, value in query.items() if key not in _NO_ENTITIES
    }
    if unknown := sorted(set(wanted) - _SHORT):
        raise InputError(f"{path}: cannot filter on {unknown[0]}. Use {', '.join(sorted(_SHORT))}.")
    is_regex = str(query.get("regex_search")).lower() not in ("none", "false", "0", "")
    return {key: _understood(path, value, is_regex) for key, value in wanted.items()}


def passes(entities: Mapping[str, str], wanted: Mapping[str, Any]) -> bool:
    """null asks for no such entity, "*" for any value, and a list for one of several."""
    return all(_allows(key, entities, _listed(value)) for key, value in wanted.items())


def _understood(path: Path, value: Any, is_regex: bool) -> Any:
    if isinstance(value, list):
        return [one for item in value for one in _listed(_understood(path, item, is_regex))]
    if isinstance(value, dict):
        raise InputError(f"{path}: a filter takes a value or a list of values, not {value}.")
    if value in _SPECIAL:
        return _SPECIAL[value]
    if not is_regex or value in (None, "*"):
        return value
    try:
        return {"regex": re.compile(str(value)).pattern}
    except re.error as error:
        raise InputError(f"{path}: {value} is no regular expression: {error}.") from None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _allows(key: str, entities: Mapping[str, str], values: list[Any]) -> bool:
    actual = entities.get(key)
    if any(_matches(key, actual, value) for value in values):
        return True
    if actual is None:
        is_several = len(values) > 1 or any(v == "*" or isinstance(v, dict) for v in values)
        return is_several and key in _JOINED_OVER and entities.get("desc") == "preproc"
    return "-" in actual and _allows_combined(actual, values)


def _allows_combined(sessions: str, values: list[Any]) -> bool:
    """sMRIPrep joins the labels of the sessions that it combined, or hashes them if many."""
    if not sessions.startswith("multi-"):
        return all(passes({"ses": one}, {"ses": values}) for one in sessions.split("-"))
    labels = list(map(str, values))
    hashes = (blake2b("-".join(o).encode(), digest_size=2) for o in (labels, sorted(labels)))
    return any(sessions == f"multi-{hashed.hexdigest()}" for hashed in hashes)


def _matches(key: str, actual: str | None, wanted: Any) -> bool:
    if actual is None or wanted is None:
        return actual is wanted
    if isinstance(wanted, dict):
        return bool(re.search(wanted["regex"], actual, re.IGNORECASE))
    label = str(wanted).strip()
    if key == "run" or isinstance(wanted, int | float):
        return label == "*" or actual.lstrip("0") == label.removesuffix(".0").lstrip("0")
    return label in ("*", actual)
