"""From what --structures asks for to each structure's name and label numbers."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from morphosphere.core.arrays import Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.sides import SIDES, side_of
from morphosphere.io.lookup import is_number, label_numbers, read_lookup
from morphosphere.pipelines.bids.folders import once_a_plan
from morphosphere.pipelines.bids.names import as_label
from morphosphere.workflows.subcortex import Structure

DEFAULT_STRUCTURES = ("hippocampus", "amygdala", "caudate", "putamen", "pallidum", "thalamus")
# What atlases call the whole of each default structure, without spaces and the word "nucleus".
_OTHER_NAMES = {
    "hippocampus": "hippocampalformation|hippocampi|(whole)?hippocampus|hippo?|hip|hpc|hc",
    "amygdala": "amygdaloid(complex|body)|(whole)?amygdalae?|amyg?",
    "caudate": "caudate|caudatus|caud?",
    "putamen": "putamen|puta?",
    "pallidum": "(globus)?pallid(us|um)|pall?|gp",
    "thalamus": "(whole)?thalamus|thalami|thal?",
}
# Parts that together make a whole, for tables that name no whole.
_PARTITIONS = (
    ("head", "body", "tail"),
    ("(anterior|ant|a|rostral)", "(posterior|post|p|caudal)"),
    (
        "(external|externa|externus|ext|e)(segment|part)?",
        "(internal|interna|internus|int|i)(segment|part)?",
    ),
)
# FreeSurfer's table has a second number for each thalamus, which some programs write.
_OTHER_ASEG_NUMBERS = {10: 9, 49: 48}


lookup_table = once_a_plan(read_lookup)


@cache
def structure_label(name: str) -> str:
    """leftThalamus, whether a table says Left-Thalamus-Proper or Thalamus_L."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    words = [word for word in words if word != "proper"]
    for end in (0, -1):
        if len(words) > 1 and (side := side_of(words[end])):
            del words[end]
            return as_label(" ".join([SIDES[side], *words]))
    return as_label(" ".join(words))


def spellings(name: str) -> list[str]:
    """The labels that a name can stand for: itself, or both of its sides."""
    return [structure_label(f"{side} {name}") for side in ("left", "right", "")]


def has_numbers(asked: Sequence[str]) -> bool:
    """Whether any label is asked for by its number, which means nothing without its table."""
    return any(is_number(label) for item in asked for label in item.rpartition("=")[2].split("+"))


def named_in(table: Mapping[int, str], name: str) -> dict[str, list[int]]:
    """A name's two sides, or else the name itself."""
    numbers: dict[str, list[int]] = {}
    for number, text in sorted(table.items()):
        numbers.setdefault(structure_label(text), []).append(number)
    *sides, plain = spellings(name)
    for label in (*sides, plain) if name.lower() in _OTHER_NAMES else ():
        side = label[: len(label) - len(name)]
        if label not in numbers and (own := _under_other_names(table, name.lower(), side)):
            numbers[label] = own
    found = [label for label in sides if label in numbers] or [plain]
    return {label: numbers[label] for label in found if label in numbers}


def unnamed_defaults(table: Mapping[int, str]) -> list[str]:
    """A note on the default structures, or sides of them, that a table does not name."""
    return _unnamed(tuple(table.items()))


def as_numbered(structure: Structure, labels: Integers) -> Structure:
    """A structure of an aseg under FreeSurfer's second number for it, if the image uses that."""
    other = _OTHER_ASEG_NUMBERS.get(structure.numbers[0])
    if not other or structure.lookup or structure.numbers[1:]:
        return structure
    is_other = not (labels == structure.numbers[0]).any() and (labels == other).any()
    return structure._replace(numbers=[other]) if is_other else structure


@once_a_plan
def _unnamed(rows: tuple[tuple[int, str], ...]) -> list[str]:
    table, lacking = dict(rows), []
    for name in DEFAULT_STRUCTURES:
        *sides, plain = spellings(name)
        if plain not in (found := named_in(table, name)):
            lacking += [label for label in sides if label not in found] if found else [name]
    if not lacking:
        return []
    return [
        f"The lookup table names no {some_of(lacking, 12)}. If it has one under another name or "
        "in parts, choose its labels, as in --structures hippocampus=1+2."
    ]


def _under_other_names(table: Mapping[int, str], name: str, side: str) -> list[int]:
    """The numbers of a default structure on one side, or on none: as a whole, or else in parts."""
    own = {n: rest for n, text in sorted(table.items()) if (rest := _sided(text).get(side))}
    whole = f"(?:{_OTHER_NAMES[name]})"
    patterns = [[whole], *([f"{whole}{part}|{part}{whole}" for part in p] for p in _PARTITIONS)]
    for parts in patterns:
        found = [[n for n, rest in own.items() if re.fullmatch(part, rest)] for part in parts]
        if all(found):
            return sorted(number for numbers in found for number in numbers)
    return []


@cache
def _sided(name: str) -> dict[str, str]:
    """A name's telling words run together, by its side, wherever in it that stands."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[LR])(?=[A-Z][a-z])", " ", name)
    words = re.findall(r"[a-z0-9]+", spaced.lower())
    side = next((SIDES[side] for side in map(side_of, words) if side), "")
    idle = ("proper", "nucleus", "of", "the", "pars")
    return {side: "".join(word for word in words if word not in idle and not side_of(word))}


def resolve_structures(asked: Sequence[str], table: Mapping[int, str]) -> dict[str, list[int]]:
    """Each item is LABEL, or NAME=LABEL+LABEL for a union. With no items, the defaults."""
    return _resolved(tuple(asked), tuple(table.items()))


@once_a_plan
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
