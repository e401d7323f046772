"""Search for the transform between two images by their patches and their detail."""

import itertools

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.threads import threaded_map
from morphosphere.manifolds.rotations import rotation_matrices
from morphosphere.registration.interior.bodies import Outlined
from morphosphere.registration.interior.patches import PatchLevel
from morphosphere.registration.refinement import ImageLevel, JointLevel, Model, Registration
from morphosphere.registration.starts import all_turns, distinct, likeliest, pose, stretches

_PATCH_SAMPLES, _DETAIL_SAMPLES = (2_500, 8_000, 30_000), 10_000
# Patches alone draw a brain's edge out to the scalp, and detail alone shrinks it from the skull.
_DETAIL_WEIGHT, _LAST_WEIGHT = 2.0, 1.0
# The spread of the logarithm of a stretch. It decides between rivals, and bends none of them.
_USUAL_STRETCH = 0.2
_KEPT, _SECOND_LOOKS = 7, 3
_ROUGH, _FINE = 0.03, 0.005
_NOD = 0.3
_FEWEST_SAMPLES, _FLAT = 1_000, 0.05


class BodyPair:
    """Two images, sampled in the smaller body, since the other image may show all of that.

    ``stages`` are the level of the bodies, the one before it, and any one after. All matrices,
    but for ``start``, go from the smaller body to the larger.
    """

    def __init__(
        self,
        bodies: tuple[Outlined, Outlined],
        stages: list[ImageLevel],
        start: Floats,
        model: Model,
    ) -> None:
        self.order = -1 if bodies[1].volume < bodies[0].volume else 1
        self.small, self.large = bodies[:: self.order]
        self.stages, self.start, self.model = stages, self.facing(start), model
        inner = self.small._replace(filled=self.small.filled & self.small.known)
        samples = round(_DETAIL_SAMPLES / max(inner.filled.mean(), 0.05))
        level = ImageLevel(inner.detail(), self.large.detail(), stages[1].spacing, "mi", samples)
        self.detail = level.facing(level.moving, inner.holds(level.points))

    @property
    def has_detail(self) -> bool:
        """Enough to judge by."""
        return len(self.detail.values) > _FEWEST_SAMPLES and self.detail.values.std() > _FLAT

    def facing(self, matrix: Floats) -> Floats:
        """From the order of fixed and moving to that of small and large, or back."""
        return np.linalg.matrix_power(matrix, self.order)

    def merit(self, matrix: Floats) -> float:
        """The evidence of the detail, marked down for an unusual stretch."""
        unusual = np.square(stretches(matrix, self.start) / _USUAL_STRETCH).sum()
        return float(self.detail.scored(matrix).evidence * np.exp(-unusual / 2))

    def unshared(self, matrix: Floats) -> float:
        """The share of the larger body, in the view of both, that the smaller one lacks."""
        return self.large.unshared(self.small, np.linalg.inv(matrix))

    def nearby(self, matrix: Floats) -> Floats:
        """The best match that a climb from ``matrix`` reaches."""
        return self._joint(1).refined(matrix, self.model, _ROUGH).matrix

    def polished(self, matrix: Floats) -> Registration:
        """Refined at the finest of the stages."""
        return self._joint(-1, _LAST_WEIGHT).refined(matrix, self.model, _FINE)

    def best(self, found: Floats, *, search: bool) -> Floats:
        """What does best from ``found``, from the start, or from a search."""
        coarse, joint = self._patches(0), self._joint(1)

        def refined(level: ImageLevel, model: Model, starts: list[Floats]) -> list[Registration]:
            results = threaded_map(lambda each: level.refined(each, model, _ROUGH), starts)
            return distinct(sorted(results, key=lambda each: -each.evidence), level)

        def matrices(results: list[Registration]) -> list[Floats]:
            return [result.matrix for result in results]

        results = refined(coarse, "rigid", [self.start, *(self._poses(coarse) if search else [])])
        results = refined(joint, "rigid", matrices(results[:_KEPT]))
        # Detail alone reaches further, where patches hold one side of a brain to the scalp.
        again = refined(self.detail, self.model, matrices(results[:_SECOND_LOOKS]))
        results = refined(joint, self.model, [found, *matrices(results + again)])
        return max(results, key=lambda each: each.evidence * self.merit(each.matrix)).matrix

    def _patches(self, level: int) -> PatchLevel:
        stage = self.stages[level]
        small, large = (stage.fixed, stage.moving)[:: self.order]
        return PatchLevel(small, large, stage.spacing, self.small, _PATCH_SAMPLES[level])

    def _joint(self, level: int, weight: float = _DETAIL_WEIGHT) -> JointLevel:
        return JointLevel(self._patches(level), self.detail, weight)

    def _poses(self, coarse: PatchLevel) -> list[Floats]:
        """Shifts in about the headers' orientation, then all turns.

        A neck moves a head's centre, so the turns are also tried where the best shifts lead.
        """
        source, target, size = self.small.centre(), self.large.centre(), coarse.size
        steps = np.array(list(itertools.product(range(-2, 3), repeat=size)))
        shifts = np.pad(steps, ((0, 0), (0, 3 - size))) * 2 * coarse.spacing
        nods = rotation_matrices(np.outer([0, -_NOD, _NOD], [1, 0, 0] if size == 3 else [0, 0, 1]))
        near = likeliest(
            coarse, [pose(turn, source, target + shift) for turn in nods for shift in shifts]
        )
        targets = target, np.mean([each[:3] @ [*source, 1] for each in near], axis=0)
        far = [pose(turn, source, each) for turn in all_turns(size) for each in targets]
        return [*near, *likeliest(coarse, far)]
