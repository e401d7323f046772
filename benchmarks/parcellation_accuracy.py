"""Cross-validation by person on miccai2012, after parcellation_data.py has filled FOLDER.

Registrations, checkpoints and scores are kept in FOLDER, and every score found there is reported.

The parcels were drawn by Neuromorphometrics, Inc. A person's rescans share a fold. The networks
learn from 18 people and validate on 2, and the other methods learn from all 20. No design was
chosen on the five people of fold 2. Dice is the mean over parcels and hemispheres, on native
vertices.
"""

import argparse
import copy
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

import parcellation_baselines as baselines
import timing
from morphosphere.core.labels import dice
from morphosphere.io import read_labels, read_sphere, read_surface
from morphosphere.parcellation import Settings, classify, regress, rings
from morphosphere.parcellation.architectures import ARCHITECTURES
from morphosphere.parcellation.classes import as_classes
from morphosphere.parcellation.scores import errors
from morphosphere.parcellation.settings import HELD_OUT
from morphosphere.parcellation.splits import split_people
from morphosphere.studies.parcellation.examples import TrainingCohort, true_values
from morphosphere.studies.parcellation.tables import read_training_table
from morphosphere.studies.parcellation.training import train_model
from morphosphere.surface import Resampler
from morphosphere.surface.registration.grid import grid
from parcellation_data import FOLDS, UNTOUCHED_FOLD

LEVEL = baselines.LEVEL
VARIANT_EPOCHS = 40
VARIANTS = {name: {"network": name} for name in ARCHITECTURES} | {
    "reduced, max pooling": {"pooling": "max"},
    "reduced, no augmentation": {"rotation": 0, "warp": 0, "bend": 0, "mixing": 0},
}


def cohort_of(root, target):
    table = read_training_table(root / "table.tsv", target, HELD_OUT, 0)
    return TrainingCohort(table, LEVEL, None, None, None, root / "work")


class Fold:
    """Every fifth person is tested on. ``train`` has all others, those for validation too."""

    def __init__(self, root, cohort, number):
        people = sorted(cohort.table.parts)
        given = dict.fromkeys(people) | dict.fromkeys(people[number::FOLDS], "test")
        self.root, self.number, self.cohort = root, number, copy.copy(cohort)
        self.cohort.table = cohort.table._replace(parts=split_people(given, HELD_OUT, 0))
        pairs = list(zip(cohort.table.rows, cohort.examples, strict=True))
        (self.train_rows, self.train), (self.rows, self.test) = (
            zip(*(p for p in pairs if given[p[0].person] == part), strict=True)
            for part in (None, "test")
        )
        self.places = [cohort.placed(row).points for row in self.rows]

    def truth(self, row):
        if self.cohort.table.classifies:
            return as_classes(read_labels(row.target).keys, self.cohort.classes[row.hemi])
        return true_values(row, read_surface(row.surface))

    def scores(self, answers):
        """For each hemisphere, on its own vertices: mean Dice over parcels, or MAE and MRE."""
        pairs = zip(answers, map(self.truth, self.rows), strict=True)
        if count := self.cohort.class_count:
            return [[np.nanmean(dice(found, truth, count)[1:])] for found, truth in pairs]
        return [errors(found, truth) for found, truth in pairs]

    def native(self, maps, level=LEVEL, places=None):
        pairs = zip(places or self.places, maps, strict=True)
        return (rings.locator(level).interpolation(at) @ one for at, one in pairs)

    def voted(self, chances, *where):
        return self.scores(one.argmax(1) for one in self.native(chances, *where))

    def record(self, study, method):
        """``method`` yields a name and scores for each of its rows of the table."""
        start = time.process_time()
        for name, scores in method(self):
            people, seconds = [row.person for row in self.rows], time.process_time() - start
            (folder := self.root / "scores" / study / name).mkdir(parents=True, exist_ok=True)
            found = {"people": people, "scores": scores, "seconds": seconds}
            (folder / f"{self.number}.json").write_text(json.dumps(found))
            start = time.process_time()


def network(name, fold, **options):
    trained = train_model(fold.cohort, Settings(**options), fold.root / "work")[0].network
    pairs = zip(fold.test, fold.places, strict=True)
    if trained.classifies:
        yield name, fold.scores(classify(trained, one.features, at)[0] for one, at in pairs)
    else:
        yield name, fold.scores(regress(trained, one.features, at) for one, at in pairs)


def atlases(fold):
    def registered(row):
        return read_sphere(row.surface.parents[1] / "registered/sphere.surf.gii")

    count, carried = fold.cohort.class_count, {side: [] for side in "LR"}
    for row in fold.train_rows:
        carried[row.hemi].append(
            Resampler(registered(row), grid(LEVEL + 1)).labels(fold.truth(row))
        )
    own = [baselines.votes(carried[row.hemi], count) for row in fold.rows]
    places = [registered(row).vertices for row in fold.rows]
    yield "Majority vote, each side", fold.voted(own, LEVEL + 1, places)
    pooled = baselines.votes([one.target for one in fold.train], count)
    yield "Majority vote, both sides", fold.voted([pooled] * len(own), LEVEL + 1)


def forests(fold):
    for name, columns in baselines.FOREST_FEATURES.items():
        chances = baselines.forest_chances(fold.train, fold.test, columns, fold.cohort.class_count)
        yield name, fold.voted(chances)


def regressions(fold):
    """Of a model's candidates, the best on the test people counts, which favours it."""
    for name, candidates in baselines.thickness_models(fold.train, fold.test):
        each = [fold.scores(fold.native(maps)) for maps in candidates]
        yield name, min(each, key=lambda scores: np.mean(scores, axis=0)[0])


def studies(device):
    """For each, the column to learn and the methods."""
    default = partial(network, "The default model", device=device)
    single = partial(network, members=1, epochs=VARIANT_EPOCHS, device=device)
    variants = [partial(single, name, **options) for name, options in VARIANTS.items()]
    return {
        "labels": ("labels", [default, atlases, forests]),
        "variants": ("labels", variants),
        "thickness": ("values", [default, regressions]),
    }


def report(study):
    """The last column is the first measure less the default's, by person, with a 95% interval."""
    methods = {
        folder.name: {int(path.stem): json.loads(path.read_text()) for path in folder.iterdir()}
        for folder in sorted(study.iterdir())
    }
    default = methods.get("The default model") or methods.get("reduced", {})
    columns = ("Folds", "CPU s a fold", "Mean score", f"Fold {UNTOUCHED_FOLD}", "Less the default")
    timing.heading(study.name, "Method", *columns)
    for name, folds in methods.items():
        gaps = [
            _by_person(folds[n])[:, 0] - _by_person(default[n])[:, 0] for n in folds if n in default
        ]
        margin = ""
        if gaps and (gap := np.concatenate(gaps)).any():
            margin = f"{gap.mean():+.4f} ± {stats.t.ppf(0.975, len(gap) - 1) * stats.sem(gap):.4f}"
        seconds = np.mean([fold["seconds"] for fold in folds.values()])
        untouched = _means([folds[UNTOUCHED_FOLD]]) if UNTOUCHED_FOLD in folds else ""
        timing.row(name, len(folds), seconds, _means(folds.values()), untouched, margin)


def _by_person(fold):
    people, scores = np.array(fold["people"]), np.array(fold["scores"])
    return np.array([scores[people == person].mean(axis=0) for person in np.unique(people)])


def _means(folds):
    means = np.vstack([fold["scores"] for fold in folds]).mean(axis=0)
    return ", ".join(f"{mean:.4f}" for mean in means)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--studies", nargs="*", choices=studies("cpu"), default=studies("cpu"))
    parser.add_argument("--folds", nargs="+", type=int, choices=range(FOLDS), default=range(FOLDS))
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    for study in options.studies:
        target, methods = studies(options.device)[study]
        cohort = cohort_of(options.folder, target)
        for number in options.folds:
            fold = Fold(options.folder, cohort, number)
            for method in methods:
                fold.record(study, method)
    for study in sorted(options.folder.glob("scores/*")):
        report(study)


if __name__ == "__main__":
    main()
