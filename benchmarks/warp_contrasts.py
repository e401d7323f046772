"""Label overlap after warps between contrasts, and to a head with huge ventricles.

    python benchmarks/warp_contrasts.py

The T2w images are made from T1w ones. Each pair starts from the affine matrix of its T1w images.
"Either sign" is the same warp where any correlation counts as a match. Person 02 is the only one
with huge ventricles, and the method was designed on that head; no setting was chosen on 01 or 08.
The last two pairs are the worst that were seen: their ventricles differ over 20 times in volume.
"""

import time
from unittest.mock import patch

import numpy as np
from scipy import ndimage

from morphosphere.io import read_image
from morphosphere.io.volumes import read_label_map
from morphosphere.registration import register_diffeomorphic, register_images
from morphosphere.registration.warping import matching
from timing import DATA, heading, row

VENTRICLES, WHITE, LEAST_VOXELS = (4, 43), (2, 41), 100
# Fixed and moving person, whether the skull is stripped, and the moving contrasts and maskings.
PAIRS = (
    ("01", "02", True, (("T1w", False), ("T1w", True), ("T2w", False))),
    ("08", "02", True, (("T1w", False), ("T1w", True), ("T2w", False))),
    ("01", "08", True, (("T2w", False),)),
    ("08", "10", False, (("T2w", False),)),
    ("08", "02", False, (("T1w", False), ("T2w", False))),
    ("09", "02", False, (("T1w", False),)),
    ("03", "02", False, (("T2w", False),)),
)


def person(number, stripped):
    """The images by contrast, and the labels. The scalp is bright in both images."""
    paths = sorted((DATA / "t1w").glob(f"ds002422-{number}_*"), key=lambda p: "aseg" in p.name)
    image, labels = read_image(paths[0]), read_label_map(paths[1])
    brain = ndimage.binary_fill_holes(ndimage.binary_dilation(labels.values > 0, iterations=2))
    t1 = (
        image.values
        / np.median(image.values[np.isin(labels.values, WHITE)])
        * (brain | (not stripped))
    )
    t2 = np.where(brain, np.interp(t1, [0.3, 0.7, 1, 1.3], [1, 0.5, 0.33, 0.3]), 0.8 * t1)
    return {"T1w": image.with_values(t1), "T2w": image.with_values(t2 * (t1 > 0))}, labels


def overlaps(warp, fixed, moving):
    """The mean Dice of the labels that both people have, and that of the lateral ventricles."""
    a = fixed.values.ravel()
    b = warp.resample(moving, fixed.grid, fixed.affine, labels=True).values.ravel()
    sizes = [np.bincount(own, minlength=256) for own in (a, b, moving.values.ravel(), a[a == b])]
    shared = (np.minimum(sizes[0], sizes[2]) >= LEAST_VOXELS) & (np.arange(256) > 0)
    first, second = np.isin(a, VENTRICLES), np.isin(b, VENTRICLES)
    return (
        float(np.mean(2 * sizes[3][shared] / (sizes[0] + sizes[1])[shared])),
        float(2 * (first & second).sum() / (first.sum() + second.sum())),
    )


columns = ("Dice", "ventricles", "CPU s", "Either sign: Dice", "ventricles", "CPU s")
heading("Onto a T1w image", "Pair", *columns)
for *numbers, stripped, cases in PAIRS:
    (fixed, own), (moving, other) = (person(number, stripped) for number in numbers)
    matrix = register_images(fixed["T1w"], moving["T1w"], model="affine").matrix
    for contrast, masked in cases:
        found = []
        for rivals in (matching.likely_turns, lambda *_: [None]):
            with patch.object(matching, "likely_turns", rivals):
                start, images = time.process_time(), (fixed["T1w"], moving[contrast])
                warp = register_diffeomorphic(*images, matrix, masked=masked).warp
                seconds = time.process_time() - start
            found += [*overlaps(warp, own, other), seconds]
        kind = ("masked " if masked else "") + ("brain" if stripped else "head")
        row(f"{contrast} {kind} of {numbers[1]} to {numbers[0]}", *found)
