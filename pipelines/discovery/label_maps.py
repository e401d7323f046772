"""Label maps for the subcortical analysis, and the structures to take from them."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.lookup import ASEG, is_aseg, label_numbers, lookup_beside, read_lookup
from morphosphere.io.volumes import check_label_header
from morphosphere.pipelines.derivatives import generated_by
from morphosphere.pipelines.discovery import freesurfer
from morphosphere.pipelines.discovery.candidates import Candidate
from morphosphere.pipelines.names import Scan, as_label, parse_name
from morphosphere.pipelines.options import Options

DEFAULT_STRUCTURES = ("hippocampus", "amygdala", "caudate", "putamen", "pallidum", "thalamus")
_FREESURFER_FILES = ("aseg.mgz", "aseg.auto.mgz", "aparc.DKTatlas+aseg.deep.mgz")
_ASEG_KINDS = ("aseg", "aparcaseg")
_OWN_SPACES = (None, "T1w", "T2w", "orig", "anat", "ACPC", "fsnative", "individual", "scanner")
_DESCRIPTIVE = {"space", "res", "desc", "seg", "atlas", "label", "hemi"}


def in_freesurfer(found: Sequence[Candidate]) -> list[Candidate]:
    """Those FreeSurfer folders that have a segmentation."""
    for candidate in found:
        paths = (candidate.origin / "mri" / name for name in _FREESURFER_FILES)
        candidate.label_map = next((path for path in paths if os.path.lexists(path)), None)
        candidate.program = freesurfer.program(candidate)
    return [candidate for candidate in found if candidate.label_map]


def in_bids(root: Path, subject: str, options: Options) -> list[Candidate]:
    """Each scan's aseg or, without one, its dseg files that are not just tissue classes."""
    folder = root / f"sub-{subject}"
    by_scan: dict[object, list[tuple[Path, dict[str, str]]]] = {}
    for path in sorted([*folder.glob("anat/*_dseg.*"), *folder.glob("ses-*/anat/*_dseg.*")]):
        entities, ending = parse_name(path.name)
        if (
            ending in ("dseg.nii.gz", "dseg.nii", "dseg.mgz")
            and entities.get("space") in _OWN_SPACES
        ):
            identity = tuple(item for item in entities.items() if item[0] not in _DESCRIPTIVE)
            by_scan.setdefault(identity, []).append((path, entities))
    program = generated_by(root) if by_scan else None
    found = []
    for files in by_scan.values():
        asegs = [file for kind in _ASEG_KINDS for file in files if file[1].get("desc") == kind]
        is_prep = (
            (program or "").lower().startswith(("smriprep", "fmriprep", "qsiprep", "nibabies"))
        )
        others = [file for file in files if not is_prep and _may_hold_structures(file[0], options)]
        for path, entities in asegs[:1] or others:
            candidate = Candidate(Scan(subject, entities.get("ses")), root, path, entities)
            candidate.label_map, candidate.program = path, program or f"the folder {root.name}"
            found.append(candidate)
    return found


def add_structures(candidate: Candidate, options: Options) -> None:
    """Check the map's header, and turn the structures asked for into label numbers."""
    image = candidate.label_map or candidate.origin
    try:
        check_label_header(image)
        candidate.lookup, table = _lookup(image, options)
        candidate.structures = _resolved(options.structures, table)
    except InputError as error:
        candidate.problems.append(str(error))


def _lookup(image: Path, options: Options) -> tuple[Path | None, Mapping[int, str]]:
    """An aseg has FreeSurfer's numbers, unless a table that names the structures says otherwise."""
    if image.parent.name == "mri":
        return None, ASEG
    path = options.label_lookup or lookup_beside(image)
    table = read_lookup(path) if path else {}
    names_structures = any(_with_sides(name, table) for name in DEFAULT_STRUCTURES)
    return (None, ASEG) if is_aseg(image) and not names_structures else (path, table)


def _may_hold_structures(image: Path, options: Options) -> bool:
    if options.structures or options.label_lookup or "subcortex" in options.analyses:
        return True
    try:
        return bool(_resolved([], _lookup(image, options)[1]))
    except InputError:
        return False


def _resolved(asked: Sequence[str], table: Mapping[int, str]) -> dict[str, list[int]]:
    """Each item is LABEL, or NAME=LABEL+LABEL for a union. A name with no side means both."""
    structures: dict[str, list[int]] = {}
    for item in asked or DEFAULT_STRUCTURES:
        name, _, union = item.rpartition("=")
        labels = union.split("+")
        if not name and (sides := _with_sides(item, table)):
            structures |= sides
        elif asked:
            numbers = label_numbers(labels, table)
            name = name or " ".join(table.get(number, f"label {number}") for number in numbers)
            structures[structure_label(name)] = numbers
    if not structures:
        raise InputError(
            f"the lookup table names none of {some_of(DEFAULT_STRUCTURES)}. Give it with "
            "--label-lookup, or choose labels, as in --structures hippocampus=1+2."
        )
    return structures


def _with_sides(name: str, table: Mapping[int, str]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for full_name in (f"left {name}", f"right {name}", name):
        try:
            if not name.isdecimal() and not (found and full_name == name):
                found[structure_label(full_name)] = label_numbers([full_name], table)
        except InputError:
            continue
    return found


def structure_label(name: str) -> str:
    """leftThalamus, however a table spells it."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().replace("proper", "")
    if not (label := as_label(words)):
        raise InputError(f"a structure's name needs letters or digits, not {name!r}.")
    return label
