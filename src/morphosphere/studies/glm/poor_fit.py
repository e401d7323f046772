"""Say which covariates a model fits poorly."""

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.stats.lack_of_fit import lack_of_fit, sample_of
from morphosphere.stats.stack import Stack
from morphosphere.stats.visits import numbered
from morphosphere.studies.design.study import Study

_LEVEL = 0.05


def poor_fits(study: Study, data: Floats | Stack) -> list[str]:
    """A sentence for each covariate that a more flexible curve fits clearly better over the map.

    ``data`` has a row for each of the study's, and may hold NaN.
    """
    design, sentences = study.design, []
    names = [name for name in design.values if name not in design.levels]
    if not names:
        return []
    values, unit = sample_of(data), numbered(study.units)
    for name in names:
        df = 2 + max(1, design.made_of.count([name]))
        p, share = lack_of_fit(values, design.matrix, np.array(design.values[name]), df, unit)
        if p <= _LEVEL / len(names):
            spelled = name if name.isidentifier() else f"`{name}`"
            sentences.append(
                f"The model fits {name} poorly: a more flexible curve explains {share:.1%} of the "
                f"remaining variance over the map (p = {p:.2g}). Groups that differ in {name} may "
                f"seem to differ for that reason. Write bs({spelled}, df={df}) for {name} in the "
                "formula."
            )
    return sentences
