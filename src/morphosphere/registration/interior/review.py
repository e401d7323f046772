"""A second opinion on a registration, from the detail within the outlines.

Most of the information between two images lies in which parts are air. So the best match of their
values lays one outline on the other, even if one is a brain's and the other a scalp's.
"""

import math

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import ConvergenceError
from morphosphere.core.volume import Volume
from morphosphere.registration.interior.bodies import Outlined
from morphosphere.registration.interior.pair import BodyPair
from morphosphere.registration.pyramid import least_width
from morphosphere.registration.refinement import ImageLevel, Model, Registration
from morphosphere.registration.starts import stretches

# Nats of detail. Two scans of one head share over 0.5, two people's T1w images 0.2, other
# contrasts or huge ventricles 0.04 to 0.15, and a wrong pose about 0.015.
_SURE, _CLEAR, _CHANCE = 0.3, 0.1, 0.03
_CLEARLY_BETTER = 1.3
_VOXELS_ACROSS = 45
_FULL_VIEW, _MOST_UNSHARED, _MOST_STRETCH = 0.9, 0.3, 1.3


def reviewed(
    found: Registration,
    images: tuple[Volume, Volume],
    stages: list[ImageLevel],
    start: Floats,
    model: Model,
    *,
    search: bool,
) -> Registration:
    """``found``, unless another transform matches the detail of the images clearly better."""
    wanted = least_width(*images) / _VOXELS_ACROSS
    middle = min(range(1, len(stages)), key=lambda n: abs(math.log(stages[n].spacing / wanted)))
    bodies = (
        Outlined.of(stages[middle].fixed, images[0]),
        Outlined.of(stages[middle].moving, images[1]),
    )
    if min(body.filled.mean() for body in bodies) > _FULL_VIEW:
        return found  # There is no outline to be misled by.
    if all(body.is_only_outline for body in bodies):
        return found
    pair = BodyPair(bodies, stages[middle - 1 : middle + 2], start, model)
    own = pair.facing(found.matrix)
    shared = pair.detail.scored(own).information
    if not pair.has_detail or (shared > _SURE and pair.unshared(own) < _MOST_UNSHARED):
        return found
    rival = pair.nearby(own) if shared > _CLEAR else pair.best(own, search=search)
    if pair.detail.scored(rival).information > _CHANCE:
        if pair.merit(rival) < _CLEARLY_BETTER * pair.merit(own):
            return found
        last = pair.polished(rival)
        result = stages[-1].scored(pair.facing(last.matrix))
        return result._replace(residual=last.residual, converged=last.converged)
    if shared < _CHANCE:
        _refuse_unlike_outlines(pair, own, search)
    return found


def _refuse_unlike_outlines(pair: BodyPair, matrix: Floats, search: bool) -> None:
    """Outlines are enough to go by only if they are those of the same thing."""
    stretch = math.exp(np.abs(stretches(matrix, pair.start)).max())
    unshared = pair.unshared(matrix)
    if stretch > _MOST_STRETCH:
        cause = f"their outlines meet only if one is stretched {stretch:.1f} times"
    elif search and unshared > _MOST_UNSHARED:
        cause = f"{unshared:.0%} of what one shows is blank in the other"
    else:
        return
    raise ConvergenceError(
        f"no pose was found at which the detail within the images agrees, and {cause}. Strip the "
        "skull from both images or from neither, or give a rigid registration a transform to "
        "start from."
    )
