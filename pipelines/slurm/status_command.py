"""The command ``status``: who is done, waiting, running or failed, and why."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.pipelines.bids.folders import is_ours
from morphosphere.pipelines.options.arguments import Parser, full_path
from morphosphere.pipelines.slurm.standing import STATES, State, Survey
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.locations import located

_VERSION = 1
_MOST_LINES = 12


def command(parser: Parser, words: list[str]) -> int:
    """Returns 1 if any scan or model has failed."""
    parser.epilog = (
        "Exit status: 1 if anything failed, else 0. `verify` checks the files themselves."
    )
    add = parser.add_argument
    add("out_dir", type=full_path, metavar="OUT_DIR")
    add(
        "--participant-label",
        nargs="+",
        action="extend",
        default=[],
        metavar="ID",
        help="Only these subjects.",
    )
    add("--all", action="store_true", help="A line for every scan and model.")
    add("--json", action="store_true", help="Everything, as JSON.")
    asked = parser.parse_args(words)
    out_dir = asked.out_dir
    if not is_ours(out_dir):
        raise InputError(f"{out_dir} is no output folder of morphosphere, or no run has begun it.")
    subjects = [label.removeprefix("sub-") for label in asked.participant_label]
    survey = Survey(out_dir, subjects)
    begun = {Unit(out_dir, label).owner for label in survey.states}
    untouched = [
        f"sub-{s}" for s in sorted(subjects or _listed(out_dir)) if f"sub-{s}" not in begun
    ]
    if asked.json:
        print(json.dumps(_as_json(survey, untouched, out_dir), indent=1))
    else:
        _print_counts(survey.states, out_dir)
        (_print_each if asked.all or subjects else _print_groups)(survey.states)
        if untouched:
            names = some_of(untouched, len(untouched) if asked.all else 8)
            print(f"Not begun, or without inputs ({len(untouched)}): {names}")
        if survey.warning:
            print(survey.warning)
    return int(any(found.state == "failed" for found in survey.states.values()))


def _listed(out_dir: Path) -> set[str]:
    """The dataset's subjects, if it is within reach. A user's own array announces none."""
    from morphosphere.pipelines.analyses.discovery import listed_subjects

    with suppress(InputError, OSError):
        return listed_subjects(located(out_dir).path("bids:raw:"))
    return set()


def _level(unit: Unit) -> str:
    return unit.analysis if unit.is_scan else "group"


def _print_counts(states: Mapping[str, State], out_dir: Path) -> None:
    counts = Counter((_level(Unit(out_dir, label)), found.state) for label, found in states.items())
    print(" " * 10 + "".join(f"{state:>10}" for state in STATES))
    for level in sorted({level for level, _ in counts}, key=lambda name: (name == "group", name)):
        print(f"{level:<10}" + "".join(f"{counts[level, state]:>10}" for state in STATES))


def _print_each(states: Mapping[str, State]) -> None:
    for label, found in states.items():
        job = f" Job {found.job}{f', log {found.log}' if found.log else ''}" if found.job else ""
        print(f"{label}: {_told(found)}{job}")


def _print_groups(states: Mapping[str, State]) -> None:
    """Those with the same story share a line, commonest first."""
    for state in STATES[1:]:
        alike: dict[str, list[str]] = {}
        for label, found in states.items():
            if found.state == state:
                alike.setdefault(_told(found), []).append(label)
        ranked = sorted(alike.items(), key=lambda item: -len(item[1]))
        for told, labels in ranked[:_MOST_LINES]:
            print(f"{some_of(labels)}: {told}")
            if state == "failed" and (log := states[labels[0]].log):
                print(f"  Log of {labels[0]}: {log}")
        if rest := sum(len(labels) for _, labels in ranked[_MOST_LINES:]):
            print(f"{rest} more {state}, for other reasons; --all lists them.")


def _told(found: State) -> str:
    if found.state == "failed":
        return f"failed ({found.cause}): {found.detail}"
    return found.state + (f" ({found.detail.rstrip('.')})." if found.detail else ".")


def _as_json(survey: Survey, untouched: Sequence[str], out_dir: Path) -> dict[str, Any]:
    items = []
    for label, found in survey.states.items():
        unit = Unit(out_dir, label)
        scan = unit.scan if unit.is_scan else None
        items.append(
            {
                "Label": label,
                "Subject": scan and scan.person,
                "Session": (scan and scan.session) or None,
                "Analysis": _level(unit),
                **{key.title(): value and str(value) for key, value in found._asdict().items()},
            }
        )
    counts = Counter(found.state for found in survey.states.values())
    return {
        "FormatVersion": _VERSION,
        "Counts": {state: counts[state] for state in STATES},
        "Items": items,
        "NotBegun": list(untouched),
        "Warning": survey.warning or None,
    }
