"""Train and segment at the source's size: 40 scans of 175 x 175 x 85 voxels, with 12 regions.

The source's thighs are not public, so these are simulated: eleven muscles of one brightness, with
faint sheets between them, that fill over half of the image. About 15 CPU minutes.

python benchmarks/segmentation_scale.py WORK_DIR
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

from morphosphere.core.volume import Volume
from morphosphere.io.images import read_image, write_image
from morphosphere.io.tables import write_table
from morphosphere.segmentation import dice
from timing import COMMAND, heading, row, timed_command

SHAPE, SCANS, MUSCLES = (175, 175, 85), 40, 11


def write_thigh(folder, seed):
    rng = np.random.default_rng(seed)
    x, y, z = np.ogrid[-87:88, -87:88, -42:43]
    waves = rng.normal(0, [[1 / 30], [1 / 30], [1 / 30], [3]], (2, 4, 3))
    x, y = (
        np.float32(
            rng.normal(1, 0.03) * along
            + sum(2 * np.sin(a * x + b * y + c * z + d) for a, b, c, d in wave.T)
        )
        for along, wave in zip((x, y), waves, strict=True)
    )
    radius = np.hypot(x, 1.05 * y) * (1 + z / 500)
    turn = (np.arctan2(y, x) + z / 200) / (2 * np.pi) % 1
    labels = np.uint8((1 + np.minimum(turn**1.3 * MUSCLES, MUSCLES - 1)) * (radius < 76))
    labels[bone := np.hypot(x - 8, y) < 12 + z**2 / 300] = 0
    sheets = ndimage.maximum_filter(labels, 2) != ndimage.minimum_filter(labels, 2)
    image = np.select([bone, labels > 0, radius < 84], [20, 100 + 25 * sheets, 220])
    image = np.int16(image + rng.normal(0, 15, SHAPE))
    for name, values in (("image", image), ("labels", labels)):
        write_image(folder / f"{name}{seed}.nii", Volume(values, np.eye(4)))
    return f"image{seed}.nii", f"labels{seed}.nii", seed


if __name__ == "__main__":
    work = Path(sys.argv[1])
    work.mkdir(parents=True, exist_ok=True)
    *rows, (image, labels, _) = [write_thigh(work, seed) for seed in range(SCANS + 1)]
    table = write_table(work / "scans.tsv", ("image", "labels", "person"), rows)
    heading("40 scans of 175 x 175 x 85, 12 regions", "", "Seconds", "Peak MB")
    row("Train", *timed_command(COMMAND, "train-segmentation", table, "--out-dir", work / "model"))
    words = ("segment", work / image, "--model", work / "model", "--out-dir", work / "out")
    row("Segment", *timed_command(COMMAND, *words))
    found, true = (
        read_image(work / name).values.astype(int) for name in ("out/dseg.nii.gz", labels)
    )
    print(f"\nMean Dice of the new scan: {dice(found, true, MUSCLES + 1).mean():.3f}")
