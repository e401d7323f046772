"""Every design by name, as a t test, an F test or Hotelling's test."""

import zlib

import numpy as np

from morphosphere.stats import permutation_test
from nulls import people, real, shared, visits

CORRECTIONS = ("cluster-mass", "tfce", "cluster-extent")
OWN = {one.__name__: one for module in (real, people, visits) for one in module.DESIGNS}


def descriptions():
    return {name: one.__doc__ for name, one in (shared.designs().DESIGNS | OWN).items()}


def drawn(name, seed, statistic="t"):
    """F also tests a random half of the people; Hotelling's test takes three vertices as one."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed, 1])
    maps = shared.designs().pick(rng, 138)
    model = {"domain": shared.domain()}
    model |= OWN[name](maps, rng) if name in OWN else shared.drawn(name, seed)
    data, design = model["data"], model["design"]
    if statistic == "F":
        owners = np.arange(len(data)) if model.get("people") is None else model["people"]
        person, tested = np.unique(owners, return_inverse=True)[1], design[:, model["column"]]
        half = rng.permutation(person.max() + 1)[person] % 2
        carriers = np.unique(person[tested > tested.min()], return_index=True)[1]
        while (
            set(tested) != {0, 1}
            and min(np.bincount(half[tested > tested.min()][carriers], minlength=2)) < 2
        ):
            half = rng.permutation(person.max() + 1)[person] % 2
        # Of two groups, the reference is split; a slope may differ between the halves.
        further = half * (1 - tested if set(tested) == {0, 1} else tested - tested.min())
        model |= {"design": np.c_[design, further], "column": [model["column"], len(design.T)]}
    elif statistic == "Hotelling" and data.ndim == 2:
        shifts = np.arange(3) * (data.shape[1] // 3)
        model["data"] = np.stack([np.roll(data, shift, axis=1) for shift in shifts], axis=-1)
    return model


def false_alarms(name, statistic, analyses, resamples, corrections=CORRECTIONS):
    """The share of analyses with any p <= 0.05: by max, by the corrections, and by FDR."""
    alarms = []
    for seed in range(analyses):
        model = drawn(name, seed, statistic)
        spatial = corrections if model["domain"] else ()
        test = permutation_test(**model, permutations=resamples, seed=seed, corrections=spatial)
        least = {name: one.p.min() for name, one in test.corrected.items()} | {
            "fdr": test.p_fdr.min()
        }
        alarms.append(
            [least[n] <= 0.05 if n in least else np.nan for n in ("max", *corrections, "fdr")]
        )
    return np.mean(alarms, axis=0)


def power(name, variance, analyses, resamples):
    """How often the effect that a shared design plants is found where it lies."""
    found = 0
    for seed in range(analyses):
        model = shared.drawn(name, seed, effect=True)
        test = permutation_test(**model, permutations=resamples, seed=seed, variance=variance)
        found += test.p_fwe[shared.designs().EFFECT].min() <= 0.05
    return found / analyses
