"""A template that favours no member of the cohort that it is made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.core.threads import threaded_map
from morphosphere.surface.registration.grid import LEVEL, depth_score, grid, inverse, locator
from morphosphere.surface.registration.pattern import measure
from morphosphere.surface.registration.rotation import best_rotation, rotated
from morphosphere.surface.registration.template import Template
from morphosphere.surface.registration.warp import warp

_RIGID_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class CohortTemplate:
    """The template, and each subject's score (rounds, subjects) against each round's target."""

    template: Template
    scores: Floats


def build_template(subjects: Sequence[tuple[Mesh, Mesh]], *, rounds: int = 4) -> CohortTemplate:
    """The mean and variance of the folding patterns of (surface, sphere) pairs of one hemisphere.

    The patterns are first turned to match their mean. Each round then warps them all to the last
    template, averages them, and moves the average so that the warps cancel. The template lies in
    the mean pose of the spheres. Each pair is read once, and only its pattern is kept.
    """
    if len(subjects) < 2:
        raise InputError(f"a template needs 2 subjects or more, not {len(subjects)}.")
    if rounds < 1:
        raise InputError(f"rounds must be 1 or more, not {rounds}.")
    patterns = [_pattern_of(subjects, index) for index in range(len(subjects))]
    # An order that comes from the data makes the result the same, bit for bit, in any given order.
    order = sorted(range(len(patterns)), key=lambda index: patterns[index].tobytes())
    patterns = [patterns[index] for index in order]
    rotations = _common_pose(patterns)
    template = _template(list(map(_turned, patterns, rotations)))
    scores = np.empty((rounds, len(patterns)))
    for round_scores in scores:
        match = partial(_matched, *template.on_grid())
        maps, origins, round_scores[order] = zip(
            *threaded_map(match, zip(patterns, rotations, strict=True)), strict=True
        )
        recentre = inverse(unit(np.mean(origins, axis=0)))
        template = _template([recentre @ values for values in maps])
    return CohortTemplate(template, scores)


def _pattern_of(subjects: Sequence[tuple[Mesh, Mesh]], index: int) -> Floats:
    surface, sphere = subjects[index]
    try:
        _, _, pattern = measure(surface, sphere)
    except InputError as error:
        raise InputError(f"subject {index + 1} of {len(subjects)}: {error}") from error
    return pattern.maps


def _common_pose(patterns: list[Floats]) -> Floats:
    """Rotations (subjects, 3, 3) that match the patterns to their mean, and average to none."""
    target = patterns[0]
    for _ in range(_RIGID_ROUNDS):
        depths = [maps[:, 0] for maps in patterns]
        rotations = np.array(threaded_map(partial(best_rotation, fixed=target[:, 0]), depths))
        target = np.mean(list(map(_turned, patterns, rotations)), axis=0)
    found = Rotation.from_matrix(rotations)
    return np.asarray((found.mean().inv() * found).as_matrix())


def _turned(maps: Floats, rotation: Floats) -> Floats:
    origins = rotated(grid(LEVEL).vertices, rotation.T)
    return np.asarray(locator(LEVEL).interpolation(origins) @ maps)


def _matched(
    fixed: Floats, precisions: Floats, subject: tuple[Floats, Floats]
) -> tuple[Floats, Floats, float]:
    """A subject's maps on the template's grid, where each vertex lay before the warp, the score."""
    maps, rotation = subject
    moved = warp(maps, fixed, precisions, rotation).points
    back = inverse(moved)
    origins = back @ rotated(grid(LEVEL).vertices, rotation)
    return back @ maps, origins, depth_score(maps, fixed, moved)


def _template(maps: list[Floats]) -> Template:
    mean, variance = np.mean(maps, axis=0), np.var(maps, axis=0, ddof=1)
    return Template(grid(LEVEL), mean[:, 0], mean[:, 1], variance[:, 0], variance[:, 1])
