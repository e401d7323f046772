"""Tables that name the numbers of a label map."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from morphosphere.core.aseg import LEFT_AND_RIGHT
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.limits import MAX_TEXT_BYTES, require_size
from morphosphere.io.files import naming, reading
from morphosphere.io.tables import read_table

ASEG: dict[int, str] = {
    14: "3rd-Ventricle",
    15: "4th-Ventricle",
    16: "Brain-Stem",
    24: "CSF",
    77: "WM-hypointensities",
    **{left: f"Left-{name}" for name, (left, _) in LEFT_AND_RIGHT.items()},
    **{right: f"Right-{name}" for name, (_, right) in LEFT_AND_RIGHT.items()},
}

_ASEG_NAME = re.compile(r"^(aparc[\w.]*\+)?aseg\.|_(desc|seg)-(aparc\w*?)?aseg_(.*_)?dseg\.")
_NUMBER = re.compile(r"-?[0-9]{1,18}")
_COLOUR_TABLE_ROW = re.compile(rf"({_NUMBER.pattern})\s+(\S+)(\s+[0-9]+){{0,4}}")
_COLOURED_ROW = re.compile(rf"({_NUMBER.pattern})\s+(\S.*?)(\s+[0-9]+){{4}}")
_WORDS_ROW = re.compile(rf"({_NUMBER.pattern})\s+(\S+(?: [^\s0-9]\S*)+)(\s+[0-9]+){{0,3}}")
_COLUMNS = {"index": "name", "label number": "label name"}


def is_aseg(image: Path) -> bool:
    """Whether the file's name shows that it has FreeSurfer's numbering."""
    return bool(_ASEG_NAME.search(image.name))


def read_lookup(path: Path | str) -> dict[int, str]:
    """Names by number, from a BIDS dseg.tsv, a Neuromorphometrics CSV or a FreeSurfer LUT."""
    path = Path(path)
    with reading(path, "a lookup table in UTF-8", text=True), path.open(encoding="utf-8-sig") as f:
        require_size(MAX_TEXT_BYTES, path.stat().st_size)
        lines = ((number, line.partition("#")[0].strip()) for number, line in enumerate(f, 1))
        content = (entry for entry in lines if entry[1])
        first = next(content, (1, ""))
        if _COLOUR_TABLE_ROW.fullmatch(first[1]) or _COLOURED_ROW.fullmatch(first[1]):
            return _by_number(_colour_table_row(*entry) for entry in (first, *content))
    key = "label number" if "label number" in first[1].casefold() else "index"
    table = read_table(path, key)
    with naming(path):
        return _by_number(zip(table.places, table[key], table[_COLUMNS[key]], strict=True))


def _tables_in(folder: Path) -> Iterable[Path]:
    return sorted(folder.glob("*.tsv"))


def lookup_beside(
    image: Path, tables_in: Callable[[Path], Iterable[Path]] = _tables_in
) -> Path | None:
    """The nearest dseg.tsv whose entities are all the image's, up to the root of its dataset."""
    image = image.absolute()
    *entities, suffix = image.name.split(".")[0].split("_")
    folders = list(image.parents)
    roots = (n for n, f in enumerate(folders) if (f / "dataset_description.json").is_file())
    for folder in folders[: next(roots, 0) + 1]:
        tables = {path: path.stem.split("_") for path in tables_in(folder)}
        fitting = [p for p, n in tables.items() if n[-1] == suffix and set(n[:-1]) <= set(entities)]
        if fitting:
            return max(fitting, key=lambda path: len(tables[path]))
    return None


def is_number(label: str) -> bool:
    """Whether a label is given by its number, and not by name."""
    return bool(_NUMBER.fullmatch(label.strip()))


def label_numbers(labels: Iterable[str | int], table: Mapping[int, str]) -> list[int]:
    """The numbers of labels given by number or by name, in order and without repeats.

    Letter case, spaces, hyphens and underscores do not count, nor does "Proper" after "Thalamus".
    A name that the table gives to several numbers stands for all of them.
    """
    numbers: list[int] = []
    for label in map(str, labels):
        if is_number(label):
            numbers.append(int(label))
        elif named := [n for n, name in table.items() if _plain(name) == _plain(label)]:
            numbers += named
        else:
            raise InputError(f"no label is named {label!r}. {_suggestions(label, table)}")
    return list(dict.fromkeys(numbers))


def _plain(name: str) -> str:
    # FreeSurfer's table stars the thalamus in some releases.
    return re.sub(r"[\s_*-]", "", name.casefold()).replace("thalamusproper", "thalamus")


def _suggestions(label: str, table: Mapping[int, str]) -> str:
    names = {_plain(name): name for name in table.values()}
    near = [name for name in names if _plain(label) in name]
    near = near or difflib.get_close_matches(_plain(label), names)
    if near:
        return f"Did you mean {some_of(names[name] for name in near)}?"
    return f"The names are: {some_of(names.values(), 30) or 'none'}."


def _colour_table_row(line: int, text: str) -> tuple[str, str, str]:
    found = (
        _COLOUR_TABLE_ROW.fullmatch(text)
        or _COLOURED_ROW.fullmatch(text)
        or _WORDS_ROW.fullmatch(text)
        or _COLOUR_TABLE_ROW.match(text)
    )
    if not found:
        raise InputError(f"line {line} does not start with a number and a name: {text[:60]!r}.")
    return f"line {line}", found[1], found[2]


def _by_number(rows: Iterable[tuple[str, str | None, str | None]]) -> dict[int, str]:
    names: dict[int, str] = {}
    for place, number, name in rows:
        if number is None or not is_number(number):
            raise InputError(f"{place} has {number!r}, where a label's number is needed.")
        if name is not None and names.setdefault(int(number), name) != name:
            raise InputError(
                f"{place} calls label {number} {name!r}, but it is already {names[int(number)]!r}."
            )
    if not names:
        raise InputError("names no label.")
    return names
