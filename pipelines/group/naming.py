"""The name under which a model is published."""

from collections.abc import Iterable
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.io.digests import digest_of
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.bids.filters import read_filter
from morphosphere.pipelines.bids.names import as_label
from morphosphere.pipelines.options.catalogue import DEFAULTS, OPTIONS, option_names
from morphosphere.pipelines.options.common import Options
from morphosphere.stats.contrasts import split_name


def model_name(
    analysis: str, measure: str, options: Options, excluded: Iterable[str], ending: str = ""
) -> str:
    """Different models get different names. ``ending`` tells apart those of one --model-name."""
    if (name := options.model_name) is not None:
        if not name or as_label(name) != name:
            raise InputError(f"--model-name takes letters and digits only, not {name!r}.")
        return name + ending
    lists = [options.reference, options.participant_label, options.session_label]
    extras = [getattr(options, name) for name in analysis_named(analysis).model.naming_options]
    model = ["".join((text or "").split()) for text in (options.formula, options.contrast)]
    others = departures(analysis, options, excluded)
    digest = digest_of([model, list(map(sorted, lists)), extras, *filter(None, [others])])
    name, contrast = split_name(options.contrast or "")
    return as_label(f"{measure} {name or contrast}")[:48] + digest[:6]


def departures(analysis: str, options: Options, excluded: Iterable[str]) -> dict[str, Any]:
    """Options at their defaults stay out, so that adding one to the app renames no stored model."""
    names = [name for name, option in OPTIONS.items() if option.names_model]
    names += option_names(f"group level, {analysis}")
    others = {n: getattr(options, n) for n in names if getattr(options, n) != DEFAULTS[n]}
    others |= {"exclude": labels} if (labels := sorted(excluded)) else {}
    own = analysis_named(analysis)
    query = own.model.choosing(read_filter(options.bids_filter_file, own.query))
    return others | ({"filter": dict(sorted(query.items()))} if query else {})
