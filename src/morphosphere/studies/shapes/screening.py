"""Leave out the scans that a cohort's other shapes show to be wrong."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.processes import forked_map
from morphosphere.io.tables import read_table, write_table
from morphosphere.studies.shapes.structures import AlignedStructure
from morphosphere.studies.shapes.tables import Specimen
from morphosphere.surface.shapes.cohort import MIRRORED, mirror_images
from morphosphere.surface.shapes.faults import LEAST_TO_JUDGE, shape_faults

Faults = list[tuple[Specimen, str]]
_Flags = Mapping[str, Sequence[tuple[str, ...]]]


def align_sound(
    out_dir: Path, specimens: list[Specimen], size: Literal["keep", "remove"], keep_faulty: bool
) -> tuple[list[Specimen], list[AlignedStructure], Faults]:
    """The specimens that stay, their alignment by structure, and what is wrong with the others.

    A faulty scan leaves with all its structures and sides, and the rest are aligned afresh.
    """
    structures: list[AlignedStructure] = []

    def align(own: list[Specimen]) -> _Flags:
        for path in (path for structure in structures for path in structure.files):
            path.unlink()
        structures[:] = [AlignedStructure(out_dir, own, n, size) for n in sorted(own[0].files)]
        return {structure.name: structure.flags for structure in structures}

    if keep_faulty:
        align(specimens)
        return specimens, structures, []
    specimens, faults = _screened(specimens, align)
    return specimens, structures, faults


def without_mirror_images(specimens: list[Specimen]) -> tuple[list[Specimen], Faults]:
    """For a measure that no pose changes, and so no failed alignment can spoil."""

    def flags_of(own: list[Specimen], name: str) -> list[tuple[str, ...]]:
        if len(own) < LEAST_TO_JUDGE:
            return [()] * len(own)
        shapes = forked_map(lambda specimen: specimen.shape(name), own)
        return [(MIRRORED,) if found else () for found in mirror_images(shapes, forked_map)]

    return _screened(specimens, lambda own: {n: flags_of(own, n) for n in sorted(own[0].files)})


def _screened(
    specimens: list[Specimen], flags_of: Callable[[list[Specimen]], _Flags]
) -> tuple[list[Specimen], Faults]:
    faults: Faults = []
    while found := shape_faults(flags_of(specimens)):
        faults += [(specimens[index], why) for index, why in found.items()]
        wrong = {specimen.scan for specimen, _ in faults}
        specimens = [specimen for specimen in specimens if specimen.scan not in wrong]
        if len(wrong) >= len({specimen.scan for specimen in specimens}):
            raise InputError(
                f"{len(wrong)} scans, half or more, do not match the others: "
                f"{some_of((f'{one.name} {why}' for one, why in faults), 3)}. Check that left and "
                "right are told apart. To keep them, add --keep-faulty."
            )
    return specimens, faults


def described(faults: Faults) -> str:
    """Who was left out, and why."""
    return "; ".join(f"{one.name} {why}" for one, why in faults) or "nobody"


def write_faults(path: Path, faults: Faults) -> Path:
    """A row for each scan, or side of one, that was found wrong."""
    rows = [
        [one.scan, one.ids["participant_id"], one.ids.get("session_id"), one.side, why]
        for one, why in faults
    ]
    return write_table(path, ["scan", "participant_id", "session_id", "side", "reason"], rows)


def faulty_scans(path: Path) -> set[str | None]:
    """The scans in a table from ``write_faults``."""
    return set(read_table(path, "scan")["scan"])
