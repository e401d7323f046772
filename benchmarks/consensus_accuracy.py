"""How well the bronze standard and mosaics recover what was planted.

All ordered pairs get noise of 0.3 degrees and 0.5 mm, and a share of them is made wrong by about 29
degrees and 30 mm. A mosaic is 20 frames of 64 x 64 pixels, cut at any angle from a real slice.
"""

import sys
from pathlib import Path

import numpy as np

from morphosphere.io import read_image
from morphosphere.registration import bronze_standard, build_mosaic, resample_image
from timing import SUBJECTS, heading, row, timed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from registrations import CENTRE, all_pairs, cut_frames, placement_errors, simulated

rng = np.random.default_rng(0)


def one_standard(images, wrong):
    pairs = all_pairs(images)
    truth, matrices, centres, failed = simulated(rng, pairs, wrong=wrong)
    seconds, found = timed(lambda: bronze_standard(pairs, matrices, centres=centres), 1)
    turn, shift, _ = found.accuracy["all"]
    worst = np.linalg.norm((found.transforms - truth) @ [*CENTRE, 1], axis=1).max()
    missed, lost = found.inlier[failed].mean(), 1 - found.inlier[~failed].mean()
    return np.degrees(turn), shift, worst, 100 * missed, 100 * lost, seconds


def one_mosaic(path, noise):
    image = read_image(path)
    frames, matrices = cut_frames(image, rng, noise=noise, turn=np.pi)
    seconds, mosaic = timed(lambda: build_mosaic(frames), 1)
    truth = resample_image(image, mosaic.image.grid, mosaic.image.affine, np.eye(4)).values
    covered = mosaic.coverage.values > 0
    correlation = np.corrcoef(mosaic.image.values[covered], truth[covered])[0, 1]
    worst = np.nanmax(placement_errors(mosaic, frames, matrices, image))
    return (~mosaic.placed).sum(), worst, correlation, seconds


if __name__ == "__main__":
    heading(
        "Bronze standard with noise of 0.3 degrees and 0.5 mm; means over the runs",
        *("Images", "Wrong", "Runs", "Degrees", "mm", "Worst image, mm"),
        *("Failures missed, %", "Good ones lost, %", "s"),
    )
    for images, wrong, runs in ((4, 0.2, 100), (12, 0.2, 100), (12, 0.5, 100), (120, 0.2, 2)):
        results = [one_standard(images, wrong) for _ in range(runs)]
        row(images, f"{wrong:.0%}", runs, *np.mean(results, axis=0))
    heading(
        "Mosaics of 20 frames of 64 x 64, turned by any angle, from each of 15 real slices",
        *("Noise", "Frames not placed", "Worst frame, median mm", "Worst of all, mm"),
        *("Least correlation with the slice", "s"),
    )
    slices = sorted(SUBJECTS.parent.glob("oasis-slices/*_T1w.nii.gz"))[10:25]
    for noise in (0.02, 0.06):
        lost, worst, correlation, seconds = np.transpose([one_mosaic(s, noise) for s in slices])
        row(
            f"{noise:.0%}",
            int(lost.sum()),
            np.median(worst),
            worst.max(),
            correlation.min(),
            seconds.mean(),
        )
