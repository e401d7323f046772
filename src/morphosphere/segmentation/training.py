"""Train a model, and score it on people that it has not seen.

Each fold's terms are learned from the other folds. They choose the weights and give the scores;
the model then keeps every fold's networks, and a prior from all scans.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from morphosphere.core.arrays import Integers
from morphosphere.core.errors import InputError, some_of
from morphosphere.segmentation.alignment import ScanPose
from morphosphere.segmentation.checks import Norms, fit_norms
from morphosphere.segmentation.classifier import Stages
from morphosphere.segmentation.cohort import LabelledCohort, LabelledScan
from morphosphere.segmentation.energy import Weights
from morphosphere.segmentation.intensity import count_intensities, fit_intensities
from morphosphere.segmentation.learning import train_classifier
from morphosphere.segmentation.model import SegmentationModel, Terms
from morphosphere.segmentation.prior import SoftLabels
from morphosphere.segmentation.rasters import Raster
from morphosphere.segmentation.solving import solve
from morphosphere.segmentation.template import build_template
from morphosphere.segmentation.tuning import Trial, Tuner
from morphosphere.segmentation.validation import HeldOut, held_out_scores
from morphosphere.segmentation.views import View, view_of

MAX_SAMPLES = 100_000_000
_UNLIKE = 0.5
_MOST_TRIALS = 100
_TRIAL_UNKNOWNS = 20_000_000


class TrainedSegmentation(NamedTuple):
    """``unlike`` names the scans whose labels fit the others' too badly to be learned from."""

    model: SegmentationModel
    held_out: list[HeldOut]
    unlike: list[str]


def train_model(
    scans: Sequence[LabelledScan],
    *,
    labels: Sequence[int] | None = None,
    names: Mapping[int, str] | None = None,
    intensity: Literal["classifier", "histogram"] = "classifier",
    residual: bool = True,
    folds: int = 5,
    samples: int | None = None,
    seed: int = 0,
) -> TrainedSegmentation:
    """The source's own model is ``intensity="histogram", residual=False``."""
    if intensity not in ("classifier", "histogram"):
        raise InputError(f"intensity must be classifier or histogram, not {intensity!r}.")
    for name, value, least in (("folds", folds, 2), ("samples", samples, 1000), ("seed", seed, 0)):
        if value is not None and value < least:
            raise InputError(f"{name} must be at least {least}, not {value}.")
    if samples and samples > MAX_SAMPLES:
        raise InputError(f"samples must be at most {MAX_SAMPLES:,}, not {samples:,}.")
    cohort, known = LabelledCohort(scans, labels), {0: "background", **(names or {})}
    with threadpool_limits(1, "blas"):
        split = _Folds(cohort, folds, seed)
        stages = split.classifier(samples, seed) if intensity == "classifier" else ()
        by_fold = [
            split.terms(subset, tuple((networks[fold],) for networks in stages))
            for fold, subset in enumerate(split.subsets)
        ]
        tuner = Tuner(split.trials(by_fold), residual=residual)
        held_out = split.scores(by_fold, [tuner.best(fold) for fold in range(len(by_fold))])
        model = SegmentationModel(
            split.terms(split.usable, stages),
            tuner.best(),
            split.norms(held_out),
            cohort.labels,
            tuple(known.get(label, f"label {label}") for label in cohort.labels.tolist()),
        )
    return TrainedSegmentation(model, held_out, split.unlike)


class _Folds:
    """A cohort aligned to its template, by intensities alone as a new scan will be.

    ``subsets`` lists, for each fold, the usable scans outside it.
    """

    def __init__(self, cohort: LabelledCohort, folds: int, seed: int) -> None:
        self.cohort, self.count = cohort, len(cohort.labels)
        self.fold_of: list[int] = cohort.folds(folds, seed).tolist()
        self.template = build_template(cohort.map(lambda scan: cohort.example(scan).near_regions()))
        self.alignments, self.views, self.regions = zip(*cohort.map(self._aligned), strict=True)
        pairs = list(zip(self.views, self.regions, strict=True))
        posed = [Raster(regions, view.in_template.affine) for view, regions in pairs]
        self.soft = SoftLabels(posed, self.count, self.template)
        likeness = self.soft.likeness()
        is_usable = likeness >= _UNLIKE * np.median(likeness)
        self.usable: list[int] = np.flatnonzero(is_usable).tolist()
        self.unlike = [
            scan.name for scan, ok in zip(cohort.scans, is_usable, strict=True) if not ok
        ]
        self.subsets = [
            [scan for scan in self.usable if self.fold_of[scan] != fold]
            for fold in sorted(set(self.fold_of))
        ]
        if min(map(len, self.subsets)) < 2:
            raise InputError(
                "a fold is left with fewer than 2 scans to learn from. Add scans or folds. "
                f"Left out as unlike the rest: {some_of(self.unlike) or 'none'}."
            )
        self.band = Raster(self.soft.band(self.usable), self.template.affine)
        self.counts = [count_intensities(v, r, v.within(self.band), self.count) for v, r in pairs]

    def classifier(self, samples: int | None, seed: int) -> Stages:
        data = (self.views, self.regions, self.subsets, self.template, self.band, self.count)
        return train_classifier(*data, samples=samples, seed=seed)

    def terms(self, scans: list[int], stages: Stages) -> Terms:
        intensities = fit_intensities(self.counts[scan] for scan in scans)
        return Terms(self.template, self.soft.prior(scans), intensities, stages)

    def trials(self, by_fold: list[Terms]) -> list[Trial]:
        """From each fold in turn, as many as time allows."""

        def trial(scan: int) -> Trial:
            view, terms = self.views[scan], by_fold[self.fold_of[scan]]
            band = terms.band(view)
            return Trial(self.fold_of[scan], terms.energy(view, band), self.regions[scan][band])

        folds = [self.fold_of[scan] for scan in self.usable]
        turns = np.argsort([folds[:at].count(fold) for at, fold in enumerate(folds)], kind="stable")
        unknowns = self.views[self.usable[0]].within(self.band).sum() * (self.count - 1)
        affordable = int(np.clip(_TRIAL_UNKNOWNS // max(unknowns, 1), 2, _MOST_TRIALS))
        return self.cohort.map(trial, [self.usable[turn] for turn in turns[:affordable]])

    def scores(self, by_fold: list[Terms], weights: list[Weights]) -> list[HeldOut]:
        def score(scan: int) -> HeldOut:
            fold, (image, truth) = self.fold_of[scan], self.cohort.example(scan)
            solved = solve(by_fold[fold], weights[fold], image, self.alignments[scan])
            return held_out_scores(fold, solved, truth, self.cohort.surveys[scan].voxel_volume)

        return self.cohort.map(score)

    def norms(self, held_out: list[HeldOut]) -> Norms:
        return fit_norms(
            [one.measures for one in held_out],
            np.array([one.volumes for one in held_out]),
            np.array([held_out[scan].true_volumes for scan in self.usable]),
            float(np.median([survey.voxel_volume for survey in self.cohort.surveys])),
        )

    def _aligned(self, scan: int) -> tuple[ScanPose, View, Integers]:
        image, regions = self.cohort.example(scan)
        alignment = self.template.finder.find(image)
        view = view_of(image, self.template, alignment.pose)
        return alignment, view, view.regions(regions)
