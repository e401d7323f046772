"""Warp a person at random, and paint or spoil an image as scanners and age might."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from anatomy import CORTEX, LESIONS, WHITE, table
from morphosphere.core.kernels import kernel
from morphosphere.segmentation.heads.layout import grid_from, places
from morphosphere.segmentation.rasters import Grid, Raster, affine_of, moved

KNOTS = 4
_FLUID = [4, 43, 5, 44, 14, 15, 72]
_VENTRICLES = grid_from((-80, -112, -64), (40, 48, 36), 4)


def random_pose(rng, degrees, stretch, mm, centre):
    turn = Rotation.from_rotvec(rng.normal(0, degrees, 3), degrees=True).as_matrix()
    linear = turn @ (np.eye(3) * np.exp(rng.normal(0, stretch)) + _strain(rng, stretch))
    return affine_of(linear, centre - linear @ centre + rng.normal(0, mm, 3))


def _strain(rng, stretch):
    entries = rng.normal(0, stretch / 3, (3, 3))
    return (entries + entries.T) / 2


def knots_of(grid):
    """The places (..., 3) of every fourth voxel, and one more at each far end."""
    shape = tuple(size // KNOTS + 1 for size in grid.shape)
    return places(Grid(shape, grid.affine @ np.diag([KNOTS, KNOTS, KNOTS, 1])))


def smooth_noise(rng, shape, width):
    """Of about unit spread, and changing over about ``width`` voxels."""
    field = rng.standard_normal([int(size / width) + 3 for size in shape], np.float32)
    for size in shape:
        gaps = np.arange(size)[:, None] / width + rng.random() + 0.5 - np.arange(len(field))
        weights = np.exp(-1.4 * gaps**2).astype(np.float32)
        field = np.tensordot(field, weights / np.linalg.norm(weights, axis=1)[:, None], (0, 1))
    return field


def bent(rng, points, mm, width):
    """Knots that are moved smoothly, by about ``mm``."""
    return points + mm * np.stack([smooth_noise(rng, points.shape[:3], width) for _ in "xyz"], -1)


def ventricle_pulls(person):
    """Two fields (3, ...) that point into the ventricles' bodies and into their inferior horns."""
    pulls = []
    for labels, width in (([4, 43, 14], 2.0), ([5, 44], 1.1)):
        mask = Raster(table([(labels, 1)])[person.labels.values], person.labels.affine)
        near = mask.cropped(mask.box_around(_VENTRICLES.corners)).blurred_for(4.0)
        pull = np.array(np.gradient(ndimage.gaussian_filter(near.on(_VENTRICLES, 0), width)))
        pulls.append(pull / np.linalg.norm(pull, axis=0).max().clip(1e-6))
    return pulls


def widened(points, pulls, bodies_mm, horns_mm):
    """Knots that look nearer to the ventricles, which makes these larger."""
    steps = int(max(bodies_mm, horns_mm) / 1.5) + 1
    pull = (bodies_mm * pulls[0] + horns_mm * pulls[1]) / steps
    for _ in range(steps):
        indices = np.moveaxis(_VENTRICLES.indices(points), -1, 0)
        points = points + np.stack([ndimage.map_coordinates(p, indices, order=1) for p in pull], -1)
    return points


def looked_up(person, points, columns):
    """The image, and the rows of ``columns`` (labels, k), interpolated between the knots."""
    indices = moved(np.linalg.inv(person.labels.affine), points).astype(np.float32)
    shape = tuple((size - 1) * KNOTS for size in points.shape[:3])
    image, rows = np.zeros(shape, np.float32), np.zeros((*shape, columns.shape[1]), np.float32)
    scan = np.zeros((0, 0, 0), np.float32) if person.image is None else person.image
    _look_up(indices, person.labels.values, scan, np.ascontiguousarray(columns), image, rows)
    return image, rows


@kernel
def _look_up(knots, labels, scan, columns, image, rows):
    line, place = np.empty((knots.shape[2], 3), np.float32), np.empty(3, np.float32)
    for x in range(image.shape[0]):
        for y in range(image.shape[1]):
            i, j, u, v = x // KNOTS, y // KNOTS, x % KNOTS / KNOTS, y % KNOTS / KNOTS
            for k in range(len(line)):
                for a in range(3):
                    low = (1 - v) * knots[i, j, k, a] + v * knots[i, j + 1, k, a]
                    high = (1 - v) * knots[i + 1, j, k, a] + v * knots[i + 1, j + 1, k, a]
                    line[k, a] = (1 - u) * low + u * high
            for z in range(image.shape[2]):
                k, w = z // KNOTS, z % KNOTS / KNOTS
                for a in range(3):
                    between = (1 - w) * line[k, a] + w * line[k + 1, a]
                    place[a] = min(max(between, 0), labels.shape[a] - 1.001)
                p, q, r = int(place[0]), int(place[1]), int(place[2])
                f, g, h = place[0] - p, place[1] - q, place[2] - r
                share, value = 0.0, 0.0
                for corner in range(8):
                    a, b, c = corner >> 2, corner >> 1 & 1, corner & 1
                    weight = (f if a else 1 - f) * (g if b else 1 - g) * (h if c else 1 - h)
                    label = labels[p + a, q + b, r + c]
                    if scan.size:
                        value += weight * scan[p + a, q + b, r + c]
                    # Most corners have the last one's label, and are added with it.
                    if corner < 7 and label == labels[p + 1, q + 1, r + 1]:
                        share += weight
                    else:
                        weight += share if corner == 7 else 0
                        for column in range(columns.shape[1]):
                            rows[x, y, z, column] += weight * columns[label, column]
                image[x, y, z] = value


def shades(rng, stripped, t1=True):
    """A brightness for each label, with white matter at 1."""
    grey, fluid = rng.uniform(0.48, 0.8), rng.uniform(0.08, 0.38)
    if not t1:
        grey, fluid = (
            rng.uniform(1.1, 1.7),
            rng.choice([0.25, 1.3, 2.2, 3.2]) * rng.uniform(0.8, 1.3),
        )
    pallor = rng.uniform(-0.1, 0.1)

    def towards_white(low, high):
        return grey + (rng.uniform(low, high) + pallor) * (1 - grey)

    caudate, temporal = towards_white(0.1, 0.35), towards_white(-0.05, 0.12)
    # In real scans, these boundaries between grey structures can hardly be seen.
    apart = rng.random() < 0.3
    temporal = temporal if apart else grey
    brain = [
        ([*WHITE, 85, *range(251, 256), 512], 1),
        ([7, 46], towards_white(0.85, 1.1)),
        (CORTEX, grey),
        ([8, 47], towards_white(0, 0.25)),
        (_FLUID, fluid),
        ([24, 30, 62], fluid + rng.uniform(0, 0.35) * (grey - fluid)),
        ([31, 63, 136, 163, 137, 164], fluid + rng.uniform(0.3, 1) * (grey - fluid)),
        (LESIONS, rng.uniform(0.8 * grey, 0.92) if t1 else rng.uniform(1.3, 2)),
        ([10, 49], towards_white(0.42, 0.68)),
        ([11, 50], caudate),
        ([26, 58], caudate - apart * rng.uniform(-0.02, 0.2) * (1 - grey)),
        ([12, 51], towards_white(0.3, 0.55)),
        ([13, 52], towards_white(0.68, 0.95)),
        ([17, 53], temporal),
        ([18, 54], temporal + apart * rng.uniform(-0.06, 0.12) * (1 - grey)),
        ([28, 60], towards_white(0.62, 0.95)),
        ([16], towards_white(0.7, 1.0)),
    ]
    if stripped:
        return table(brain)
    head = {502: 0.1, 506: 0.4, 507: 1.5, 508: 0.8, 509: 0.9, 511: 1.7, 514: 0.9, 515: 0.25}
    head |= {516: 1.3, 530: 0.9}
    return table([*brain, *((k, most * rng.uniform(0.25, 1)) for k, most in head.items())])


def thickened(rng, image, mm):
    """As if acquired with voxels of ``mm`` (3,), and interpolated back."""
    for axis in np.flatnonzero(np.asarray(mm) > 1.05):
        size, step = image.shape[axis], mm[axis]
        gaps = np.arange(size) - np.arange(-step, size + step, step)[:, None] - rng.random() * step
        taken = np.clip((step + 1) / 2 - np.abs(gaps), 1e-9, 1)
        matrix = np.clip(1 - np.abs(gaps.T) / step, 0, 1) @ (taken / taken.sum(1, keepdims=True))
        image = np.moveaxis(np.tensordot(matrix.astype(np.float32), image, (1, axis)), 0, axis)
    return image


def recontrasted(rng, image, spread):
    """Brightness bent at random, in a way that keeps its order, 0 and 1."""
    steps = np.exp(rng.normal(0, spread, 6)) * np.exp(rng.normal(0, spread) * np.linspace(-1, 1, 6))
    bends = np.concatenate([[0], np.cumsum(steps)])
    levels = np.linspace(0, 1.2, 7)
    return np.interp(image, [*levels, 9], [*bends / bends[5], 9]).astype(np.float32)
