"""The designs of ../shared/nulls, as arguments of permutation_test."""

import importlib.util
import sys
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse, spatial

from morphosphere.core import InputError
from morphosphere.core.table import Table
from morphosphere.stats import Domain
from morphosphere.studies.design.listing import listing_of
from morphosphere.studies.design.study import Question, assemble_study

SHARED = Path(__file__).resolve().parents[3] / "shared"
# What a user would write for the designs whose model is wrong, and what their table holds.
_AS_TABLES = {
    "twins": ("group + age", lambda s: {"age": s.design[:, 2], "family_id": s.family}),
    "site_omitted": ("group", lambda s: {"site": np.where(s.site, "north", "south")}),
    "curved_age": ("group + bs(age, df=3)", lambda s: {"age": s.design[:, 2]}),
}


@cache
def designs():
    spec = importlib.util.spec_from_file_location("designs", SHARED / "nulls/designs.py")
    sys.modules["designs"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@cache
def domain():
    """The designs keep a fifth of the vertices, so each touches its six nearest."""
    places = designs().XYZ
    nearest = spatial.KDTree(places).query(places, 7)[1][:, 1:]
    pairs = np.repeat(np.arange(len(places)), 6), nearest.ravel()
    graph = sparse.csr_array((np.ones(nearest.size, bool), pairs), (len(places),) * 2)
    return Domain(graph + graph.T, np.ones(len(places)))


def columns(*values):
    return np.column_stack([np.ones(len(values[0])), *values])


def drawn(name, seed, effect=False):
    study = designs().draw(name, seed, effect)
    if name not in _AS_TABLES:
        return {"data": study.data, "design": study.design, "column": 1, "people": study.people}
    formula, known = _AS_TABLES[name]
    return through_tables(study.data, formula, group=study.design[:, 1], **known(study))


def through_tables(data, formula, **known):
    """The model that glm makes of a table. If that is refused for its site, the site is added."""
    ids = [f"{row:04}" for row in range(len(data))]
    cells = {name: list(map(str, values.tolist())) for name, values in known.items()}
    listing = listing_of(Table({"participant_id": ids, "path": ids, **cells}, ids), ["path"])
    try:
        study = assemble_study(listing, [], Question(formula, "group"))
    except InputError as error:
        if "--ignore-columns" not in str(error):
            raise
        study = assemble_study(listing, [], Question(f"{formula} + site", "group"))
    design = study.design
    return {"data": data, "design": design.matrix, "column": design.tested, "people": study.units}
