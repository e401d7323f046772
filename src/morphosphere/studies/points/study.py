"""A study whose scans are points on a manifold."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.io.arrays import read_array
from morphosphere.studies.design.enrolment import EnrolledScan
from morphosphere.studies.design.listing import listing_of
from morphosphere.studies.design.study import Question, Study, read_study
from morphosphere.studies.listed_files import read_listed
from morphosphere.studies.points.sets import Sample, points_named


class PointStudy(NamedTuple):
    """``sample`` has a point for each row of the study's design."""

    study: Study
    sample: Sample

    @property
    def weights(self) -> Floats:
        """Each person counts once, however many scans they have."""
        counts = Counter(self.study.owners)
        return np.array([1 / counts[owner] for owner in self.study.owners])

    def log_maps(self, training: Booleans) -> Floats:
        """Everyone's coordinates at the mean of the training rows."""
        mean = self.sample.mean(self.weights * training).point
        return self.sample.manifold.chart(mean, self.sample.points)


def read_point_study(
    path: Path, manifold: str, length: float, question: Question, covariates: Path | None
) -> PointStudy:
    """From a table with an array in ``path`` and, to take one of its rows, ``index``."""
    listed = ListedPoints(path)
    study = read_study(listed.listing, question, covariates)
    return PointStudy(study, listed.sample(study.scans, manifold, length))


class ListedPoints:
    """In the ``listing``, a point is named by its file and any index."""

    def __init__(self, path: Path) -> None:
        (table, rows), self._folder = read_listed(path, "path"), path.parent
        places = [(row.get("path"), row.get("index")) for row in rows]
        names = [f"{file}[{index}]" if file and index else file for file, index in places]
        named = Table(table.columns | {str(table.find("path")): names}, table.places)
        self.listing, self._where = (
            listing_of(named, ["path"]),
            dict(zip(names, places, strict=True)),
        )

    def sample(self, scans: Sequence[EnrolledScan], manifold: str, length: float) -> Sample:
        """The points of these scans, checked against the manifold."""
        used, points, read = (
            [str(scan.data[0]) for scan in scans],
            list[Floats](),
            cache(read_array),
        )
        for name in used:
            file, index = self._where[name]
            array = read(self._folder / str(file))
            if index and not (index.isdecimal() and array.ndim and int(index) < len(array)):
                raise InputError(
                    f"{file} has shape {array.shape}, and so no index {index}; they count from 0."
                )
            points.append(array[int(index)] if index else array)
            if points[-1].shape != points[0].shape:
                raise InputError(
                    f"{name} has shape {points[-1].shape}, but {used[0]} has {points[0].shape}."
                )
        with points_named(used):
            return Sample.of(manifold, np.array(points), length)
