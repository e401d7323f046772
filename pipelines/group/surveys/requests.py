"""Split what a run asks for into a test and surveys, each with options of its own."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.pipelines.options.catalogue import DEFAULTS, OPTIONS
from morphosphere.pipelines.options.common import Options
from morphosphere.studies.design.study import Study

_OF_TESTS = (
    *("contrast", "reference", "correction", "joint", "cluster_p", "variance", "shuffle"),
    *("blocks", "whole_blocks", "change", "permutations", "seed", "predict", "modes"),
)
_OF_NORMS = ("norms", "site")


def requests_of(options: Options) -> list[Options]:
    """Any reliability comes first, since it says how far to trust the rest."""
    if options.site and not options.norms:
        raise InputError(f"--site is for --norms. For a test, add C({options.site}) to --formula.")
    main, found = replace(options, reliability=False), []
    if options.norms and not options.formula:
        raise InputError('--norms needs what people are compared by, as --formula "age + sex".')
    if options.norms:
        _refuse(options, (*_OF_TESTS, "time"), "--norms")
        found.append(_as_survey(main, "norms", _OF_TESTS))
    elif options.formula or not options.reliability:
        found.append(main)
    else:
        _refuse(options, _OF_TESTS, "--reliability")
    if options.reliability:
        own = _as_survey(options, "reliability", (*_OF_TESTS, *_OF_NORMS))
        name = options.model_name and options.model_name + ("Reliability" if found else "")
        found.insert(0, replace(own, formula="1", ignore_columns=["*"], model_name=name))
    return found


def with_a_question(study: Study, options: Options) -> Study:
    """A survey compares people, so analyses must not refuse it as a test of their own mean."""
    if not (options.norms or options.reliability):
        return study
    return replace(study, design=replace(study.design, involved=["person"]))


def _as_survey(options: Options, name: str, unused: Collection[str]) -> Options:
    changes: dict[str, Any] = {option: DEFAULTS[option] for option in unused if option in DEFAULTS}
    changes |= {"contrast": f"{name} = Intercept", "stated": options.stated - set(unused)}
    changes["ignore_columns"] = ["*", *options.ignore_columns]
    return replace(options, **changes)


def _refuse(options: Options, names: Collection[str], survey: str) -> None:
    if given := sorted(options.stated & set(names)):
        raise InputError(f"{OPTIONS[given[0]].flag} is for a test, and not for {survey}.")
