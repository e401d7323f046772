"""Find the head in a scan: its pose, its intracranial volume and its white matter.

A network says where in the frame each part of a view belongs, which brings any head to within a
few millimetres. Affine alignment to the mean head does the rest, or else a warp.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.volume import Volume
from morphosphere.segmentation.alignment import TemplateLevel
from morphosphere.segmentation.heads.fitting import SmoothField, similarity, smooth_field
from morphosphere.segmentation.heads.layout import HEAD, block_means, halved, places
from morphosphere.segmentation.heads.network import run_network
from morphosphere.segmentation.rasters import Raster, affine_of, moved, translation

COARSE = halved(HEAD)
PLACES = places(COARSE)
HINTS = places(halved(COARSE)) / 60
MIDDLE = np.array([0.0, -18, 8])
# The network's outputs are the step to each voxel's place, in units of STEP_MM, and three logits.
STEP_MM, INSIDE, WHITE, T1_WEIGHTED = 20.0, 3, 4, 5
# Heads correlate with the mean at about 0.6, but at 0.2 with hydrocephalus, and at 0.1 in a wrong
# pose. After a warp, a right pose gives 0.65 to 0.77, and a wrong one 0.53 to 0.64.
_AFFINE_SUFFICES, _SURELY_A_HEAD, _A_HEAD_IF_WARPED = 0.45, 0.3, 0.65
_MOST_ROUNDS, _NEAR_MM, _LARGEST_STRETCH = 8, 3.0, 2.0
_CROWN_MM, _CONTRAST_VOXELS, _GOOD_FIT = 72, 7, 0.6
# As shares of white matter's brightness.
_FLUID, _BRIGHTEST = 0.55, 1.3
# Within these distances of the deep brain, tissue fills over a third of a head, and with a loose
# mask about a tenth.
_SCALP_MM, _TISSUE, _LEAST_SCALP = (12, 25), 0.2, 0.2
# Losing so much of the brain takes about 2% from the intracranial volume.
_MOST_LOST = 0.015
_AROUND_STRUCTURES = np.array([(x, y, z) for x in (-30, 30) for y in (-35, 15) for z in (-20, 15)])

# Matches a fixed image and a moving one, and returns what takes the first's points to the second's.
Warper = Callable[[Volume, Volume], Callable[[Floats], Floats]]


class Head(NamedTuple):
    """``pose`` takes the frame to the scan's mm, and ``white`` is white matter's brightness there.

    ``coverage`` is the share of the brain that the scan shows, and ``t1_weighted`` a probability.
    ``lost`` is the share that it lacks in thick pieces, and not at the edge of a tight mask.
    """

    pose: Floats
    white: SmoothField
    intracranial_mm3: float
    correlation: float
    coverage: float
    t1_weighted: float
    found: bool
    lost: float
    is_stripped: bool

    @property
    def is_cut(self) -> bool:
        """Whether it lacks so much that the intracranial volume is too small."""
        return self.lost > _MOST_LOST


@dataclass(frozen=True, eq=False)
class HeadFinder:
    """``mean`` is the mean T1-weighted head on the ``HEAD`` grid, which the masks share.

    ``deep`` is around the structures, whose ``centres`` are (n, 3), and ``ventricles`` is wherever
    these often reach.
    """

    weights: Mapping[str, Floats]
    mean: Floats
    brain: Booleans
    deep: Booleans
    ventricles: Booleans
    centres: Floats

    def find(self, scan: Raster, warper: Warper) -> Head:
        """A head that is not found upright is sought in the scan's middle, and then turned."""
        starts = _starts(scan)
        upright = self._found_from(scan, self._near(scan, next(starts), _MOST_ROUNDS), warper)
        if upright.found:
            return upright
        # Air that is as bright as tissue, as in MP2RAGE, hides the crown.
        middle = translation(scan.grid.corners.mean(axis=0) - MIDDLE)
        for start in [middle, *(starts if upright.t1_weighted >= 0.5 else ())]:
            pose, still = self._near(scan, start, _MOST_ROUNDS // 2), np.eye(4)
            view = Raster(scan.on(HEAD.posed(pose), 0), HEAD.affine)
            promising = self._levels[0][0].align(view, still, still).correlation > _GOOD_FIT
            if promising and (turned := self._found_from(scan, pose, warper)).found:
                return turned
        return upright

    def _found_from(self, scan: Raster, pose: Floats, warper: Warper) -> Head:
        head = self._head_at(scan, self._aligned(scan, pose))
        if head.correlation > _AFFINE_SUFFICES or head.t1_weighted < 0.5:
            return head
        return self._warped(scan, head, warper)

    def _near(self, scan: Raster, pose: Floats, rounds: int) -> Floats:
        for _ in range(rounds):
            outputs = self._outputs(scan.on(HEAD.posed(pose), 0))
            weights = special.expit(outputs[..., INSIDE]).ravel() ** 2 + 1e-9
            true = (PLACES + STEP_MM * outputs[..., :3]).reshape(-1, 3)
            step = np.linalg.inv(similarity(PLACES.reshape(-1, 3), true, weights))
            if abs(np.log(np.linalg.det(pose @ step))) > 3 * np.log(_LARGEST_STRETCH):
                break
            pose = pose @ step
            if np.abs(moved(step, _AROUND_STRUCTURES) - _AROUND_STRUCTURES).max() < _NEAR_MM:
                break
        return pose

    def _aligned(self, scan: Raster, pose: Floats) -> Floats:
        """By the whole brain, and then by its depths, unless huge ventricles have changed those."""
        view = Raster(scan.on(HEAD.posed(pose), 0), HEAD.affine)
        step: Floats = np.eye(4)
        for level, least in self._levels:
            if (found := level.align(view, step, step)).correlation > least:
                step = found.pose
        return np.asarray(pose @ similarity(_AROUND_STRUCTURES, moved(step, _AROUND_STRUCTURES)))

    @cached_property
    def _levels(self) -> list[tuple[TemplateLevel, float]]:
        mean, brain = Raster(self.mean, HEAD.affine), self.brain & ~self.ventricles
        steps = ((brain, 4000, 0.1), (brain, 20_000, 0.1), (brain & self.deep, 20_000, _GOOD_FIT))
        return [(TemplateLevel(mean, mask, voxels), least) for mask, voxels, least in steps]

    def _head_at(self, scan: Raster, pose: Floats) -> Head:
        view = scan.on(HEAD.posed(pose), 0)
        # The head and its mirror image count alike, so that neither side is favoured.
        outputs = (self._outputs(view) + self._outputs(view[::-1])[::-1]) / 2
        image, brain = block_means(view), block_means(self.brain.astype(np.float32)) > 0.5
        purest = outputs[..., WHITE] >= np.quantile(outputs[..., WHITE][brain], 0.88)
        white = smooth_field(moved(pose, PLACES[purest]), np.maximum(image[purest], 1e-9))
        shown = ndimage.binary_fill_holes(view > 0) & self.brain
        inside = special.expit(outputs[..., INSIDE]).sum(dtype=float)
        even = view / white.on(HEAD.posed(pose))
        correlation = self._correlation(even, shown)
        return Head(
            pose,
            white,
            float(inside * np.linalg.det(pose @ COARSE.affine)),
            correlation,
            float(shown.sum() / self.brain.sum()),
            float(special.expit(outputs[..., T1_WEIGHTED][brain].mean())),
            correlation > _SURELY_A_HEAD,
            float(ndimage.binary_opening(self.brain & ~shown).sum() / self.brain.sum()),
            bool((even[self._scalp] > _TISSUE).mean() < _LEAST_SCALP),
        )

    @cached_property
    def _scalp(self) -> Booleans:
        away = ndimage.distance_transform_edt(~self.brain, HEAD.spacing)
        return np.asarray((_SCALP_MM[0] < away) & (away < _SCALP_MM[1]))

    def _warped(self, scan: Raster, head: Head, warper: Warper) -> Head:
        """Posed by where a warp puts the structures, which huge ventricles push apart."""
        grid, near = HEAD.posed(head.pose), ndimage.binary_dilation(self.brain, iterations=2)
        view = np.clip(scan.on(grid, 0) / head.white.on(grid), 0, _BRIGHTEST)
        if not view[near].std() > 0:
            return head
        warp = warper(*(Volume(one * near, HEAD.affine) for one in (self.mean, view)))
        matched = np.zeros_like(view)
        reached = warp(HEAD.positions(self.brain))
        matched[self.brain] = np.nan_to_num(Raster(view, HEAD.affine).at(reached, np.eye(4)))
        if self._correlation(matched, ndimage.binary_fill_holes(matched > 0)) < _A_HEAD_IF_WARPED:
            return head
        pose = head.pose @ similarity(self.centres, warp(self.centres))
        return head._replace(pose=pose, found=True)

    def _outputs(self, view: Floats) -> Floats:
        return np.asarray(run_network(self.weights, head_input(view), HINTS))

    def _correlation(self, image: Floats, shown: Booleans) -> float:
        """Of local contrast with the mean head's, leaving out the person's own ventricles."""
        near = ndimage.uniform_filter(np.float32(self.ventricles), _CONTRAST_VOXELS) > 0.01
        where = shown & ~(near & (image < _FLUID))
        share = ndimage.uniform_filter(np.float32(where), _CONTRAST_VOXELS)[where]
        first, second = (
            one[where] - ndimage.uniform_filter(one * where, _CONTRAST_VOXELS)[where] / share
            for one in (ndimage.gaussian_filter(np.minimum(image, _BRIGHTEST), 0.8), self.mean)
        )
        return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def head_input(view: Floats) -> Floats:
    """What the network takes, from an image on the ``HEAD`` grid in any units."""
    means = block_means(view)
    bright = means[means > means.mean()]
    scale = np.quantile(bright, 0.7) if bright.size else 1
    return np.ascontiguousarray(2 * np.clip(means / scale, 0, 2) - 1, np.float32)


def _starts(scan: Raster) -> Iterator[Floats]:
    """Below the crown, since the neck may be of any length; then in every quarter turn."""
    steps = np.maximum(np.rint(4 / scan.grid.spacing), 1).astype(int)
    sparse = scan.values[*(slice(None, None, step) for step in steps)]
    points = moved(scan.affine, np.argwhere(sparse >= sparse.mean()) * steps)
    axes = np.vstack([np.eye(3), -np.eye(3)])
    turns = [np.c_[x, y, np.cross(x, y)] for x in axes for y in axes if not x @ y]
    for turn in sorted(turns, key=lambda turn: -np.trace(turn)):
        heights = points @ turn[:, 2]
        crown = np.quantile(heights, 0.998)
        middle = points[heights > crown - 2 * _CROWN_MM].mean(axis=0)
        middle += turn[:, 2] * (crown - _CROWN_MM - middle @ turn[:, 2])
        yield affine_of(turn, middle - turn @ MIDDLE)
