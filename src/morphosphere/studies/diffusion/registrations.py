"""Store how a cohort's images were registered, so that several analyses need not repeat it.

An image is known by the checksum of the file that it was registered by, whatever its name.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.io.files import file_digest
from morphosphere.io.itk import read_affine
from morphosphere.io.tables import write_records
from morphosphere.studies.diffusion.cohort import Alignment, CohortImage
from morphosphere.studies.diffusion.members import TRANSFORM_FILES, write_transforms
from morphosphere.studies.listed_files import read_listed
from morphosphere.studies.warp_files import read_warp


def write_registration(path: Path, members: list[CohortImage], alignment: Alignment) -> Path:
    """A row for each of the members, with its files beside the table or why it has none."""
    places = {member.path: index for index, member in enumerate(alignment.members)}

    def row_of(number: int) -> dict[str, str | None]:
        member, row = members[number], dict.fromkeys(("name", *TRANSFORM_FILES))
        if (index := places.get(member.path)) is not None:
            files = write_transforms(path.parent, f"scan-{number + 1:04}_", alignment, index)
            row |= {column: file.name for column, file in files.items()}
        row |= {"name": member.name, "left_out": alignment.left_out.get(member.path)}
        return row | {"method": alignment.method, "sha256": _checksum(member)}

    return write_records(path, threaded_map(row_of, range(len(members))))


def read_registration(
    path: Path, members: list[CohortImage], guides: list[tuple[Volume, Floats]]
) -> Alignment:
    """Of these members, who may be fewer than were registered."""
    known = {row["sha256"]: row for row in read_listed(path, "sha256", "method")[1]}
    if lacking := [member.name for member in members if _checksum(member) not in known]:
        raise InputError(
            f"{path} was not made from the images of {some_of(lacking)}. Run odf-register on this "
            "table, or give the images that it registered in the column guide."
        )
    rows = [known[_checksum(member)] for member in members]
    reasons = {index: why for index, row in enumerate(rows) if (why := row.get("left_out"))}
    matrices = [np.eye(4) if row.get("left_out") else read_affine(row.file("xfm")) for row in rows]
    warps = {
        member.path: partial(read_warp, file, matrix)
        for member, row, matrix in zip(members, rows, matrices, strict=True)
        if (file := row.optional_file("warp"))
    }
    everyone = Alignment(members, guides, matrices, rows[0]["method"], is_stored=True)
    return replace(everyone, warps=dict(warps)).without(reasons)


def _checksum(member: CohortImage) -> str:
    return file_digest(member.guide or member.path)
