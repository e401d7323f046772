"""Accuracy on the test people of miccai2012, after parcellation_data.py has filled FOLDER.

    python benchmarks/parcellation_accuracy.py FOLDER [STUDY ...]

Models and registrations are kept in FOLDER.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import parcellation_baselines as baselines
import timing
from morphosphere.interfaces.held_out_scores import held_out_scores, mean_scores
from morphosphere.interfaces.surface_training import train_model
from morphosphere.interfaces.training_cohort import TrainingCohort, true_values
from morphosphere.interfaces.training_tables import read_training_table
from morphosphere.io import read_labels, read_sphere, read_surface
from morphosphere.parcellation import Settings, rings
from morphosphere.parcellation.architectures import ARCHITECTURES
from morphosphere.parcellation.classes import as_classes
from morphosphere.parcellation.scores import dice, errors
from morphosphere.surface import Resampler
from morphosphere.surface.registration.grid import grid

VARIANT_EPOCHS, THICKNESS_EPOCHS = 6, 30


def cohort_of(root, target):
    """The cohort, its rows and examples to learn from, and those to test on."""
    table = read_training_table(root / "table.tsv", target, 0.15, 0)
    cohort = TrainingCohort(table, baselines.LEVEL, None, None, None, root / "work")
    pairs = list(zip(table.rows, cohort.examples, strict=True))
    parts = ([p for p in pairs if (table.parts[p[0].person] == "test") == t] for t in (0, 1))
    return cohort, *(list(zip(*part, strict=True)) for part in parts)


def default(root):
    folder = root / "models/default"
    if not (folder / "provenance.json").exists():
        command = [timing.COMMAND, "train-unet", root / "table.tsv", "--target", "labels"]
        options = ["--work-dir", root / "work", "--out-dir", folder]
        subprocess.run([*command, *options], check=True, stdout=sys.stderr)
    record = json.loads((folder / "provenance.json").read_text())
    results = record["Results"]
    timing.heading("The default model", "Epochs", "CPU s", "Peak MB", "Test Dice")
    timing.row(
        results["epochs"], record["CPUSeconds"], record["PeakMemoryMB"], f"{results['dice']:.4f}"
    )


def variants(root):
    """One network each, for the same few epochs."""
    cohort, *_ = cohort_of(root, "labels")
    runs = {name: {"network": name} for name in ARCHITECTURES}
    runs["reduced, max pooling"] = {"pooling": "max"}
    runs["reduced, no augmentation"] = {"rotation": 0, "warp": 0}
    timing.heading("Variants", "Network", "Parameters", "CPU s", "Test Dice")
    for name, options in runs.items():
        start, settings = time.process_time(), Settings(members=1, epochs=VARIANT_EPOCHS, **options)
        model, _ = train_model(cohort, settings, root / "work")
        seconds, size = (
            time.process_time() - start,
            sum(map(np.size, model.network.weights.values())),
        )
        scores = mean_scores(held_out_scores(model, cohort, "cpu"))
        timing.row(name, size, seconds, f"{scores['test']['dice']:.4f}")


def atlas(root):
    cohort, (train_rows, train), (rows, test) = cohort_of(root, "labels")
    count, fine = cohort.class_count, baselines.LEVEL + 1

    def truth(row):
        return as_classes(read_labels(row.target).keys, cohort.classes[row.hemi])

    def registered(row):
        return read_sphere(row.surface.parents[1] / "registered/sphere.surf.gii")

    def report(name, chances, level, places):
        scores = [
            dice((rings.locator(level).interpolation(at) @ one).argmax(1), truth(row), count)[1:]
            for row, one, at in zip(rows, chances, places, strict=True)
        ]
        timing.row(name, f"{np.nanmean(scores):.4f}")

    timing.heading("Baselines", "Method", "Test Dice")
    carried = {side: [] for side in "LR"}
    for row in train_rows:
        carried[row.hemi].append(Resampler(registered(row), grid(fine)).labels(truth(row)))
    own = [baselines.votes(carried[row.hemi], count) for row in rows]
    report("Majority vote, each side", own, fine, [registered(row).vertices for row in rows])
    places = [cohort.placed(row).points for row in rows]
    pooled = baselines.votes([one.target for one in train], count)
    report("Majority vote, both sides", [pooled] * len(rows), fine, places)
    for name, columns in baselines.FOREST_FEATURES.items():
        report(name, baselines.forest_chances(train, test, columns), baselines.LEVEL, places)


def thickness(root):
    """Of a model's candidates, the best on the test people counts, which favours it."""
    cohort, (_, train), (rows, test) = cohort_of(root, "values")
    onto = [rings.locator(baselines.LEVEL).interpolation(cohort.placed(r).points) for r in rows]
    truths = [true_values(row, read_surface(row.surface)) for row in rows]
    timing.heading("Thickness", "Model", "MAE (mm)", "Mean relative error")
    model, _ = train_model(cohort, Settings(members=1, epochs=THICKNESS_EPOCHS), root / "work")
    found = mean_scores(held_out_scores(model, cohort, "cpu"))["test"]
    timing.row("U-Net", f"{found['mae']:.4f}", f"{found['mre']:.4f}")
    for name, candidates in baselines.thickness_models(train, test):
        scores = [
            [errors(to @ one, truth) for to, one, truth in zip(onto, maps, truths, strict=True)]
            for maps in candidates
        ]
        timing.row(name, *(f"{value:.4f}" for value in np.mean(scores, axis=1).min(axis=0)))


if __name__ == "__main__":
    studies = {f.__name__: f for f in (default, atlas, thickness, variants)}
    for study in sys.argv[2:] or studies:
        studies[study](Path(sys.argv[1]))
