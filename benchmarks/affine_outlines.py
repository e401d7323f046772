"""Linear registration of images whose outlines differ, with and without the review of detail.

    python benchmarks/affine_outlines.py

Every pair is registered both ways, at 2 mm or as the diffusion scan comes. The error is the RMS
over the brain, in mm. It is taken from the known pose for one person, and else from the affine
match of the two stripped brains, or of brain and FA. No setting was chosen on these people.
"""

import itertools
import time
from unittest.mock import patch

import numpy as np
from dipy.core.gradients import gradient_table
from dipy.reconst.dti import TensorModel
from dipy.segment.mask import median_otsu
from nibabel.affines import apply_affine
from scipy import ndimage

from morphosphere.core import ConvergenceError, Volume
from morphosphere.io import read_image
from morphosphere.io.volumes import read_label_map
from morphosphere.manifolds import RigidMotions
from morphosphere.registration import images, register_images
from morphosphere.registration.pyramid import moments
from timing import DATA, heading, row

PEOPLE = ("ds002422-08", "ds002422-09", "ds002422-10", "aomic-0001", "aomic-0002")
WRONG_MM, WHITE = 10, (2, 41)
rng = np.random.default_rng(0)


def coarser(image, step):
    values = ndimage.uniform_filter(image.values.astype("f4"), 3)[::step, ::step, ::step]
    return Volume(values, image.affine @ np.diag([step, step, step, 1]))


def person(name):
    """The T2w image is made from the T1w one. It is shaded, short and dim in the scalp."""
    paths = sorted((DATA / "t1w").glob(f"{name}_*"), key=lambda path: "aseg" in path.name)
    head, labels = read_image(paths[0]).upright(), read_label_map(paths[1]).upright()
    brain = ndimage.binary_fill_holes(ndimage.binary_dilation(labels.values > 0, iterations=2))
    t1 = head.values / np.median(head.values[np.isin(labels.values, WHITE)])
    t2 = np.where(brain, np.interp(t1, [0.3, 0.7, 1, 1.3], [1, 0.5, 0.33, 0.3]), 0.15 * t1)
    t2 = t2 * np.linspace(0.5, 1.5, 256) + np.abs(rng.normal(0, 0.05, t2.shape))
    middle = round(ndimage.center_of_mass(brain)[2])
    slab = (slice(0, 256), slice(0, 256), slice(middle - 24, middle + 36))
    return {
        "head": coarser(head, 2),
        "brain": coarser(head.with_values(head.values * brain), 2),
        "60 mm of a head": coarser(head.cropped(slab), 2),
        "60 mm of T2w": coarser(head.with_values(t2).cropped(slab), 3),
    }


def diffusion():
    scan = read_image(DATA / "dwi/axial.nii.gz", channels=True)
    bvals, bvecs = (np.loadtxt(DATA / f"dwi/axial.{kind}") for kind in ("bval", "bvec"))
    b0 = scan.values[..., 0]
    mask = ndimage.binary_fill_holes(median_otsu(b0, median_radius=3, numpass=2)[1])
    fa = TensorModel(gradient_table(bvals, bvecs=bvecs)).fit(scan.values, mask=mask).fa
    maps = {"b = 0": b0, "stripped b = 0": b0 * mask, "brain": fa}
    return {name: Volume(values, scan.affine) for name, values in maps.items()}


def unreviewed():
    return patch.object(images, "reviewed", lambda found, *_, **__: found)


def truth(first, second):
    if first is second:
        return np.eye(4)
    start = np.eye(4)
    start[:3, 3] = moments(second["brain"])[0] - moments(first["brain"])[0]
    with unreviewed():
        return register_images(first["brain"], second["brain"], model="affine", start=start).matrix


def errors(cases, kinds, model):
    """NaN where the result is refused."""
    for (first, second, expected, lost), order in itertools.product(cases, (1, -1)):
        brain, other = first["brain"], second[kinds[1]]
        pair = first[kinds[0]], Volume(other.values, lost @ other.affine)
        try:
            found = register_images(*pair[::order], model=model).matrix
        except ConvergenceError:
            yield np.nan
            continue
        gap = np.linalg.solve(lost, np.linalg.matrix_power(found, order)) - expected
        points = brain.points_at(np.argwhere(brain.values > 0))
        yield np.sqrt((apply_affine(gap, points) ** 2).sum(axis=1).mean())


def summary(*arguments):
    start, found = time.process_time(), np.array(list(errors(*arguments)))
    counts = (found > WRONG_MM).sum(), np.isnan(found).sum()
    seconds = (time.process_time() - start) / len(found)
    return [*map(int, counts), float(np.nanmedian(found)), float(np.nanmax(found)), seconds]


def posed(pairs):
    """The second image's header is wrong by some 20 degrees and 30 mm."""
    moves = rng.normal(size=(len(pairs), 6)) * np.repeat([0.2, 20], 3)
    lost = (RigidMotions(3).unchart(np.eye(4), move) for move in moves)
    return [(*pair, truth(*pair), own) for pair, own in zip(pairs, lost, strict=True)]


people, scan = [person(name) for name in PEOPLE], diffusion()
same = posed([(each, each) for each in people])
others = posed(list(zip(people, people[1:] + people[:1], strict=True)))
scanned = posed([(scan, each) for each in people])
columns = (f"over {WRONG_MM} mm", "refused", "median mm", "worst mm", "CPU s")
heading(
    "Unlike outlines",
    "Images",
    "Model",
    "Runs",
    *columns,
    f"Unreviewed: {columns[0]}",
    *columns[1:],
)
for title, cases, kinds, model in (
    ("One person", same, ("head", "brain"), "affine"),
    ("One person", same, ("head", "brain"), "rigid"),
    ("One person", same, ("head", "60 mm of T2w"), "rigid"),
    ("Two people", others, ("head", "brain"), "affine"),
    ("Two people", others, ("head", "head"), "affine"),
    ("Two people", others, ("head", "60 mm of a head"), "affine"),
    ("Two people", scanned, ("b = 0", "head"), "affine"),
    ("Two people", scanned, ("b = 0", "brain"), "affine"),
    ("Two people", scanned, ("stripped b = 0", "head"), "affine"),
    ("Two people, FA as", scanned, ("brain", "head"), "affine"),
):
    figures = summary(cases, kinds, model)
    with unreviewed():
        figures += summary(cases, kinds, model)
    row(f"{title}: {' and '.join(kinds)}", model, 2 * len(cases), *figures)
