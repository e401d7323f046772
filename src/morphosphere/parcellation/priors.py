"""What a cohort says before any weight is trained: normalisation, and its atlas."""

from collections.abc import Iterable, Sequence

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.parcellation import rings
from morphosphere.parcellation.augmentation import Example, network_level
from morphosphere.parcellation.model import TrainedNetwork
from morphosphere.parcellation.settings import Settings

# Smoothing hides each hemisphere's own part in the atlas that it is trained with.
_SWEEPS = 3


def untrained(
    examples: Sequence[Example], classes: int | None, settings: Settings
) -> TrainedNetwork:
    """A network without weights. ``classes`` is their number, or None for regression."""
    level = network_level(examples[0].features)
    means, deviations = _moments(example.features for example in examples)
    count = rings.vertex_count(level)
    targets = [example.target[:count] for example in examples]
    centre, spread = 0.0, 1.0
    if classes:
        sums, seen = np.zeros((count, classes)), np.full((count, 1), float(len(targets)))
        for target in targets:
            sums[np.arange(count), target] += 1
    else:
        if not np.ptp(known := np.concatenate([t[np.isfinite(t)] for t in targets])) > 0:
            raise InputError(f"every value to learn is {known[0]:g}, so there is nothing to learn.")
        centre, spread = float(known.mean(dtype=float)), float(known.std(dtype=float))
        sums = np.nansum((np.array(targets) - centre) / spread, axis=0)[:, None]
        seen = np.isfinite(targets).sum(axis=0)[:, None]
    smoothing = rings.selection(rings.one_ring(level), count)
    for _ in range(_SWEEPS):
        sums, seen = smoothing @ sums, smoothing @ seen
    prior = (sums / np.maximum(seen, 1)).astype(np.float32)
    design = (settings.network, settings.pooling, settings.members, level, bool(classes))
    return TrainedNetwork(*design, means, deviations, prior, centre, spread, {})


def _moments(maps: Iterable[Floats]) -> tuple[Floats, Floats]:
    """Of each channel, over all the maps. A constant channel gets deviation 1."""
    each = [(m.mean(axis=0, dtype=float), m.var(axis=0, dtype=float)) for m in maps]
    means, variances = np.array(each).swapaxes(0, 1)
    spread = np.sqrt(variances.mean(axis=0) + means.var(axis=0))
    return means.mean(axis=0).astype(np.float32), np.where(spread > 0, spread, 1).astype(np.float32)
