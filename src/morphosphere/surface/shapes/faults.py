"""Tell, from a group's alignment, the scans whose shapes are wrong and not merely unusual."""

from collections.abc import Mapping, Sequence

import numpy as np

from morphosphere.surface.shapes.cohort import MIRRORED, OUTLIER, TURNED

LEAST_TO_JUDGE = 4


def shape_faults(flags: Mapping[str, Sequence[tuple[str, ...]]]) -> dict[int, str]:
    """What is wrong with each faulty scan, by its place among the flags of every structure.

    A shape is wrong if its mirror image fits better. Its alignment has failed if, in a group that
    was scanned in one pose, it had to be turned and either still does not fit, or most of the
    scan's structures needed no such turn. A scan that is turned as a whole, and fits, is sound.
    """
    turned = np.array([[TURNED in own for own in members] for members in flags.values()])
    if turned.shape[1] < LEAST_TO_JUDGE:
        return {}
    found: dict[int, list[str]] = {}
    for (name, members), share in zip(flags.items(), turned.mean(axis=1), strict=True):
        for scan, own in enumerate(members):
            is_astray = OUTLIER in own or turned[:, scan].mean() < 0.5
            if MIRRORED in own:
                found.setdefault(scan, []).append(f"a {name} whose mirror image fits better")
            elif TURNED in own and is_astray and share < 0.5:
                found.setdefault(scan, []).append(f"a {name} whose alignment failed")
    return {scan: f"has {' and '.join(texts)}" for scan, texts in sorted(found.items())}
