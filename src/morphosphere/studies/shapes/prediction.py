"""What a prediction from shapes needs: each scan's target, and its features in each fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm
from morphosphere.core.processes import forked_map
from morphosphere.core.table import Table
from morphosphere.studies.design.listing import listing_of
from morphosphere.studies.design.study import Question, Study, read_study
from morphosphere.studies.shapes.screening import faulty_scans
from morphosphere.studies.shapes.tables import Specimen, read_specimens
from morphosphere.surface.shapes.cohort import align_shapes
from morphosphere.surface.shapes.placing import corresponding, shape_vectors

_TEMPLATE_SHAPES = 16


def read_shape_study(
    table: Path,
    question: Question,
    covariates: Path | None,
    phenotypes: Sequence[Path] | None,
    faulty: Path | None = None,
) -> tuple[Study, dict[str, list[Spharm]]]:
    """The study, and each structure's shape in each of its rows."""
    scans: dict[str, list[Specimen]] = {}
    wrong = faulty_scans(faulty) if faulty else set()
    for specimen in read_specimens(table):
        if specimen.scan not in wrong:
            scans.setdefault(specimen.scan, []).append(specimen)
    if not scans:
        raise InputError(f"{faulty} lists every scan of {table}. Give faulty.tsv of shape-align.")
    if len({len(own) for own in scans.values()}) > 1:
        raise InputError(f"{table} needs the same sides for every scan.")
    first = [own[0] for own in scans.values()]
    columns = {name: [specimen.cells[name] for specimen in first] for name in first[0].cells}
    listed = Table(columns | {"path": list(scans)}, [f"{table.name}, {scan}" for scan in scans])
    study = read_study(listing_of(listed, ["path"]), question, covariates, phenotypes)
    shapes: dict[str, list[Spharm]] = {}
    for specimen in (specimen for scan in study.scans for specimen in scans[str(scan.data[0])]):
        for name in sorted(specimen.files):
            shapes.setdefault(f"{name} {specimen.side}", []).append(specimen.shape(name))
    return study, shapes


@dataclass(frozen=True)
class FoldFeatures:
    """The coefficients of all structures, aligned to a template of training shapes alone."""

    shapes: dict[str, list[Spharm]]
    size: Literal["keep", "remove"]
    registered: bool

    def __call__(self, training: Booleans) -> Floats:
        chosen, parts = np.flatnonzero(training).tolist(), []
        for shapes in self.shapes.values():
            if not self.registered:
                few = chosen[:: 1 + (len(chosen) - 1) // _TEMPLATE_SHAPES]
                template = align_shapes([shapes[row] for row in few], size=self.size).mean
                shapes = forked_map(partial(corresponding, template=template), shapes)
            vectors = shape_vectors(shapes, chosen, keep_size=self.size == "keep")
            parts.append(vectors.reshape(len(shapes), -1))
        return np.hstack(parts)
