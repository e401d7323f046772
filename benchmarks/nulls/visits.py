"""Null designs with several visits a person, built as sums of different people's maps."""

import numpy as np

from nulls.shared import columns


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
    data = maps[person] + 0.2 * time[:, None] * maps[26 + person] + 0.6 * maps[52:][: len(time)]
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


DESIGNS = [paired, averaged, averaged_noise, between, within, interaction, mixed]
