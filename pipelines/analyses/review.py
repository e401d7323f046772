"""What a model has to say of its published results."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from morphosphere.pipelines.analyses.quality import Reading

_NONE: Mapping[str, Any] = MappingProxyType({})


class Review(NamedTuple):
    """``context`` goes to the report's template, and ``checks`` to the top of it and the terminal.

    ``readings`` and ``flags`` add to the table of scans, by their labels. ``left_out`` says why
    the model's own steps dropped a scan. ``lines`` follow its finding in the terminal. The report
    omits the ``unshown`` choices, which do not bear on this model.
    """

    context: Mapping[str, Any] = _NONE
    checks: Sequence[str] = ()
    readings: Mapping[str, Sequence[Reading]] = _NONE
    flags: Mapping[str, Sequence[str]] = _NONE
    left_out: Mapping[str, str] = _NONE
    lines: Sequence[str] = ()
    unshown: Sequence[str] = ()
