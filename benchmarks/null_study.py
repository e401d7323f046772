"""How often each correction reports an effect where there is none, on real subcortical maps.

Usage: null_study.py [ANALYSES [SCENARIO ...]]. The whole study takes about 9 CPU minutes.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

from morphosphere.core.mesh import joined
from morphosphere.io import read_surface
from morphosphere.stats import Domain, permutation_test, random_field_p

SUDMEX = Path(__file__).resolve().parents[2] / "shared/data/sudmex"
CORRECTIONS = ("cluster-extent", "cluster-mass", "tfce")
# With 39 shuffles, p <= 0.05 has exactly the size that it has with 4,999.
PERMUTATIONS = 39


def caudates():
    """Thickness of both caudates in 138 people, and the mesh that it lies on."""
    maps = np.load(SUDMEX / "caudate_thickness.npz")["data"]
    sides = [SUDMEX / f"{side}-caudate.vtk" for side in ("left", "right")]
    return maps, joined([read_surface(path, topology="any") for path in sides])


def columns(*values):
    return np.column_stack([np.ones(len(values[0])), *values])


def two_groups(maps, rng):
    """Groups of 15 and 25"""
    return {"data": maps[:40], "design": columns(np.arange(40) < 15), "column": 1}


def correlated_nuisance(maps, rng):
    """A covariate that correlates at 0.8 with a nuisance that has a strong effect"""
    nuisance = rng.normal(size=40)
    tested = 0.8 * nuisance + 0.6 * rng.normal(size=40)
    data = maps[:40] + np.outer(nuisance, maps.std(axis=0))
    return {"data": data, "design": columns(tested, nuisance), "column": 1}


def three_groups(maps, rng):
    """F over three groups, with a covariate"""
    group = np.arange(45) % 3
    design = columns(group == 1, group == 2, group + rng.normal(size=45))
    return {"data": maps[:45], "design": design, "column": [1, 2]}


def vectors(maps, rng):
    """Hotelling's T² of three components, with a covariate"""
    group = np.arange(40) < 15
    data = np.stack([maps[:40], maps[40:80], maps[:40] + maps[80:120]], axis=-1)
    return {"data": data, "design": columns(group, group + rng.normal(size=40)), "column": 1}


def unequal_variances(maps, rng):
    """Groups of 15 and 35, the smaller with four times the variance (robust)"""
    group = np.arange(50) < 15
    data = (maps[:50] - maps.mean(axis=0)) * (1 + group[:, None])
    return {"data": data, "design": columns(group), "column": 1, "variance": "unequal"}


def unequal_by_default(maps, rng):
    """The same groups, with default settings"""
    return unequal_variances(maps, rng) | {"variance": "auto"}


def sites(maps, rng):
    """Two sites that differ in mean, variance and share of patients (blocks)"""
    site, group = np.arange(40) < 16, np.r_[np.arange(16) < 12, np.arange(24) < 8]
    data = maps[:40] * (1 + site[:, None])
    return {"data": data, "design": columns(group, site), "column": 1, "blocks": site}


def paired(maps, rng):
    """Paired: two visits of 30 people"""
    person, visit = np.repeat(np.arange(30), 2), np.tile([0, 1], 30)
    data = maps[person] + 0.5 * maps[30:90]
    return {"data": data, "design": columns(visit), "column": 1, "people": person}


def visits(maps, rng, terms, tested):
    """26 people: patients come two to four times, and controls one to three times.

    Everyone has a real map of their own, another for their slope, and one for each visit's noise.
    The terms that are not tested have an effect.
    """
    patient = np.arange(26) < 10
    counts = rng.integers(1, 4, 26) + patient
    person = np.repeat(np.arange(26), counts)
    time = np.concatenate([np.cumsum([0, *rng.uniform(0.5, 1.5, n - 1)]) for n in counts])
    age = (rng.normal(40, 4, 26) + 4 * patient)[person] + time
    known = {
        "group": patient[person],
        "time": time,
        "age": age,
        "group:time": patient[person] * time,
    }
    centred = maps - maps.mean(axis=0)
    data = (
        maps[person] + 0.2 * time[:, None] * centred[26 + person] + 0.6 * centred[52:][: len(time)]
    )
    for name in set(terms) - {tested}:
        data = data + 0.3 * known[name][:, None]
    design = columns(*(known[name] for name in terms))
    return {"data": data, "design": design, "column": 1 + terms.index(tested), "people": person}


def averaged(maps, rng):
    """One to four visits, averaged: group"""
    return visits(maps, rng, ["group"], "group")


def averaged_noise(maps, rng):
    """Patients once, and most controls four times, averaged; noise is from none to all of a map"""
    patient = np.arange(32) < 12
    person = np.repeat(np.arange(32), np.where(patient | (rng.random(32) < 0.2), 1, 4))
    noise = np.linspace(0, 1, maps.shape[1])
    data = (1 - noise) * maps[person] + noise * maps[32:][: len(person)]
    return {"data": data, "design": columns(patient[person]), "column": 1, "people": person}


def between(maps, rng):
    """One to four visits: group, between people"""
    return visits(maps, rng, ["group", "time"], "group")


def within(maps, rng):
    """One to four visits: time, within people"""
    return visits(maps, rng, ["group", "time"], "time")


def interaction(maps, rng):
    """One to four visits: group by time"""
    return visits(maps, rng, ["group", "time", "group:time"], "group:time")


def mixed(maps, rng):
    """One to four visits: age, which varies between and within people"""
    return visits(maps, rng, ["group", "age"], "age")


SCENARIOS = [two_groups, correlated_nuisance, three_groups, vectors, unequal_variances, sites]
SCENARIOS += [paired, averaged, between, within, interaction, mixed, averaged_noise]
SCENARIOS += [unequal_by_default]


def false_alarms(scenario, maps, domain, analyses):
    """The share of analyses with any p <= 0.05: for the maximum, and then the others."""
    alarms = []
    for seed in range(analyses):
        rng = np.random.default_rng([SCENARIOS.index(scenario), seed])
        test = permutation_test(
            **scenario(rng.permutation(maps), rng),
            permutations=PERMUTATIONS,
            seed=seed,
            domain=domain,
            corrections=CORRECTIONS,
        )
        alarms.append([one.p.min() <= 0.05 for one in test.corrected.values()])
    return np.mean(alarms, axis=0)


def bounded_alarms(scenario, maps, mesh, analyses):
    """The same for FDR and random field theory, which promise 5% or less."""
    alarms = []
    for seed in range(analyses):
        rng = np.random.default_rng([SCENARIOS.index(scenario), seed])
        model = scenario(rng.permutation(maps), rng)
        test = permutation_test(**model, permutations=199, seed=seed)
        by_theory = np.nan
        # The theory is refused where the spread is seen to differ.
        if not test.rescaled:
            by_theory = random_field_p(test, model["data"], model["design"], mesh).min() <= 0.05
        alarms.append([test.p_fdr.min() <= 0.05, by_theory, test.rescaled])
    return np.nanmean(np.array(alarms, float), axis=0)


def main(analyses=1000, *names):
    maps, mesh = caudates()
    domain = Domain.of_mesh(mesh)
    low, high = np.array(stats.binom.interval(0.99, int(analyses), 0.05)) / int(analyses)
    print(f"Family-wise error in {analyses} null analyses; 99% interval {low:.1%} to {high:.1%}\n")
    print("| Design | Maximum | Cluster extent | Cluster mass | TFCE |\n|---|---|---|---|---|")
    for scenario in SCENARIOS:
        if not names or scenario.__name__ in names:
            rates = false_alarms(scenario, maps, domain, int(analyses))
            cells = [f"{r:.1%}" if low <= r <= high else f"**{r:.1%}**" for r in rates]
            print(f"| {scenario.__doc__} | {' | '.join(cells)} |", flush=True)
    print("\n| Design | FDR | Random field theory | Refused |\n|---|---|---|---|")
    for scenario in SCENARIOS[:2]:
        if not names or scenario.__name__ in names:
            rates = bounded_alarms(scenario, maps, mesh, int(analyses))
            print(f"| {scenario.__doc__} | {' | '.join(f'{r:.1%}' for r in rates)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
