"""Label a T1-weighted head with the model that comes with the package."""

from collections.abc import Callable
from functools import cache

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.volume import Volume
from morphosphere.io.models import open_model
from morphosphere.segmentation.heads.model import HeadModel
from morphosphere.segmentation.heads.segmenting import HeadSegmentation, segment_with
from morphosphere.studies.segmentation.shipped import BUILT_IN_MODEL


def segment_head(image: Volume, model: HeadModel | None = None) -> HeadSegmentation:
    """Sixteen subcortical structures and the intracranial volume. Check the result's ``failed``."""
    return segment_with(image, model or built_in_model(), _warp)


@cache
def built_in_model() -> HeadModel:
    """It is read once in a process."""
    with open_model(BUILT_IN_MODEL, "head") as (arrays, _):
        return HeadModel.from_arrays(arrays)


def _warp(fixed: Volume, moving: Volume) -> Callable[[Floats], Floats]:
    from morphosphere.registration.warping.climbing import Schedule
    from morphosphere.registration.warping.matching import register_diffeomorphic

    schedule = Schedule(rounds=(10, 20, 30), window=2.5, fluid=2.0, elastic=0.6, same_contrast=True)
    return register_diffeomorphic(fixed, moving, np.eye(4), masked=True, schedule=schedule).warp
