"""PCNtoolkit, neuroCombat and pingouin. They need no morphosphere, so they may live in a venv.

    cd benchmarks; PYTHON -m peers.norms TASK TABLE OUTPUT.npz

A table has `site`, `age`, `sex` and `held_out`, or `person` and `visit`, and then its values.
"""

import contextlib
import io
import sys
import tempfile
import time
import warnings

import numpy as np
import pandas as pd

STEP = 1e-4
BLR_SETTINGS = {
    "splines, site offsets": {},
    "and spread over age and sites": {"heteroskedastic": True, "fixed_effect_var": True},
    "and warped, with spread over age": {"heteroskedastic": True, "warp_name": "WarpSinhArcsinh"},
    "and warped, with spread over age and sites": {
        "heteroskedastic": True,
        "fixed_effect_var": True,
        "warp_name": "WarpSinhArcsinh",
    },
}


def log_density(scores, values):
    """In the values' own units, from any function that gives their z."""
    z, slope = scores(values), (scores(values + STEP) - scores(values - STEP)) / (2 * STEP)
    return np.log(slope) - (z**2 + np.log(2 * np.pi)) / 2


def blr(table):
    """For each setting: the CPU seconds of the regressions alone, and the held-out densities."""
    from pcntoolkit import BLR, BsplineBasisFunction, NormativeModel, NormData

    columns, found, fit, spent = list(table.columns[4:]), {}, BLR.fit, []
    held = table[table.held_out].reset_index(drop=True)

    def timed(*arguments, **named):
        start = time.process_time()
        fit(*arguments, **named)
        spent.append(time.process_time() - start)

    def data(rows):
        return NormData.from_dataframe("norms", rows, ["age"], ["sex", "site"], columns)

    def scores(values):
        rows = data(held.assign(**dict(zip(columns, values.T, strict=True))))
        return model.compute_zscores(rows).Z.sel(response_vars=columns).to_numpy()

    BLR.fit = timed
    for name, settings in BLR_SETTINGS.items():
        spent.clear()
        splines = BsplineBasisFunction(basis_column=0, degree=3, nknots=5)
        template = BLR(fixed_effect=True, basis_function_mean=splines, **settings)
        with tempfile.TemporaryDirectory() as folder:
            model = NormativeModel(template, False, False, False, False, folder)
            model.fit(data(table[~table.held_out].reset_index(drop=True)))
            found[name] = log_density(scores, held[columns].to_numpy())
        found[f"{name} seconds"] = sum(spent)
    return found


def combat(table):
    from neuroCombat import neuroCombat

    values, known = table.iloc[:, 4:].to_numpy().T, table[["site", "age", "sex"]]
    return {"values": neuroCombat(values, known, "site", ["sex"], ["age"])["data"].T}


def icc(table):
    """The forms (1,1), (2,1) and (3,1) of each column, with their limits."""
    import pingouin

    pingouin.options["round.column.CI95"] = pingouin.options["round.column.CI95%"] = None
    fits = [pingouin.intraclass_corr(table, "person", "visit", c) for c in table.columns[2:]]
    return {
        "icc": [fit["ICC"][:3] for fit in fits],
        "limits": [np.stack(fit.iloc[:3, -1]) for fit in fits],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    task, source, output = sys.argv[1:]
    with contextlib.redirect_stdout(io.StringIO()):
        np.savez(output, **{"blr": blr, "combat": combat, "icc": icc}[task](pd.read_csv(source)))
