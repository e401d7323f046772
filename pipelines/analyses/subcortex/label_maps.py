"""Label maps for the subcortical analysis, and the table that names their labels."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.io.image_spaces import is_personal
from morphosphere.io.lookup import ASEG, is_aseg, lookup_beside
from morphosphere.io.volumes import check_label_header
from morphosphere.pipelines.analyses.cortex import freesurfer
from morphosphere.pipelines.analyses.subcortex.structures import (
    DEFAULT_STRUCTURES,
    has_numbers,
    lookup_table,
    named_in,
    resolve_structures,
    structure_label,
    unnamed_defaults,
)
from morphosphere.pipelines.bids.candidates import SIDES, Candidate
from morphosphere.pipelines.bids.filters import passes
from morphosphere.pipelines.bids.folders import data_folders, files_ending, probed, program_of
from morphosphere.pipelines.bids.names import Scan, parse_name
from morphosphere.pipelines.bids.roots import OWN_SPACES
from morphosphere.pipelines.options.common import Options
from morphosphere.workflows.subcortex import Structure

_FREESURFER_FILES = ("aseg.mgz", "aparc.DKTatlas+aseg.deep.mgz")
_ENDINGS = ("dseg.nii.gz", "dseg.nii", "dseg.mgz")
_ASEG_KINDS = ("aseg", "aparcaseg")
_DESCRIPTIVE = {"space", "res", "desc", "seg", "atlas", "label", "hemi"}
_SIDE_NAMES = tuple(SIDES.values())
_PREPS = ("smriprep", "fmriprep", "qsiprep", "nibabies")


def in_freesurfer(found: Sequence[Candidate]) -> list[Candidate]:
    """Those FreeSurfer folders that have a segmentation."""
    for candidate in found:
        paths = (probed(candidate.origin, f"mri/{name}") for name in _FREESURFER_FILES)
        candidate.label_maps = list(islice(filter(None, paths), 1))
        candidate.program = freesurfer.program(candidate.root, candidate.origin)
    return [candidate for candidate in found if candidate.label_maps]


def in_bids(root: Path, subject: str, wanted: Mapping[str, Any]) -> list[Candidate]:
    """Each scan's aseg or, without one, its other dseg files. One per hemisphere make one scan."""
    folders = data_folders(root, subject, "anat")
    chosen = {key: value for key, value in wanted.items() if key in _DESCRIPTIVE}
    by_scan: dict[object, list[tuple[Path, dict[str, str]]]] = {}
    for path in (path for folder in folders for path in files_ending(folder, *_ENDINGS)):
        entities, ending = parse_name(path.name)
        is_own = "space" not in entities or is_personal(entities["space"])
        if ending in _ENDINGS and is_own and passes(entities, chosen):
            identity = tuple(item for item in entities.items() if item[0] not in _DESCRIPTIVE)
            by_scan.setdefault((path.parent, identity), []).append((path, entities))
    program = program_of(root)
    found: dict[str, Candidate] = {}
    for offered in by_scan.values():
        files = [file for file in offered if file[1].get("space") in OWN_SPACES] or offered
        asegs = [file for kind in _ASEG_KINDS for file in files if file[1].get("desc") == kind]
        # The plain dseg of these programs holds tissue classes.
        for path, entities in asegs[:1] or ([] if _is_prep(program) else files):
            fresh = Candidate(
                Scan(subject, entities.get("ses")), root, path, entities, program=program
            )
            key = str(path).replace("_hemi-R", "_hemi-L")
            found.setdefault(key, fresh).label_maps.append(path)
    return list(found.values())


def unusable(candidate: Candidate, options: Options) -> str | None:
    """Why a dseg that nobody asked for gives no structures; it may be any kind of segmentation."""
    if options.structures or options.label_lookup or options.analyses:
        return None
    try:
        resolve_structures([], _lookup(candidate, candidate.label_maps[0], options)[1])
    except InputError as error:
        return str(error)
    return None


def compare_sources(
    chosen: Sequence[Candidate], sources: Sequence[list[Candidate]], options: Options
) -> None:
    """Numbers and tables meant for a tracing must not fall on an aseg that lies beside it."""
    for candidate in chosen:
        kind = is_aseg(candidate.label_maps[0])
        others = {c.root for found in sources for c in found if is_aseg(c.label_maps[0]) != kind}
        for root in sorted(others):
            if options.label_lookup or has_numbers(options.structures):
                candidate.problems.append(
                    f"{candidate.root} and {root} both hold label maps, which may be numbered "
                    "differently. Choose one with --derivatives."
                )
            else:
                candidate.notes.append(f"The label maps in {root} are passed over.")


def add_structures(candidate: Candidate, options: Options) -> None:
    """Check each map's header, and turn the structures asked for into label numbers."""
    try:
        for image in candidate.label_maps:
            check_label_header(image)
            lookup, table = _lookup(candidate, image, options)
            if not options.structures:
                candidate.notes += [n for n in unnamed_defaults(table) if n not in candidate.notes]
            side = SIDES.get(parse_name(image.name)[0].get("hemi", ""))
            for name, numbers in resolve_structures(options.structures, table).items():
                if side and not name.startswith(_SIDE_NAMES):
                    name = structure_label(f"{side} {name}")
                if name.startswith(side or ""):
                    candidate.structures[name] = Structure(image, numbers, lookup)
    except InputError as error:
        candidate.problems.append(str(error))


def _is_prep(program: str) -> bool:
    return any(name in program.lower() for name in _PREPS)


def _lookup(
    candidate: Candidate, image: Path, options: Options
) -> tuple[Path | None, Mapping[int, str]]:
    """An aseg has FreeSurfer's numbers, unless someone else made it and a table says otherwise."""
    if image.parts[-2] == "mri" or _is_prep(candidate.program):
        if options.label_lookup:
            raise InputError(f"{image} has FreeSurfer's numbers, so --label-lookup does not apply.")
        return None, ASEG
    path = options.label_lookup or lookup_beside(
        image, lambda folder: files_ending(folder, "dseg.tsv")
    )
    table = lookup_table(path) if path else {}
    names_structures = options.label_lookup or any(named_in(table, n) for n in DEFAULT_STRUCTURES)
    return (None, ASEG) if is_aseg(image) and not names_structures else (path, table)
