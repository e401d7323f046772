"""Align a cohort's structures without the scans that the alignment shows to be wrong."""

from pathlib import Path
from typing import Literal

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.tables import read_table, write_table
from morphosphere.studies.shapes.structures import AlignedStructure
from morphosphere.studies.shapes.tables import Specimen
from morphosphere.surface.shapes.faults import shape_faults

Faults = list[tuple[Specimen, str]]


def align_sound(
    out_dir: Path, specimens: list[Specimen], size: Literal["keep", "remove"], keep_faulty: bool
) -> tuple[list[Specimen], list[AlignedStructure], Faults]:
    """The specimens that stay, their alignment by structure, and what is wrong with the others.

    A faulty scan leaves with all its structures and sides, and the rest are aligned afresh.
    """
    faults: Faults = []
    while True:
        names = sorted(specimens[0].files)
        structures = [AlignedStructure(out_dir, specimens, name, size) for name in names]
        if keep_faulty or not (found := shape_faults({s.name: s.flags for s in structures})):
            return specimens, structures, faults
        for path in (path for structure in structures for path in structure.files):
            path.unlink()
        faults += [(specimens[index], why) for index, why in found.items()]
        wrong = {specimen.scan for specimen, _ in faults}
        specimens = [specimen for specimen in specimens if specimen.scan not in wrong]
        if len(wrong) >= len({specimen.scan for specimen in specimens}):
            raise InputError(
                f"{len(wrong)} scans, half or more, do not match the others: "
                f"{some_of((f'{one.name} {why}' for one, why in faults), 3)}. Check that left and "
                "right are told apart. To keep them, add --keep-faulty."
            )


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
