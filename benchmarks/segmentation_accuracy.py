"""Held-out accuracy of segmentation on real scans, through the commands. About 15 CPU minutes.

python benchmarks/segmentation_accuracy.py WORK_DIR [hippocampus plain twenty slices head]

The hippocampi are 207 crops of 137 people from the Medical Segmentation Decathlon, split by person
and scored on their own grids. The method was designed on 43 of them.
"""

import json
import sys
from pathlib import Path

import numpy as np

from morphosphere.interfaces.segmentation_models import load_model
from morphosphere.io import read_table
from morphosphere.io.images import read_image
from morphosphere.io.tables import write_table
from morphosphere.segmentation import dice, segment_image
from morphosphere.segmentation.rasters import Raster, raster_of, scan_of
from timing import COMMAND, SUBJECTS, heading, row, timed_command

CASES = SUBJECTS.parent / "hippocampus/cases.tsv"
COLUMNS = ("image", "labels", "person")
SCORES = ("Scans", "Dice 1", "Dice 2", "Mean", "Standard error over people")


def cases():
    table = read_table(CASES, "image")
    rows = zip(*(table[name] for name in COLUMNS), strict=True)
    return [(CASES.parent / image, CASES.parent / labels, who) for image, labels, who in rows]


def train(folder, rows, *options):
    """Trains unless the folder has a model already."""
    if not (folder / "model.json").exists():
        table = write_table(folder / "scans.tsv", COLUMNS, rows)
        timed_command(COMMAND, "train-segmentation", table, *options, "--out-dir", folder)
    record = json.loads((folder / "provenance.json").read_text())
    print(
        f"\n{folder.name}: trained in {record['CPUSeconds']:.0f} CPU s and "
        f"{record['PeakMemoryMB']:.0f} MB; {load_model(folder).weights}; {record['Results']}"
    )
    return read_table(folder / "validation.tsv", "image")


def column(table, name):
    """(scans, regions)"""
    values = [float(cell or "nan") for cell in table[name]]
    return np.reshape(values, (len(set(table["image"])), -1))


def summary(name, scores, people):
    by_person = [scores[people == person].mean() for person in set(people)]
    error = np.std(by_person, ddof=1) / np.sqrt(len(by_person))
    row(name, len(scores), *(f"{x:.4f}" for x in (*scores.mean(axis=0), scores.mean(), error)))


def cross_validated(folder, *options):
    table = train(folder, cases(), *options)
    scores, people = column(table, "dice"), column(table, "person")[:, 0]
    heading("Hippocampus, five folds by person", "", *SCORES)
    summary("Everyone", scores, people)
    # The method was designed by scoring these people, so the others are the fair test.
    unseen = people % 5 != 1
    summary("People not used in design", scores[unseen], people[unseen])
    summary("Intensity term alone", column(table, "dice_without_prior"), people)
    print(f"\nFlagged: {sum(map(bool, table['flags'][::2]))}")


def twenty(work):
    everyone = cases()
    people = np.random.default_rng(0).permutation(sorted({who for *_, who in everyone}))[:20]
    train(work / "twenty", [next(case for case in everyone if case[2] == who) for who in people])
    model = load_model(work / "twenty")
    others = [case for case in everyone if case[2] not in people]
    found = [segment_image(read_image(image), model) for image, *_ in others]
    scores = [
        dice(one.labels.values, read_image(labels).values.astype(int), 3)
        for one, (_, labels, _) in zip(found, others, strict=True)
    ]
    heading("Hippocampus, trained on one scan each of 20 people", "", *SCORES)
    summary("All other people", np.array(scores), np.array([who for *_, who in others]))
    print(f"\nFlagged: {sum(bool(one.flags) for one in found)}")


def slices(work):
    images = sorted(SUBJECTS.parent.glob("oasis-slices/*_T1w.nii.gz"))
    rows = [(path, Path(str(path).replace("T1w", "dseg")), path.name[:4]) for path in images]
    table = train(work / "slices", rows)
    finder, folds = load_model(work / "slices").terms.template.finder, column(table, "fold")[:, 0]
    posed = []
    for image, labels, _ in rows:
        traced = raster_of(read_image(labels))
        pose = finder.find(scan_of(read_image(image))).pose
        posed.append(Raster(traced.values.astype(np.uint8), np.linalg.solve(pose, traced.affine)))
    voted = []
    for target, fold in zip(posed, folds, strict=True):
        atlases = [
            posed[i].on(target.grid, 0, "NearestNeighbor") for i in np.flatnonzero(folds != fold)
        ]
        votes = [np.sum(np.equal(atlases, region), axis=0) for region in range(25)]
        voted.append(dice(np.argmax(votes, axis=0), target.values, 25))
    ours = column(table, "dice")
    heading(
        "OASIS slices, 24 regions",
        "",
        "Mean Dice",
        "Our gain",
        "Its standard error",
        "People gained",
    )
    row("Whole energy", f"{np.nanmean(ours, axis=0).mean():.4f}", "", "", "")
    rivals = {
        "Classifier alone": column(table, "dice_without_prior"),
        "Aligned majority vote": voted,
    }
    for name, scores in rivals.items():
        gains = np.nanmean(ours, axis=1) - np.nanmean(scores, axis=1)
        figures = (
            np.nanmean(scores, axis=0).mean(),
            gains.mean(),
            gains.std(ddof=1) / len(gains) ** 0.5,
        )
        row(name, *(f"{figure:.4f}" for figure in figures), int(np.sum(gains > 0)))


def head(work):
    model, mri = load_model(work / "hippocampus"), SUBJECTS / "sub-ecog/mri"
    image, aseg = read_image(mri / "brain.mgz"), read_image(mri / "aseg.mgz").values
    heading(
        "The model of crops in a whole brain",
        "",
        "Dice with FreeSurfer",
        "Ours, mm3",
        "Theirs",
        "Flags",
    )
    for name, label, mirror in (("Left", 17, False), ("Right, by --mirror", 53, True)):
        found, theirs = segment_image(image, model, mirror=mirror), (aseg == label).astype(int)
        score = dice(np.sign(found.labels.values), theirs, 2)[0]
        row(name, score, found.volumes.sum(), int(theirs.sum()), "; ".join(found.flags) or "none")


STUDIES = {
    "hippocampus": lambda work: cross_validated(work / "hippocampus"),
    "plain": lambda work: cross_validated(
        work / "plain", "--intensity=histogram", "--residual=none"
    ),
    "twenty": twenty,
    "slices": slices,
    "head": head,
}

if __name__ == "__main__":
    for study in sys.argv[2:] or STUDIES:
        STUDIES[study](Path(sys.argv[1]))
