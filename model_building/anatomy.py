"""The people that the model learns from, in FreeSurfer's numbers and in the model's frame."""

import csv
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from morphosphere.core.boxes import bounding_box
from morphosphere.core.volume import Volume
from morphosphere.io import read_image
from morphosphere.registration.warping.climbing import Schedule
from morphosphere.registration.warping.matching import register_diffeomorphic
from morphosphere.segmentation.heads.fitting import similarity, smooth_field
from morphosphere.segmentation.heads.layout import STRUCTURES, grid_from, places
from morphosphere.segmentation.rasters import Grid, Raster, moved, raster_of

LABELS = 600
WHITE, CORTEX, LESIONS = [2, 41], [3, 42], [25, 57, 77]
SIDED = {
    "Lateral-Ventricle": [(4, 43), (31, 63), (136, 163)],
    **{name: [pair] for name, pair in list(STRUCTURES.items())[1:]},
    "Inferior-Horn": [(5, 44), (137, 164)],
}
_HOA2 = {
    **{1: 4, 2: 43, 3: 24, 4: 14, 5: 15, 6: 72, 7: 26, 8: 58, 9: 11, 10: 50, 11: 12, 12: 51},
    **{13: 13, 14: 52, 15: 16, 16: 10, 17: 49, 18: 5, 19: 44, 20: 17, 21: 53, 22: 18, 23: 54},
    **{24: 85, 25: 28, 26: 60, 27: 28, 28: 60, 29: 8, 30: 47, 31: 7, 32: 46},
}
# Structures whose centres fix a person's pose, on the left and on the right.
_LANDMARKS = np.array([*list(STRUCTURES.values())[1:], (28, 60), (8, 47), (16, 16)])
_DEEP = grid_from((-64, -104, -56), (128, 160, 120), 1)
_BORROWED = [*WHITE, *CORTEX, 24, 30, 62, 0, *range(500, LABELS)]


@dataclass(frozen=True, eq=False)
class Person:
    """``labels`` has its affine to the frame. ``image`` is on the same grid, with white matter 1.

    ``size`` is the person's mm for each of the frame's.
    """

    name: str
    source: str
    labels: Raster
    size: float
    image: np.ndarray | None = None
    stripped: bool = False


def table(values, otherwise=0.0):
    """A value for every label, from pairs of labels and their value."""
    found = np.full(LABELS, otherwise, np.float32)
    for labels, value in values:
        found[labels] = value
    return found


def classes(side):
    """Each label's class, as a row of zeros and a one, for the left (0) or right (1) side."""
    numbers = [([pair[side] for pair in pairs], k) for k, pairs in enumerate(SIDED.values(), 1)]
    return np.eye(len(SIDED) + 1, dtype=np.float32)[table(numbers).astype(int)]


def read_people(data):
    """Everyone in ``t1w``, ``head-labels`` and ``hoa2``."""
    deep = {path.name[:6]: _hoa2(path) for path in sorted(data.glob("hoa2/*_dseg.nii.gz"))}
    mean = np.mean([landmarks(labels) for labels in deep.values()], axis=0)
    frame = (mean + mean[::-1] * (-1, 1, 1)) / 2

    def person(name, source, labels, **scan):
        pose = similarity(landmarks(labels).reshape(-1, 3), frame.reshape(-1, 3))
        posed = Raster(labels.values, pose @ labels.affine)
        return Person(name, source, posed, np.linalg.det(pose) ** (-1 / 3), **scan)

    people = []
    with (data / "t1w/scans.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            labels, image = (_read(data / "t1w" / row[key]) for key in ("labels", "image"))
            scan = {"image": _flattened(image, labels), "stripped": row["holds"] == "brain"}
            people.append(person(row["person"], "t1w", labels, **scan))
    hosts = [
        person(path.name[:15], "head-labels", _read(path))
        for path in sorted(data.glob("head-labels/*.nii.gz"))
    ]
    guests = [person(name, "hoa2", labels) for name, labels in deep.items()]
    young = sorted(hosts, key=lambda one: np.isin(one.labels.values, (4, 43)).sum())[:12]
    return people + hosts + [_housed(one, young[k % len(young)]) for k, one in enumerate(guests)]


def _read(path):
    raster = raster_of(read_image(path))
    return Raster(np.ascontiguousarray(raster.values, np.int16), raster.affine)


def _hoa2(path):
    raster = _read(path)
    raster = raster.cropped(bounding_box(raster.values > 0, 1))
    return Raster(table(_HOA2.items()).astype(np.int16)[raster.values], raster.affine)


def landmarks(labels):
    """Centres (2, n, 3) in mm, left and then right."""
    boxes, centres = ndimage.find_objects(labels.values), []
    for number in _LANDMARKS.T.ravel():
        near = labels.cropped(boxes[number - 1])
        centres.append(near.grid.positions(near.values == number).mean(axis=0))
    return np.reshape(centres, (2, -1, 3))


def _flattened(image, labels):
    every = (slice(None, None, 2),) * 3
    white = ndimage.binary_erosion(np.isin(labels.values[every], WHITE))
    field = smooth_field(2.0 * np.argwhere(white), image.values[every][white])
    flat = image.values / field.on(Grid(image.values.shape, np.eye(4)))
    return flat.astype(np.float32)


def _housed(guest, host):
    """HOA-2 labels only deep structures, so another head is warped to give their surroundings."""
    shades = [([4, 43, 5, 44, 14, 15, 136, 163, 137, 164], 1.0), ([10, 49, 13, 52, 18, 54], 0.45)]
    shades += [([11, 50, 12, 51, 17, 53], 0.7), ([26, 58, 28, 60, 16], 0.25), ([7, 8, 46, 47], 0.5)]
    own, other = (one.labels.on(_DEEP, 0, "NearestNeighbor") for one in (guest, host))
    images = (Volume(table(shades)[labels], _DEEP.affine) for labels in (own, other))
    stiff = Schedule(rounds=(15, 20, 20), window=2.0, elastic=0.7)
    warp = register_diffeomorphic(*images, np.eye(4), spacing=2, schedule=stiff).warp
    indices = moved(np.linalg.inv(_DEEP.affine), warp(places(_DEEP)))
    around = ndimage.map_coordinates(other, np.moveaxis(indices, -1, 0), order=0, mode="nearest")
    around = np.where(np.isin(around, LESIONS), WHITE[0], around)
    gaps = (own == 0) & ~np.isin(around, _BORROWED)
    nearest = ndimage.distance_transform_edt(gaps | (own > 0), None, False, True)
    labels = np.where(own > 0, own, around[tuple(nearest)])
    return replace(guest, labels=Raster(labels.astype(np.int16), _DEEP.affine))
