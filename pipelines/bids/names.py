"""BIDS file names."""

import re
from collections.abc import Iterable
from pathlib import Path

from morphosphere.stats.people import Visit

ENTITY_ORDER = ("sub", "ses", "model", "hemi", "space", "seg", "den", "label", "stat", "desc")
_ENTITY = re.compile(r"([a-z]+)-([A-Za-z0-9+]+)")


def folder_of(scan: Visit) -> Path:
    """Where a subject's or a session's files lie in a dataset."""
    return Path(*scan.label.split("_", 1))


def file_name(ending: str, **entities: str | None) -> str:
    """Join entities in the standard's order, before an ending such as ``thickness.shape.gii``."""
    keys = sorted((key for key, value in entities.items() if value), key=ENTITY_ORDER.index)
    return "_".join([*(f"{key}-{entities[key]}" for key in keys), ending])


def parse_name(name: str) -> tuple[dict[str, str], str]:
    """A name's entities, and the rest of it."""
    entities, rest = {}, []
    for part in name.split("_"):
        if pair := _ENTITY.fullmatch(part):
            entities[pair[1]] = pair[2]
        else:
            rest.append(part)
    return entities, "_".join(rest)


def first_named(paths: Iterable[str], ending: str, **entities: str | None) -> str | None:
    """The first whose name has the ending and entities. An entity that is None must be absent."""
    for path in (path for path in paths if path.endswith(ending)):
        own, rest = parse_name(Path(path).name)
        if rest == ending and all(own.get(key) == value for key, value in entities.items()):
            return path
    return None


def as_label(text: str) -> str:
    """Letters and digits only, in camel case: aparc.a2009s gives aparcA2009s."""
    words = re.findall(r"[A-Za-z0-9]+", text)
    return "".join(words[:1] + [word[0].upper() + word[1:] for word in words[1:]])


def sidecar_of(path: Path) -> Path:
    """The JSON file beside it, named without any of its extensions."""
    return path.with_name(path.name.split(".")[0] + ".json")
