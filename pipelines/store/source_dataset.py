"""Keep an output folder to the dataset that it was made from.

A path cannot tell: datasets move, and containers show them all at one place. Nor can the scans
alone, which may be corrected or reconstructed again. So the scans are asked first, and if they
have changed, the marks that a reconstruction leaves alone: the name, the people, the raw images.
"""

import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.io.annex import dropped_key
from morphosphere.io.digests import digest_of
from morphosphere.io.files import read_json, write_json
from morphosphere.io.tables import read_table
from morphosphere.pipelines.bids.folders import is_ours
from morphosphere.pipelines.bids.roots import nested_roots, source_roots
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.store.derivatives import scan_units
from morphosphere.pipelines.store.locations import linked_folders, located
from morphosphere.pipelines.store.source_files import source_state, sources_below
from morphosphere.pipelines.store.status import SeenSource
from morphosphere.stats.people import bare_id

Marks = dict[str, Any]
_VERSION = 1
_SAMPLE = 16
_ID = "participant_id"
_OUR_NAME = "morphosphere: "


def remember_dataset(options: Options) -> None:
    """Keep the marks of a dataset that has passed, as it is now."""
    if options.level == "group" and not _scans_found(options)["same"]:
        return
    table = _participants(options.bids_dir)
    people = sorted(bare_id(cell) for cell in table[_ID] if cell) if table else []
    if not (people or options.participant_label):
        people = sorted(path.name[4:] for path in options.bids_dir.glob("sub-*"))
    columns = [name for name in table.columns if name != _ID] if table else []
    marks = _marks(
        options.bids_dir, table, (people or options.participant_label)[:_SAMPLE], columns
    )
    write_json(_marks_file(options.out_dir), {"FormatVersion": _VERSION, **marks})


def require_same_dataset(options: Options) -> None:
    """Refuse a dataset other than the one whose results the output folder holds."""
    out_dir, bids_dir = options.out_dir, options.bids_dir
    if not (bids_dir.is_dir() and (first := linked_folders(out_dir).get("raw"))):
        return
    then = _recalled(out_dir, first, bids_dir)
    now = _marks(bids_dir, _participants(bids_dir), then["People"], then["Columns"])
    people, images = (_agree(then[key], now[key]) for key in ("Rows", "Images"))
    # A study may have been copied or moved as a whole.
    places = (first, located(out_dir).moved_along(first)) if is_ours(out_dir) else (first,)
    is_elsewhere = bids_dir.resolve() not in {place.resolve() for place in places}
    is_renamed = any(then[key] and now[key] and then[key] != now[key] for key in ("Name", "DOI"))
    # The usual case ends here, so that a job array's task reads nobody else's status.
    if not (is_elsewhere or is_renamed or False in (people, images)) and (
        people or options.participant_label
    ):
        return
    scans = _scans_found(options)
    if not scans or scans["same"] >= max(1, scans["changed"]) or images:
        return
    signs = {
        f"it is named {now['Name']!r}, not {then['Name']!r}"
        if then["Name"] != now["Name"]
        else "it has another DOI": is_renamed,
        "its participants.tsv describes other people": people is False,
        "its raw images are others": images is False and not people,
    }
    reasons = [text for text, holds in signs.items() if holds]
    if changed := scans["changed"] + scans["replaced"]:
        is_other = reasons or (is_elsewhere and (not people or _holds_dataset(first)))
        reasons.insert(0, f"{changed} of the {scans.total()} scans compared differ")
    elif scans["unlisted"] == scans.total():
        # A job may be given a copy of the dataset that holds only its own subject.
        is_other = is_renamed or not (options.participant_label or people)
        reasons.insert(0, "it has none of the subjects that were processed")
    else:
        is_other = len(reasons) + is_elsewhere > 1
    if is_other:
        origin = first if is_elsewhere else "the one that was there before"
        hint = "" if changed else " If it is the same, also name its folders of inputs."
        raise InputError(
            f"{bids_dir} is not the dataset that {out_dir} was made from ({origin}): "
            f"{'; '.join(reasons)}. Choose a new output folder for it.{hint}"
        )


def _scans_found(options: Options) -> Counter[str]:
    """What this dataset has in the place of each of a sample of the processed scans."""
    roots = list(dict.fromkeys([*source_roots(options), *nested_roots([], options)]))
    table = _participants(options.bids_dir)
    listed = {bare_id(cell) for cell in table[_ID] if cell} if table else set()
    units = scan_units(options.out_dir)
    stride = len(units) // _SAMPLE + 1
    spread = (unit for start in range(stride) for unit in units[start::stride])
    sources = ((unit, sources_below(unit.status())) for unit in spread)
    counts = Counter[str]()
    for unit, files in islice(((unit, files) for unit, files in sources if files), _SAMPLE):
        subject = unit.scan.person
        # Those that all subjects share, such as a template's, say nothing about this one.
        own = {n: seen for n, seen in files.items() if subject in n and "fsaverage/" not in n}
        found: str = _scan_found(own, roots)
        if found == "absent" and subject not in listed:
            found = found if (options.bids_dir / unit.owner).is_dir() else "unlisted"
        # The group level needs no scans, so it may be given a folder that holds only the tables.
        was_inside = unit.status()["SourceRoot"].startswith("bids:raw:")
        if found == "absent" and was_inside and options.level == "participant":
            found = "replaced"
        counts[found] += 1
    return counts


def _scan_found(
    files: Mapping[str, SeenSource], roots: list[Path]
) -> Literal["same", "changed", "absent"]:
    states = [{source_state(root / name, seen) for name, seen in files.items()} for root in roots]
    if any(found and not found & {"altered", "missing"} for found in states):
        return "same"
    return "changed" if any("altered" in found for found in states) else "absent"


def _marks(bids_dir: Path, table: Table | None, people: list[str], columns: list[str]) -> Marks:
    """Of some people: a checksum of their row's values in these columns, and their T1w's size."""
    description, rows = _description(bids_dir), {}
    for index, cell in enumerate(table[_ID] if table else []):
        if table and cell and bare_id(cell) in people:
            values = [table[name][index] if name in table.columns else None for name in columns]
            if any(values) or not table.columns.keys() >= set(columns):
                rows[bare_id(cell)] = digest_of([bare_id(cell), values])[:12]
    images = {person: size for person in people if (size := _image_size(bids_dir, person))}
    return {
        "Name": description.get("Name"),
        "DOI": str(description.get("DatasetDOI") or "").partition(".v")[0],
        "People": people,
        "Columns": columns,
        "Rows": rows,
        # Images that are not compressed all have one size.
        "Images": images if len(set(images.values())) > max(1, len(images) // 2) else {},
    }


def _recalled(out_dir: Path, first: Path, bids_dir: Path) -> Marks:
    """Earlier releases kept only the name, and for a dataset that had none, its folder's."""
    with suppress(InputError):
        return read_json(_marks_file(out_dir), _VERSION)
    title = str(_description(out_dir).get("Name"))
    name = title.removeprefix(_OUR_NAME)
    is_named = title.startswith(_OUR_NAME) and name != first.name
    table = _participants(first) if first != bids_dir else None
    people = sorted(bare_id(cell) for cell in table[_ID] if cell)[:_SAMPLE] if table else []
    columns = [column for column in table.columns if column != _ID] if table else []
    return _marks(first, table, people, columns) | {"Name": name if is_named else None}


def _agree(then: Mapping[str, object], now: Mapping[str, object]) -> bool | None:
    """For at least half of the people whom both know; None if there are none."""
    same = [then[person] == now[person] for person in then.keys() & now.keys()]
    return 2 * sum(same) >= len(same) if same else None


def _image_size(bids_dir: Path, person: str) -> int | None:
    folder, pattern = bids_dir / f"sub-{person}", "anat/sub-*_T1w.nii*"
    for path in sorted([*folder.glob(pattern), *folder.glob(f"ses-*/{pattern}")]):
        with suppress(OSError):
            return key.size if (key := dropped_key(path)) else path.stat().st_size
    return None


def _participants(bids_dir: Path) -> Table | None:
    with suppress(InputError):
        return read_table(bids_dir / "participants.tsv", _ID)
    return None


def _description(folder: Path) -> dict[str, Any]:
    with suppress(InputError):
        return read_json(folder / "dataset_description.json")
    return {}


def _holds_dataset(folder: Path) -> bool:
    names = ("dataset_description.json", "participants.tsv", "derivatives")
    return any(os.path.lexists(folder / name) for name in names)


def _marks_file(out_dir: Path) -> Path:
    return out_dir / "prov" / "source_dataset.json"
