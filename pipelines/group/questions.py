"""What a model is asked. That names it, and keeps other questions from replacing its results."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.digests import digest_of
from morphosphere.io.files import read_json, visible_paths
from morphosphere.pipelines.analyses.analysis import analysis_named
from morphosphere.pipelines.bids.filters import read_filter
from morphosphere.pipelines.bids.names import as_label
from morphosphere.pipelines.options.catalogue import DEFAULTS, OPTIONS, option_names
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.provenance.recipes import recipe_file
from morphosphere.pipelines.store.status import Status
from morphosphere.stats.contrasts import split_name

_UNORDERED = (
    "reference",
    "participant_label",
    "session_label",
    "structures",
    "ignore_columns",
    "norms",
)
_IN_OLD_STATUSES = {
    **{name: name.title() for name in ("analysis", "measure", "formula", "contrast", "correction")},
    "exclude": "Excluded",
}
# By step, the parameters of a stored recipe that an option gave.
_IN_OLD_RECIPES = {
    "glm": {
        name: name
        for name in (
            "reference",
            "cluster_p",
            "variance",
            "shuffle",
            "blocks",
            "whole_blocks",
            "time",
        )
    },
    "align": {"odf_fwhm": "fwhm", "components": "components"},
    "modes": {"modes": "modes"},
}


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
    others = _departures(analysis, options, excluded)
    digest = digest_of([model, list(map(sorted, lists)), extras, *filter(None, [others])])
    name, contrast = split_name(options.contrast or "")
    return as_label(f"{measure} {name or contrast}")[:48] + digest[:6]


def _departures(analysis: str, options: Options, excluded: Iterable[str]) -> dict[str, Any]:
    """Options at their defaults stay out, so that adding one to the app renames no stored model."""
    names = [name for name, option in OPTIONS.items() if option.names_model]
    names += option_names(f"group level, {analysis}")
    others = {n: getattr(options, n) for n in names if getattr(options, n) != DEFAULTS[n]}
    others |= {"exclude": labels} if (labels := sorted(excluded)) else {}
    own = analysis_named(analysis)
    others = {name: str(v) if isinstance(v, Path) else v for name, v in others.items()}
    others |= {"regions": options.regions} if own.model.own_facts(options).get("Atlas") else {}
    query = own.model.choosing(read_filter(options.bids_filter_file, own.query))
    return others | ({"filter": dict(sorted(query.items()))} if query else {})


def question_of(
    analysis: str, measure: str, options: Options, excluded: Iterable[str]
) -> dict[str, Any]:
    """All that decides a model, by option, but for the data, --permutations and --seed."""
    names = ("formula", "contrast", *_UNORDERED[:3], *analysis_named(analysis).model.naming_options)
    asked = {"analysis": analysis, "measure": measure}
    asked |= {name: getattr(options, name) for name in names}
    return dict(json.loads(json.dumps(asked | _departures(analysis, options, excluded))))


def require_same_question(unit: Unit, question: Mapping[str, Any]) -> None:
    """Refuses if the unit holds the results of another question."""
    status, folder = unit.status(), unit.out_dir / "group" / unit.label
    has_results = "Survey" in status or visible_paths(folder, "*_peaks.tsv")
    if not has_results or (status and "Files" not in status):
        return
    if "Question" in status:
        earlier = status["Question"]
        # Norms are planned as a test, with a contrast that the user never gave.
        is_other_kind = bool(earlier.get("norms")) != bool(question.get("norms"))
        names = ["norms"] if is_other_kind else [*{**earlier, **question}]
        changes = list(_changes(earlier, question, names))
    elif status:
        earlier = _old_question(unit, status, question)
        changes = list(_changes(earlier, question, earlier))
        changes = changes or list(_other_choices(status, question))
    else:
        changes = ["its status, which says what it was asked, is missing or damaged"]
    if changes:
        raise InputError(
            f"{unit.label} already holds the results of another question: "
            f"{'; '.join(changes[:5])}. Give another --model-name, or replace it by --overwrite."
        )


def _changes(
    earlier: Mapping[str, Any], now: Mapping[str, Any], names: Iterable[str]
) -> Iterator[str]:
    for name in names:
        old, new = (asked.get(name, DEFAULTS.get(name)) for asked in (earlier, now))
        if _plain(name, old) == _plain(name, new):
            continue
        if name == "exclude":
            added, gone = sorted({*(new or ())} - {*(old or ())}), {*(old or ())} - {*(new or ())}
            yield from (f"{label} is now excluded" for label in added)
            yield from (f"{label} no longer is excluded" for label in sorted(gone))
        else:
            yield f"{name.replace('_', '-')} was {_shown(old)}, and is now {_shown(new)}"
        if name == "analysis":
            return


def _plain(name: str, value: Any) -> Any:
    """Without what makes no difference: spaces, and the order of terms and of lists."""
    if name in ("formula", "contrast"):
        text = re.sub(r"(`[^`]*`|\[[^]]*])|\s", lambda found: found[1] or "", value or "")
        return sorted(text.split("+")) if re.fullmatch(r"[\w+:*]+", text) else text
    return sorted(set(value or ())) if name in (*_UNORDERED, "exclude") else value


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return some_of(value) or "not given"
    return "not given" if value is None else repr(value)


def _old_question(unit: Unit, status: Status, question: Mapping[str, Any]) -> dict[str, Any]:
    """As much as a status without ``Question`` and its recipe tell."""
    asked = {name: status.get(key) for name, key in _IN_OLD_STATUSES.items() if key in status}
    asked |= {"regions": status.get("Atlas"), "keep_faulty": False}
    asked["change"] = (status.get("Change") or "").replace("dilatation", "relative") or None
    if "size" in question:
        asked["size"] = status.get("Size")
    with suppress(InputError):
        steps = read_json(recipe_file(unit))["Steps"]
        for step, names in _IN_OLD_RECIPES.items():
            given = steps.get(step, {}).get("Parameters", {})
            asked |= {name: given[key] for name, key in names.items() if key in given}
    return asked


def _other_choices(status: Status, question: Mapping[str, Any]) -> Iterator[str]:
    """Such a status does not say what narrowed its model, but it does say what that used."""
    labels = [label.partition("_") for label in status.get("Offered", ())]
    used = {
        "participant_label": {subject.removeprefix("sub-") for subject, _, _ in labels},
        "session_label": {session.removeprefix("ses-") for _, _, session in labels},
    }
    for name, earlier in used.items():
        if question[name] and labels and set(question[name]) != earlier:
            now = _shown(question[name])
            yield f"{name.replace('_', '-')} was {_shown(sorted(earlier))}, and is now {now}"
    if "predict" in status.get("Results", ()) and not question.get("predict"):
        yield "it has a prediction, and --predict is now not given"
