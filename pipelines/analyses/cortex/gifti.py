"""Surfaces that sMRIPrep and fMRIPrep write as GIFTI."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.core.sides import SIDES
from morphosphere.io import gifti
from morphosphere.io.files import reading
from morphosphere.io.images import read_header
from morphosphere.pipelines.analyses.cortex.surfaces import Surfaces
from morphosphere.pipelines.analyses.global_files import usable
from morphosphere.pipelines.bids.folders import data_folders, files_ending, names_ending, program_of
from morphosphere.pipelines.bids.names import as_label, folder_of, parse_name
from morphosphere.stats.people import Visit
from morphosphere.workflows.cortex import Hemisphere

_DESCRIPTIVE = {"hemi", "space", "den", "desc", "seg", "atlas"}
_WHITE = ("white.surf.gii", "smoothwm.surf.gii")
_OTHERS = ("pial.surf.gii", "sphere.surf.gii", "thickness.shape.gii", "sulc.shape.gii", "label.gii")
_PAIRED = (*_WHITE, "pial.surf.gii")
_OF_ATLAS = ("seg", "atlas")
_NATIVE_SPACES = ("fsnative", None, "T1w")
# Images that settle a frame, best first. The first three are made from the surfaces themselves.
_KINDS = ("desc-aseg_dseg", "desc-aparcaseg_dseg", "desc-ribbon_mask", "T1w", "dseg")
_ASEGS = ("aseg", "aparcaseg")

Files = Sequence[tuple[Path, dict[str, str], str]]


def candidates(root: Path, subject: str) -> list[Surfaces]:
    """One candidate for each session, run and acquisition that has a white surface."""
    found = {}
    for anat in data_folders(root, subject, "anat"):
        for name in names_ending(anat, *_WHITE):
            entities, ending = parse_name(name)
            if (
                ending in _WHITE
                and "hemi" in entities
                and _is_native(entities)
                and entities.keys().isdisjoint(_OF_ATLAS)
                and entities.get("desc") in (None, "preproc")
            ):
                own = _identity(entities)
                candidate = Surfaces(Visit(subject, own.get("ses", "")), root, anat, own)
                found[anat, tuple(own.items())] = candidate
    return list(found.values())


def add_files(candidate: Surfaces, atlases: Sequence[str]) -> None:
    """Give it each hemisphere that has a white surface, with these atlases or all that it has."""
    candidate.program, origin = program_of(candidate.root), candidate.origin
    named = [(name, *parse_name(name)) for name in names_ending(origin, *_WHITE, *_OTHERS)]
    aseg, segmentation = (
        next((p for p in files_ending(origin, *endings) if _is_of(candidate, p)), None)
        for endings in ([f"_desc-{kind}_dseg.nii{gz}" for gz in (".gz", "")] for kind in _ASEGS)
    )
    # Where both have the structures, that which is sampled is read anyway.
    if counted := usable(origin, [path.name for path in (segmentation, aseg) if path], []):
        candidate.statistics = {"segmentation": counted[0]}
    for hemi in SIDES:
        files = [
            (origin / name, entities, ending)
            for name, entities, ending in named
            if entities.get("hemi") == hemi and _identity(entities) == candidate.entities
        ]
        native = _native(files)
        white = native.get((_WHITE[0], None))
        if not white and (white := native.get((_WHITE[1], None))):
            candidate.white_surface = "recovered from smoothwm"
            candidate.notes.append(
                f"There is no {SIDES[hemi]} white surface, so it is recovered from smoothwm."
            )
        if not white:
            continue
        # desc-reg spheres in space-fsLR or space-dhcpAsym are registered to other templates.
        spheres = [
            path
            for path, e, ending in files
            if (ending, e.get("desc"), e.get("den")) == ("sphere.surf.gii", "reg", None)
            and e.get("space") in (None, "fsaverage")
        ]
        parcellations = _parcellations(files)
        wanted = [as_label(name) for name in atlases] or list(parcellations)
        candidate.hemispheres.append(
            Hemisphere(
                hemi,
                white,
                pial=native.get(("pial.surf.gii", None)),
                registered_sphere=spheres[-1] if spheres else None,
                thickness=native.get(("thickness.shape.gii", None)),
                sulc=native.get(("sulc.shape.gii", None)),
                cortex=native.get(("mask.label.gii", "cortex")),
                atlases={name: parcellations[name] for name in wanted if name in parcellations},
                segmentation=segmentation,
                is_smoothwm=white.name.endswith(_WHITE[1]),
            )
        )


def _native(files: Files) -> dict[tuple[str, str | None], Path]:
    """By ending and ``desc``. Where there is a choice, all share one space, and so one frame."""
    own = [file for file in files if _is_native(file[1]) and file[1].keys().isdisjoint(_OF_ATLAS)]

    def preference(file: tuple[Path, dict[str, str], str]) -> tuple[int, int, bool]:
        space = file[1].get("space")
        surfaces = {end for _, e, end in own if e.get("space") == space and end in _PAIRED}
        return -len(surfaces), _NATIVE_SPACES.index(space), "desc" in file[1]

    found: dict[tuple[str, str | None], Path] = {}
    for path, entities, ending in sorted(own, key=preference):
        # Some releases of fMRIPrep add desc-preproc to files that have no other form.
        desc = None if entities.get("desc") == "preproc" else entities.get("desc")
        found.setdefault((ending, desc), path)
    return found


def _parcellations(files: Files) -> dict[str, Path]:
    """By the first of their ``seg``, ``atlas`` and ``desc``, or by all where that is shared."""
    labels = {
        tuple(e[key] for key in (*_OF_ATLAS, "desc") if key in e) or ("dseg",): path
        for path, e, ending in files
        if ending == "dseg.label.gii" and _is_native(e)
    }
    firsts = Counter(words[0] for words in labels)
    return {
        words[0] if firsts[words[0]] == 1 else as_label(" ".join(words)): path
        for words, path in labels.items()
    }


def _is_native(entities: dict[str, str]) -> bool:
    return "den" not in entities and entities.get("space") in _NATIVE_SPACES


def _identity(entities: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in entities.items() if key not in _DESCRIPTIVE}


def with_volume(inputs: Hemisphere, candidate: Surfaces, dataset: Path) -> Hemisphere:
    """Add an image from beside the surfaces, or else the raw one, if their frame is in doubt."""
    if not gifti.is_gifti(inputs.white) or not _is_in_doubt(inputs.white):
        return inputs
    found = (
        path
        for folder in (candidate.origin, dataset / folder_of(candidate.scan) / "anat")
        for kind in _KINDS
        for path in files_ending(folder, f"_{kind}.nii.gz", f"_{kind}.nii")
        if _is_of(candidate, path) and _is_readable(path)
    )
    return replace(inputs, volume=next(found, None))


def _is_in_doubt(surface: Path) -> bool:
    try:
        with reading(surface, "a surface"):
            return not gifti.has_certain_frame(surface)
    except InputError:
        return False  # The checks that follow report it.


def _is_of(candidate: Surfaces, path: Path) -> bool:
    entities = parse_name(path.name)[0]
    own = {key: value for key, value in entities.items() if key not in ("desc", "space")}
    return own == candidate.entities and entities.get("space") in (None, "T1w", "fsnative")


def _is_readable(path: Path) -> bool:
    try:
        read_header(path)
    except InputError:
        return False
    return True
