"""Are norms calibrated on real people, and do they agree with PCNtoolkit and neuroCombat?

    python benchmarks/norms_accuracy.py STUDY ... [--peers PYTHON]

PYTHON is that of a venv with pcntoolkit, neuroCombat and pingouin. Times are CPU times.

The formula is `age + sex`. Our time includes the five folds that set the threshold, and that of
PCNtoolkit is of its regressions alone. The ratio compares the same 8 columns, with the setting that
fits best, which is also its fastest. Our first row also pays for a table that is made once.

The drawing of a new site's scale towards the others' was added after a first look at these sites,
and moved their means by 0.4 points at most. These sites were also in view when the root of the age
and the spread's uncertainty were added. Harmonised values are compared with neuroCombat's under
`--curve formula --spread constant`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from morphosphere.stats.norms.basis import NormBasis
from morphosphere.stats.norms.distances import mahalanobis_test
from morphosphere.stats.norms.norm import fit_norm
from morphosphere.stats.norms.validation import (
    assign_folds,
    corrected_threshold,
    fold_norms,
    largest_scores,
)
from morphosphere.stats.reliability import intraclass_correlation
from peers.norms import BLR_SETTINGS, log_density
from timing import DATA, heading, row

STRUCTURES = "^(Left|Right)-(Lateral|Inf-Lat|Thalamus|Caudate|Putamen|Pallidum|Hippo|Amyg|Accumb)"
MEASURES = {"thickness": r"^[lr]h_(?!Mean).*_thickness$", "volumes": STRUCTURES}


def fcon1000(measure="thickness", **settings):
    """The table, and its values, rows and sites. A zero is a region that is absent."""
    table = pd.read_csv(DATA / "fcon1000/thickness.csv")
    values = table.filter(regex=MEASURES[measure]).replace(0, np.nan).to_numpy()
    site = np.unique(table.site, return_inverse=True)[1]
    return table, values, rows_of(table, **settings), site


def rows_of(table, **settings):
    variables = {"age": table.age.to_numpy(), "sex": table.sex.to_numpy().astype(str)}
    return NormBasis.of("age + sex", variables, "age", **settings).rows(variables, len(table))


def held_out(values, rows, site, what="scores"):
    folds = assign_folds(np.arange(len(site)), site, rows.formula[:, :1].sum(axis=1))
    found = np.full(values.shape, np.nan)
    for fold, norm, sites in fold_norms(values, rows, site, folds):
        held = folds == fold
        found[held] = getattr(norm, what)(values[held], rows.take(held), sites[site[held]])
    return found


def with_threshold(values, rows, site):
    threshold = corrected_threshold(largest_scores(held_out(values, rows, site), 1), 0.05)
    return fit_norm(values, rows, site), threshold


def beyond(z):
    return float(100 * np.mean(np.abs(z[np.isfinite(z)]) > 1.96))


def calibration(_):
    columns = ("all", "youngest", "oldest", "below", "above", "under 16")
    heading("Held-out values beyond 1.96 (%)", "", *columns)
    for measure in MEASURES:
        table, values, rows, site = fcon1000(measure)
        z = held_out(values, rows, site)
        fifths = np.array_split(z[np.argsort(table.age, kind="stable")], 5)
        tails = (beyond(z.clip(*ends)) for ends in ((None, 0), (0, None)))
        children = beyond(z[table.age < 16])
        row(measure, beyond(z), beyond(fifths[0]), beyond(fifths[-1]), *tails, children)


def new_sites(_):
    """Each site of 45 or more is left out, and calibrated 20 times from some of its people."""
    (table, values, rows, site), rng = fcon1000(), np.random.default_rng(0)
    columns = ("site", "controls", "beyond 1.96 (%)", "least", "most", "with a finding (%)")
    heading("A site that the norm has not seen", *columns)
    for number in np.flatnonzero(np.bincount(site) >= 45):
        known, one = site != number, np.zeros(len(site), int)
        others = np.unique(site[known], return_inverse=True)[1]
        norm, threshold = with_threshold(values[known], rows.take(known), others)
        low, high = table.age[known].min(), table.age[known].max()
        for count in (25, 10):
            shares, findings = [], []
            for _ in range(20):
                people = rng.permutation(np.flatnonzero(~known & table.age.between(low, high)))
                few, rest = people[:count], people[count:]
                own = replace(norm, sites=norm.effects_of(values[few], rows.take(few), one[few]))
                z = own.scores(values[rest], rows.take(rest), one[rest])
                shares.append(beyond(z))
                findings.append(100 * np.mean(largest_scores(z, 1) > threshold))
            name = table.site[~known].iloc[0]
            row(name, count, np.mean(shares), min(shares), max(shares), np.mean(findings))


def ends_of_life(_, norms=20, people=700):
    """Known curves that steepen towards one end of life, at the real ages and sites.

    The new site has the ages of NewYork_a, which is left out, or all ages if the old are tested.
    Places correlate as the real ones do. The method was designed on seed 0, and this is seed 1.
    """
    (table, values, rows, site), rng = fcon1000(), np.random.default_rng(1)
    z = held_out(values[:, np.isfinite(values).all(axis=0)], rows, site)
    mixing, places = np.linalg.cholesky(np.corrcoef(z.T)).T, z.shape[1]
    known, ages = (table.site != "NewYork_a").to_numpy(), table.age.to_numpy()
    old = np.arange(known.sum())
    site = np.r_[np.unique(site[known], return_inverse=True)[1], np.full(people, site.max())]
    children = ages[~known & (ages > ages[known].min())]
    columns = ("beyond 1.96 (%)", "with a finding (%)", "its standard error", "whole site (%)")
    heading("Simulated people at a new site with 25 controls", "", *columns)
    for name, pool, end, steep in (
        ("under 16, on straight curves", children, 13, 0),
        ("under 16", children, 13, 1),
        ("over 75", np.linspace(14, 85, 72), 85, 1),
    ):
        found = []
        for _ in range(norms):
            age = np.r_[ages[known], rng.choice(pool, people)]
            rows = rows_of(pd.DataFrame({"age": age, "sex": rng.integers(2, size=len(age))}))
            near = steep * np.exp(-np.abs(age - end) / (6 if end < 50 else 10))[:, None]
            mean = near * rng.normal(np.sign(50 - end), 0.6, places)
            mean -= age[:, None] * rng.normal(0.025, 0.012, places)
            offsets, scales = rng.normal(size=(2, site.max() + 1, places))[:, site]
            scales = 0.1 * scales + rng.normal(0, 0.08, (site.max() + 1, 1))[site]
            spread = np.exp(near * rng.normal(0.25, 0.12, places) + scales)
            values = mean + offsets + spread * (rng.normal(size=mean.shape) @ mixing)
            norm, threshold = with_threshold(values[old], rows.take(old), site[old])
            *groups, rest = np.split(np.arange(len(old), len(age)), [25, 50, 75, 100])
            tested = (age[rest] < 16) | (age[rest] > 75)
            for few in groups:
                own = norm.effects_of(values[few], rows.take(few), 0 * few)
                z = replace(norm, sites=own).scores(values[rest], rows.take(rest), 0 * rest)
                has = 100.0 * (largest_scores(z, 1) > threshold)
                found.append([beyond(z[tested]), has[tested].mean(), has.mean()])
        by_norm = np.reshape(found, (norms, -1, 3)).mean(axis=1)
        share, finding, whole = by_norm.mean(axis=0).tolist()
        row(name, share, finding, float(by_norm[:, 1].std(ddof=1) / norms**0.5), whole)


def harmonising(_):
    """Sites differ in age and sex, which harmonising keeps; so those are also taken out."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    _, values, rows, site = fcon1000()
    whole = np.isfinite(values).all(axis=0)
    values, large = values[:, whole], np.bincount(site)[site] >= 10
    versions = {
        "as measured": values,
        "harmonised": fit_norm(values, rows, site).harmonised(values, rows, site),
        "harmonised by a norm of other people": held_out(values, rows, site, "harmonised"),
    }
    models = (LogisticRegression(C=0.05, max_iter=300), RandomForestClassifier(60, random_state=0))
    heading(
        f"Balanced accuracy for the site (%); chance is {100 / len(set(site[large])):.1f}",
        *("", "logistic", "forest", "logistic, less age and sex", "forest, less age and sex"),
        "mean slope (um a year)",
    )
    design, folds = np.c_[np.ones(len(site)), rows.mean[:, :5]], StratifiedKFold(3, shuffle=True)
    folds.random_state = 0
    for name, own in versions.items():
        scores = [
            100 * cross_val_score(m, x[large], site[large], cv=folds, scoring="balanced_accuracy")
            for given in (own, own - design @ np.linalg.lstsq(design, own)[0])
            for x in [(given - given.mean(axis=0)) / given.std(axis=0)]
            for m in models
        ]
        slope = np.linalg.lstsq(np.c_[rows.formula, np.ones(len(site))], own)[0][0].mean()
        row(name, *(float(own.mean()) for own in scores), f"{1000 * slope:.2f}")
    within = np.linalg.lstsq(np.c_[rows.formula, np.eye(site.max() + 1)[site]], values)[0][0]
    print(f"\nWithin sites, the mean slope as measured is {1000 * within.mean():.2f} um a year.")


def by_peer(python, task, table):
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "table.csv"), Path(folder, "found.npz")
        table.to_csv(source, index=False)
        command = [python, "-m", "peers.norms", task, source, output]
        subprocess.run(command, check=True, cwd=Path(__file__).parent)
        return dict(np.load(output))


def peer_table(table, values, held=False):
    known = table[["site", "age", "sex"]].assign(held_out=held)
    return pd.concat([known, pd.DataFrame(values).add_prefix("v")], axis=1)


def pcntoolkit(python):
    """Every fifth person of each site is held out. PCNtoolkit fits every 19th column."""
    table, values, rows, site = fcon1000()
    values = values[:, np.isfinite(values).all(axis=0)]
    held = assign_folds(np.arange(len(site)), site, table.age.to_numpy()) == 1
    few = np.arange(0, values.shape[1], 19)
    heading("Against PCNtoolkit's BLR", "", "held-out log-likelihood", "ms a column", "columns won")
    ours = {}
    for name, own in {"all columns": values, "only those columns": values[:, few]}.items():
        start = time.process_time()
        norm = with_threshold(own[~held], rows.take(~held), site[~held])[0]
        seconds = time.process_time() - start
        found = log_density(lambda y: norm.scores(y, rows.take(held), site[held]), own[held])  # noqa: B023
        ours[name] = found[:, few] if own is values else found
        per_column = 1000 * seconds / own.shape[1]
        row(f"ours with its folds, on {name}", f"{ours[name].mean():.4f}", per_column, "")
    theirs = by_peer(python, "blr", peer_table(table, values[:, few], held))
    for name in BLR_SETTINGS:
        won = int((theirs[name].mean(axis=0) > ours["all columns"].mean(axis=0)).sum())
        per_column = 1000 * float(theirs[f"{name} seconds"]) / len(few)
        row(name, f"{theirs[name].mean():.4f}", per_column, f"{won} of {len(few)}")


def agreement(python):
    table, values, rows, site = fcon1000(is_smooth=False, spread_varies=False)
    values = values[:, np.isfinite(values).all(axis=0)]
    theirs = by_peer(python, "combat", peer_table(table, values))["values"]
    gap = np.abs(fit_norm(values, rows, site).harmonised(values, rows, site) - theirs).max()
    heading("Largest differences", "from", "")
    row("neuroCombat (mm)", f"{gap:.1e}")
    rng = np.random.default_rng(0)
    for people, visits in ((5, 2), (40, 2), (12, 4)):
        scans = rng.normal(size=(people, 1, 8)) + rng.normal(size=(1, visits, 8)) / 3
        scans = scans + np.linspace(0.1, 2, 8) * rng.normal(size=scans.shape)
        who = pd.DataFrame(np.argwhere(np.ones((people, visits))), columns=["person", "visit"])
        theirs = by_peer(python, "icc", who.join(pd.DataFrame(scans.reshape(-1, 8))))
        ours = [
            intraclass_correlation(scans, f)[:3] for f in ("one-way", "agreement", "consistency")
        ]
        gaps = np.transpose(ours, (2, 0, 1)) - np.dstack([theirs["icc"], theirs["limits"]])
        row(f"pingouin, {people} people x {visits}: ICCs and limits", f"{np.abs(gaps).max():.1e}")


def sudmex(_):
    """Each tenth of the controls is scored by the norm and the threshold of the others."""
    table = pd.read_table(DATA / "sudmex/participants.tsv").dropna(subset=["age", "sex"])
    heading("With any corrected finding (%)", "", "held-out controls", "patients", "threshold")
    rng, rows, site = np.random.default_rng(0), rows_of(table), np.zeros(len(table), int)
    controls, patients = (np.flatnonzero(table.group == group) for group in (1, 2))
    for structure in ("caudate", "thalamus"):
        stored = np.load(DATA / f"sudmex/{structure}_thickness.npz")
        values = pd.DataFrame(stored["data"], stored["participant_id"]).loc[table.participant_id]
        values, found, thresholds = values.to_numpy(), [[], []], []
        for _ in range(3):
            for held in np.array_split(rng.permutation(controls), 10):
                rest = np.setdiff1d(controls, held)
                norm, threshold = with_threshold(values[rest], rows.take(rest), site[rest])
                thresholds.append(threshold)
                for own, people in zip(found, (held, patients), strict=True):
                    z = norm.scores(values[people], rows.take(people), site[people])
                    own.extend(largest_scores(z, 1) > threshold)
        shares = (float(100 * np.mean(own)) for own in found)
        row(f"{structure}, {len(controls)} controls", *shares, float(np.median(thresholds)))


def dents(_, controls=60, others=12, depths=(0, 1.5, 3, 4.5)):
    """A dent 14 mm across, pressed into the top of hippocampi that the norm has not seen."""
    from local_shape import DATA, DENTS, DEPTH, GRID, fitted, pressed
    from morphosphere.io import read_label_map
    from morphosphere.surface import align_shapes, evaluate_spharm, mask_surface
    from morphosphere.surface.shapes.maps import MeanSurface

    names = pd.read_table(DATA / "cases.tsv").drop_duplicates("person").labels[: controls + others]
    volumes = [read_label_map(DATA / name) for name in names]
    meshes = [mask_surface(volume.labels > 0, volume.affine).mesh for volume in volumes]
    shapes = list(map(fitted, meshes))
    cohort = align_shapes(shapes, size="keep")
    points = evaluate_spharm(cohort.mean, GRID.vertices)
    vertex = np.linalg.norm(points - points.mean(axis=0) - DENTS["top"][1], axis=1).argmin()
    moves = [
        pressed(volumes[k], cohort.members[k].in_place.coefficients, vertex).vertices
        - mesh.vertices
        for k, mesh in list(enumerate(meshes))[controls:]
    ]
    for depth in depths[1:]:
        pairs = zip(meshes[controls:], moves, strict=True)
        shapes += [fitted(m.with_vertices(m.vertices + depth / DEPTH * move)) for m, move in pairs]
    cohort = align_shapes(shapes, size="keep")
    mean = MeanSurface(cohort.mean, GRID)
    points, maps = mean.surface.vertices, [mean.compare(one.aligned) for one in cohort.members]
    centre = np.linalg.norm(points - points.mean(axis=0) - DENTS["top"][1], axis=1).argmin()
    near, reference = np.linalg.norm(points - points[centre], axis=1) < 7, np.arange(len(maps))
    reference, site = reference < controls, np.zeros(len(maps), int)
    rows = NormBasis.of("1", {}, None).rows({}, len(maps))
    heading(f"Found, of {others} people", "", *(f"{depth} mm" for depth in depths))
    for measure in ("displacement", "mean_curvature"):
        values = np.array([getattr(own, measure) for own in maps])
        norm, threshold = with_threshold(values[reference], rows.take(reference), site[reference])
        z = norm.scores(values, rows, site)[controls:].reshape(len(depths), others, -1)
        row(f"{measure}, at the dent", *(z[..., near] < -threshold).any(axis=2).sum(1).tolist())
        row(f"{measure}, anywhere", *(np.abs(z) > threshold).any(axis=2).sum(axis=1).tolist())
        weighted = values * np.sqrt(mean.surface.vertex_areas)
        p = mahalanobis_test(weighted, np.ones((len(maps), 1)), reference).p[controls:]
        row(f"{measure}, as a whole", *(p.reshape(-1, others) <= 0.05).sum(axis=1).tolist())


STUDIES = (calibration, new_sites, ends_of_life, harmonising, pcntoolkit, agreement, sudmex, dents)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=[study.__name__ for study in STUDIES])
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    options = parser.parse_args()
    for name in options.studies:
        globals()[name](options.peers)
