"""From what --structures asks for to each structure's name and label numbers."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.lookup import is_number, label_numbers, read_lookup
from morphosphere.pipelines.discovery.folders import remembered
from morphosphere.pipelines.names import as_label

DEFAULT_STRUCTURES = ("hippocampus", "amygdala", "caudate", "putamen", "pallidum", "thalamus")
_SIDE_WORDS = {
    "left": "left",
    "l": "left",
    "lh": "left",
    "right": "right",
    "r": "right",
    "rh": "right",
}


lookup_table = remembered(read_lookup)


@cache
def structure_label(name: str) -> str:
    """leftThalamus, whether a table says Left-Thalamus-Proper or Thalamus_L."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    words = [word for word in words if word != "proper"]
    for end in (0, -1):
        if len(words) > 1 and words[end] in _SIDE_WORDS:
            side = _SIDE_WORDS[words.pop(end)]
            return as_label(" ".join([side, *words]))
    return as_label(" ".join(words))


def spellings(name: str) -> list[str]:
    """The labels that a name can stand for: itself, or both of its sides."""
    return [structure_label(f"{side} {name}") for side in ("left", "right", "")]


def has_numbers(asked: Sequence[str]) -> bool:
    return any(is_number(label) for item in asked for label in item.rpartition("=")[2].split("+"))


def named_in(table: Mapping[int, str], name: str) -> dict[str, list[int]]:
    """A name's two sides, or else the name itself."""
    numbers: dict[str, list[int]] = {}
    for number, text in sorted(table.items()):
        numbers.setdefault(structure_label(text), []).append(number)
    *sides, plain = spellings(name)
    found = [label for label in sides if label in numbers] or [plain]
    return {label: numbers[label] for label in found if label in numbers}


def resolve_structures(asked: Sequence[str], table: Mapping[int, str]) -> dict[str, list[int]]:
    """Each item is LABEL, or NAME=LABEL+LABEL for a union. With no items, the defaults."""
    return _resolved(tuple(asked), tuple(table.items()))


@remembered
def _resolved(asked: tuple[str, ...], rows: tuple[tuple[int, str], ...]) -> dict[str, list[int]]:
    table = dict(rows)
    structures: dict[str, list[int]] = {}
    for item in asked or DEFAULT_STRUCTURES:
        found = named_in(table, item) if not re.search("[=+]", item) else {}
        if asked and not found:
            name, _, union = item.rpartition("=")
            numbers = sorted({n for label in union.split("+") for n in _numbers(label, table)})
            name = name or " ".join(table.get(number, f"label {number}") for number in numbers)
            found = {structure_label(name): numbers}
        for label, numbers in found.items():
            if not label or structures.setdefault(label, numbers) != numbers:
                raise InputError(f"each structure needs a name of its own, and {item} has none.")
    if not structures:
        raise InputError(
            f"no lookup table names any of {some_of(DEFAULT_STRUCTURES)}. Give one with "
            "--label-lookup, or choose labels, as in --structures hippocampus=1+2."
        )
    return structures


def _numbers(label: str, table: Mapping[int, str]) -> list[int]:
    return named_in(table, label).get(structure_label(label)) or label_numbers([label], table)
