"""Labelled scans to train on, which are loaded when needed, and folds that keep a person whole."""

import hashlib
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.core.errors import InputError
from morphosphere.core.images import NibabelImage, as_volume
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.segmentation.label_checks import LabelSurvey, checked_labels
from morphosphere.segmentation.rasters import Raster, raster_of, scan_of
from morphosphere.segmentation.template import Atlas

Result = TypeVar("Result")
_LEAST_PEOPLE = 3
_WORKING_BYTES = 2_500_000_000
_BYTES_PER_VOXEL = 30
_BYTES_PER_UNKNOWN = 80


class LabelledScan(NamedTuple):
    """``load`` returns the image and its label map. It is called again rather than kept."""

    name: str
    person: str
    load: Callable[[], tuple[Volume | NibabelImage, Volume | NibabelImage]]


class LabelledCohort:
    """``labels`` start with the background. Labels that were not chosen count as background."""

    def __init__(self, scans: Sequence[LabelledScan], chosen: Sequence[int] | None) -> None:
        if (people := len({scan.person for scan in scans})) < _LEAST_PEOPLE:
            raise InputError(
                f"training needs scans of at least {_LEAST_PEOPLE} people, not {people}."
            )
        self.scans, self.surveys = scans, [_survey(scan) for scan in scans]
        _refuse_shared_images(self.surveys)
        labels = checked_labels(self.surveys, chosen)
        self.labels: Integers = np.array(
            [0, *labels], np.int16 if max(map(abs, labels)) < 2**15 else np.int32
        )
        cost = max(
            _BYTES_PER_VOXEL * math.prod(one.shape)
            + _BYTES_PER_UNKNOWN * one.labelled(labels) * len(self.labels)
            for one in self.surveys
        )
        self._gate = threading.Semaphore(max(1, _WORKING_BYTES // cost))

    def example(self, index: int) -> Atlas:
        """Load a scan, with each label replaced by its place in ``labels``."""
        image, labels, _ = _rasters(self.scans[index])
        regions = np.zeros_like(labels.values, np.uint8)
        labelled = labels.values != 0
        values, order = labels.values[labelled], np.argsort(self.labels)
        place = order[np.searchsorted(self.labels, values, sorter=order) % len(order)]
        regions[labelled] = np.where(self.labels[place] == values, place, 0)
        return Atlas(image, Raster(regions, image.affine))

    def map(
        self, work: Callable[[int], Result], scans: Iterable[int] | None = None
    ) -> list[Result]:
        """In threads; but in few for large scans, so that memory does not grow with the cores."""

        def in_turn(scan: int) -> Result:
            with self._gate, _naming(self.scans[scan].name):
                return work(scan)

        return threaded_map(in_turn, range(len(self.scans)) if scans is None else scans)

    def folds(self, count: int, seed: int) -> Integers:
        """Each scan's fold. There are no more folds than people."""
        people, person = np.unique([scan.person for scan in self.scans], return_inverse=True)
        return np.asarray(np.random.default_rng(seed).permutation(len(people))[person] % count)


def _rasters(scan: LabelledScan) -> tuple[Raster, Raster, float]:
    given, drawn = scan.load()
    image, labels = as_volume(given), as_volume(drawn, labels=True)
    if (same := labels.stored_as(image.grid, image.affine)) is None:
        raise InputError("is not on the grid of its label map.")
    return scan_of(image), raster_of(same), image.voxel_volume


def _survey(scan: LabelledScan) -> LabelSurvey:
    with _naming(scan.name):
        image, labels, voxel_volume = _rasters(scan)
    numbers, counts = np.unique(labels.values[labels.values != 0], return_counts=True)
    sizes = dict(zip(map(int, numbers), map(int, counts), strict=True))
    digest = hashlib.sha256(image.values.tobytes("F")).digest()
    return LabelSurvey(scan.name, scan.person, digest, labels.values.shape, voxel_volume, sizes)


def _refuse_shared_images(surveys: Sequence[LabelSurvey]) -> None:
    owners: dict[bytes, LabelSurvey] = {}
    for scan in surveys:
        if (first := owners.setdefault(scan.digest, scan)).person != scan.person:
            raise InputError(
                f"{first.name} of person {first.person} and {scan.name} of person {scan.person} "
                "are the same image, which could then be both trained on and scored. List it once."
            )


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error if name in str(error) else InputError(f"{name}: {error}") from None
