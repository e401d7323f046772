"""Images that are stored as a header and separate files of voxels."""

import re
from itertools import takewhile
from pathlib import Path

_PAIR = re.compile(r"(.+)\.(hdr|img)(\.gz|\.bz2)?", re.IGNORECASE)
_PARTNERS = {"hdr": "img", "img": "hdr"}
_DATA_FIELD = re.compile(r"(?:data ?file: |ElementDataFile *= *)(.+)", re.IGNORECASE)
_SERIES = re.compile(r"(.*%\d*d\S*) +(-?\d+) +(-?\d+) +(-?[1-9]\d*)(?: +\d+)?")
_LONGEST_HEADER = 2**20
_MOST_FILES = 100_000


def companion_files(path: Path) -> list[Path]:
    """The other files that a reader opens when it is given this one, if they are there.

    These are the other half of a ``.hdr``/``.img`` pair with SPM's ``.mat``, and the data files
    that an NRRD or MetaImage header names.
    """
    if pair := _PAIR.fullmatch(path.name):
        other = _PARTNERS[pair[2].lower()]
        endings = [other + packing for packing in ("", ".gz", ".bz2")] + ["mat"]
        names = [f"{pair[1]}.{end.upper() if pair[2].isupper() else end}" for end in endings]
    elif path.suffix.lower() in (".nhdr", ".nrrd", ".mhd") and path.is_file():
        names = _data_files(path)
    else:
        return []
    return [file for name in names if (file := path.parent / name).is_file()]


def _data_files(header: Path) -> list[str]:
    with header.open("rb") as file:
        text = file.read(_LONGEST_HEADER).decode("utf-8", errors="surrogateescape")
    lines = [line.strip() for line in text.split("\n")]
    if header.suffix.lower() != ".mhd":  # In NRRD, the voxels may follow an empty line.
        lines = list(takewhile(bool, lines))
    for index, line in enumerate(lines):
        if field := _DATA_FIELD.fullmatch(line):
            value = field[1].strip()
            if value.split()[0] == "LIST":
                return lines[index + 1 :]
            if (series := _SERIES.fullmatch(value)) and series[1].count("%") == 1:
                first, last, step = map(int, series.groups()[1:])
                numbers = range(first, last + (1 if step > 0 else -1), step)
                return [series[1] % number for number in numbers[:_MOST_FILES]]
            return [value]
    return []
