"""Label maps for the subcortical analysis, and the table that names their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.sides import SIDES
from morphosphere.io.image_spaces import is_personal
from morphosphere.io.lookup import ASEG, is_aseg, lookup_beside
from morphosphere.io.volumes import check_label_header
from morphosphere.pipelines.analyses.global_files import statistics_in
from morphosphere.pipelines.analyses.subcortex.options import SubcortexOptions
from morphosphere.pipelines.analyses.subcortex.structures import (
    DEFAULT_STRUCTURES,
    has_numbers,
    lookup_table,
    named_in,
    resolve_structures,
    structure_label,
    unnamed_defaults,
)
from morphosphere.pipelines.bids import freesurfer
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.filters import passes
from morphosphere.pipelines.bids.folders import data_folders, files_ending, probed, program_of
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.bids.reconstructions import ReconstructionPlan
from morphosphere.pipelines.bids.roots import OWN_SPACES
from morphosphere.stats.people import Visit
from morphosphere.workflows.subcortex import Structure

_FREESURFER_FILES = ("aseg.mgz", "aparc.DKTatlas+aseg.deep.mgz")
_ENDINGS = ("dseg.nii.gz", "dseg.nii", "dseg.mgz")
_ASEG_KINDS = ("aseg", "aparcaseg")
_DESCRIPTIVE = {"space", "res", "desc", "seg", "atlas", "label", "hemi"}
_SIDE_NAMES = tuple(SIDES.values())
_PREPS = ("smriprep", "fmriprep", "qsiprep", "nibabies")


@dataclass
class LabelMaps(Candidate):
    """A scan's label maps, or else the raw ``images`` that a model will label.

    ``statistics`` are the files of its global values, as arguments of that node.
    """

    label_maps: list[Path] = field(default_factory=list)
    images: list[Path] = field(default_factory=list)
    structures: dict[str, Structure] = field(default_factory=dict)
    statistics: dict[str, Any] = field(default_factory=dict)

    def files(self) -> list[Path]:
        """Its images, or its folder and label maps."""
        return self.images or [self.origin, *self.label_maps]

    def deciding_files(self) -> list[Path]:
        """A label map decides which structures there are, even if none is then made from it."""
        return self.label_maps

    def plan_notes(self) -> list[str]:
        """With each structure's label numbers."""
        numbers = [
            f"{name} ({'+'.join(map(str, s.numbers))})" for name, s in self.structures.items()
        ]
        return [*self.notes, f"Structures: {some_of(numbers, 20)}."] if numbers else self.notes

    def described(self) -> str:
        """Its label maps, or the images to label."""
        return f"from {some_of(self.label_maps or self.images)}"


class LabelMapPlan(ReconstructionPlan[SubcortexOptions, LabelMaps]):
    """The search for label maps that another program made."""

    inputs, sought = "label maps", "aseg.mgz, or *_dseg.nii.gz with a lookup table"
    ignored = ()

    def sources(self, subject: str) -> list[list[LabelMaps]]:
        """FreeSurfer's segmentations, then those with BIDS names."""
        roots = self.subjects_folders(subject)
        found = [_with_aseg(self.in_freesurfer(root, subject, LabelMaps)) for root in roots]
        named = (_in_bids(root, subject, self.wanted) for root in roots)
        return found + [list(filter(self._is_usable, own)) for own in named]

    def compare(self, chosen: list[LabelMaps], sources: list[list[LabelMaps]]) -> None:
        """Numbers and tables meant for a tracing must not fall on an aseg that lies beside it."""
        for candidate in chosen:
            kind = is_aseg(candidate.label_maps[0])
            others = {
                c.root for found in sources for c in found if is_aseg(c.label_maps[0]) != kind
            }
            for root in sorted(others):
                if self.options.label_lookup or has_numbers(self.options.structures):
                    candidate.problems.append(
                        f"{candidate.root} and {root} both hold label maps, which may be numbered "
                        "differently. Choose one with --derivatives."
                    )
                else:
                    candidate.notes.append(f"The label maps in {root} are passed over.")

    def complete(self, candidate: LabelMaps) -> None:
        """Check each map's header, and turn the structures asked for into label numbers."""
        options = self.options
        if candidate.label_maps[0].parent == candidate.origin / "mri":
            candidate.statistics = statistics_in(candidate.origin, candidate.notes)
        try:
            for image in candidate.label_maps:
                check_label_header(image)
                lookup, table = _lookup(candidate, image, options)
                if not options.structures:
                    candidate.notes += [
                        n for n in unnamed_defaults(table) if n not in candidate.notes
                    ]
                side = SIDES.get(parse_name(image.name)[0].get("hemi", ""))
                for name, numbers in resolve_structures(options.structures, table).items():
                    if side and not name.startswith(_SIDE_NAMES):
                        name = structure_label(f"{side} {name}")
                    if name.startswith(side or ""):
                        candidate.structures[name] = Structure(image, numbers, lookup)
        except InputError as error:
            candidate.problems.append(str(error))

    def _is_usable(self, candidate: LabelMaps) -> bool:
        """A dseg that nobody asked for may be any kind of segmentation, and give no structures."""
        options = self.options
        if not (options.structures or options.label_lookup or options.analyses):
            try:
                resolve_structures([], _lookup(candidate, candidate.label_maps[0], options)[1])
            except InputError as error:
                self.unusable[candidate.scan.label] = str(error)
                return False
        return True


def _with_aseg(found: Sequence[LabelMaps]) -> list[LabelMaps]:
    """Those FreeSurfer folders that have a segmentation."""
    for candidate in found:
        paths = (probed(candidate.origin, f"mri/{name}") for name in _FREESURFER_FILES)
        candidate.label_maps = list(islice(filter(None, paths), 1))
        candidate.program = freesurfer.program(candidate.root, candidate.origin)
    return [candidate for candidate in found if candidate.label_maps]


def _in_bids(root: Path, subject: str, wanted: Mapping[str, Any]) -> list[LabelMaps]:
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
    found: dict[str, LabelMaps] = {}
    for offered in by_scan.values():
        files = [file for file in offered if file[1].get("space") in OWN_SPACES] or offered
        asegs = [file for kind in _ASEG_KINDS for file in files if file[1].get("desc") == kind]
        # The plain dseg of these programs holds tissue classes.
        for path, entities in asegs[:1] or ([] if _is_prep(program) else files):
            fresh = LabelMaps(
                Visit(subject, entities.get("ses", "")), root, path, entities, program=program
            )
            key = str(path).replace("_hemi-R", "_hemi-L")
            found.setdefault(key, fresh).label_maps.append(path)
    return list(found.values())


def _is_prep(program: str) -> bool:
    return any(name in program.lower() for name in _PREPS)


def _lookup(
    candidate: LabelMaps, image: Path, options: SubcortexOptions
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
