"""Check that values can be S/S0, before clipping hides that they are not."""

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError

# Even pure noise gives a ratio of about 1.
_HIGHEST_MEDIAN = 2.0
_PROBED_VOXELS = 10_000


def require_attenuation(attenuation: Floats) -> None:
    """Refuse raw signal, percentages and logarithms (voxels, volumes). Zeros do not count."""
    probed = attenuation[:: max(1, len(attenuation) // _PROBED_VOXELS)]
    if (values := probed[probed != 0]).size:
        median = float(np.median(values))
        if not 0 < median <= _HIGHEST_MEDIAN:
            raise InputError(
                f"the signal has a median of {median:.3g}, where S/S0, between 0 and 1, is needed. "
                "Divide each voxel's weighted signal by the mean of its b = 0 volumes."
            )
