"""Tell a variable that changes between a person's scans from one that is only measured again."""

import re

import numpy as np
from scipy.special import betaincc

from morphosphere.core.arrays import Floats, Integers

_HEAD_SIZE = re.compile(
    r"intracranial|head(size|vol|circ)|^(e?s?t?icv|[es]?b?tiv|vscaling)(vol\w*|[cm]m3|ml|cc|l)?$"
)
_CLOCK = re.compile(
    r"(?<![a-z])(age|time|elapsed|duration|interval|delay|(year|yr|month|week|day|visit)s?)(?![a-z])"
)
# The most variance within people, as a share of that between them, that counts as noise.
_OF_HEAD_SIZE, _BETWEEN_QUESTION, _WITHIN_QUESTION = 0.5, 0.1, 0.02
_SYSTEMATIC = 0.01


def person_means(values: Floats, person: Integers) -> Floats:
    """For each row, the mean of its person's rows."""
    return np.asarray(np.bincount(person, values) / np.bincount(person))[person]


def is_head_size(name: str) -> bool:
    """Whether a column is named as a measure of the head, which no study sees change."""
    return bool(_HEAD_SIZE.search(re.sub(r"[\W_]", "", name.casefold())))


def is_noise(name: str, values: Floats, person: Integers, tested: Floats) -> bool:
    """Whether a variable differs within people by little, and in no steady direction.

    Fitted to such differences, its slope would shrink towards zero and rest on the few people who
    have several scans. Each person's rows are in order of time; ``tested`` is (rows, columns).
    """
    first = np.unique(person, return_index=True)[1]
    if (values == values[first][person]).all():
        return False
    means, freedom = person_means(values, person), len(person) - len(first)
    changes, between = values - means, means[first].var()
    within = changes @ changes / freedom
    if is_head_size(name):
        return bool(within < _OF_HEAD_SIZE * between)
    moving = [column for column in tested.T if (column != column[first][person]).any()]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    if _CLOCK.search(words) or within >= between * (
        _WITHIN_QUESTION if moving else _BETWEEN_QUESTION
    ):
        return False
    order = np.argsort(np.argsort(person, kind="stable")).astype(float)
    steps = (column - person_means(column, person) for column in [order, *moving])
    explained = max((step @ changes) ** 2 / (step @ step) for step in steps) / (changes @ changes)
    return freedom < 2 or bool(betaincc(0.5, (freedom - 1) / 2, explained) > _SYSTEMATIC)
