"""Null designs with one map a person: nuisance, blocks, gaps and small samples."""

import numpy as np

from nulls.shared import columns, designs


def correlated_nuisance(maps, rng):
    """A covariate that correlates at 0.8 with a nuisance that has a strong effect"""
    nuisance = rng.normal(size=40)
    tested = 0.8 * nuisance + 0.6 * rng.normal(size=40)
    data = maps[:40] + nuisance[:, None]
    return {"data": data, "design": columns(tested, nuisance), "column": 1}


def sites_as_blocks(maps, rng):
    """Two sites that differ in mean, spread and share of patients, as blocks"""
    site, group = np.arange(40) < 16, np.r_[np.arange(16) < 12, np.arange(24) < 8]
    data = maps[:40] * (1 + site[:, None]) + np.outer(site, maps[40])
    return {"data": data, "design": columns(group), "column": 1, "blocks": site}


def matched_pairs(maps, rng):
    """25 matched pairs as blocks, the cases with twice the spread"""
    pair, case = np.arange(50) // 2, np.arange(50) % 2
    data = maps[:50] * (1 + case[:, None]) + maps[50 + pair]
    return {"data": data, "design": columns(case), "column": 1, "blocks": pair}


def gaps(maps, rng):
    """patch_variance, where a third of the smaller group and a tenth of the larger lack a part"""
    study, places = designs().patch_variance(rng), designs().XYZ
    for row in np.flatnonzero(rng.random(60) < np.where(study.design[:, 1], 1 / 3, 0.1)):
        away = np.linalg.norm(places - places[rng.integers(len(places))], axis=1)
        study.data[row, away < np.quantile(away, 0.3)] = np.nan
    return {"data": study.data, "design": study.design, "column": 1}


def long_vectors(maps, rng):
    """15 v 45, the smaller with twice the spread, at 60 places with 25 components each"""
    group = np.arange(60) < 15
    data = (maps[:60] * (1 + group[:, None])).reshape(60, 60, 25)
    return {"data": data, "design": columns(group), "column": 1, "domain": None}


def small(maps, rng):
    """6 v 6"""
    return {"data": maps[:12], "design": columns(np.arange(12) < 6), "column": 1}


def large(maps, rng):
    """150 v 150, with four covariates"""
    design = columns(np.arange(300) < 150, *rng.normal(size=(4, 300)))
    return {"data": designs().pick(rng, 300), "design": design, "column": 1}


def many_covariates(maps, rng):
    """15 v 15, with 15 covariates"""
    design = columns(np.arange(30) < 15, *rng.normal(size=(15, 30)))
    return {"data": maps[:30], "design": design, "column": 1}


DESIGNS = [correlated_nuisance, many_covariates, sites_as_blocks, matched_pairs, gaps]
DESIGNS += [long_vectors, small, large]
