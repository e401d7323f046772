"""The ``rerun`` command: repeat the scans, then the models, and report on every file."""

import sys
from collections import Counter
from pathlib import Path

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.files import read_json, write_json
from morphosphere.io.tables import write_table
from morphosphere.pipelines.options.arguments import Parser, full_path
from morphosphere.pipelines.reproduce.comparison import (
    CLOSE,
    DIFFERENT,
    IDENTICAL,
    NOT_REPEATED,
    VERDICTS,
    Verdict,
    compare_units,
    data_files,
)
from morphosphere.pipelines.reproduce.environments import environment_differences
from morphosphere.pipelines.reproduce.repeating import Repetition
from morphosphere.pipelines.reproduce.verification import add_location_arguments
from morphosphere.pipelines.store.audit import Audit
from morphosphere.pipelines.store.derivatives import Unit, check_apart, describe_dataset
from morphosphere.pipelines.store.locations import Locations, located
from morphosphere.pipelines.store.provenance.bep028 import recorded_sources
from morphosphere.pipelines.store.provenance.recipes import OWN_FILES, read_recipe, recipe_file
from morphosphere.pipelines.store.status import is_complete

_MOST_PRINTED = 40


def command(parser: Parser, words: list[str]) -> int:
    """Returns 1 if any file is different, or was not repeated."""
    add_location_arguments(parser)
    parser.add_argument("new_dir", type=full_path, metavar="NEW_DIR", help="A new folder to write.")
    parser.add_argument(
        "--participant-label",
        nargs="+",
        default=[],
        metavar="ID",
        help="Only these subjects, and the models that need no others.",
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        default=1e-4,
        metavar="X",
        help="As a share of an array's largest value. Default: 0.0001.",
    )
    parser.add_argument("--nprocs", type=int, metavar="N", help="Default: the CPUs available.")
    arguments = parser.parse_args(words)
    if not 0 <= arguments.tolerance < 1 or (arguments.nprocs is not None and arguments.nprocs < 1):
        parser.error("--tolerance must be from 0 to below 1, and --nprocs 1 or more")
    locations = located(arguments.out_dir, arguments.bids_dir, arguments.moved)
    audit, new_dir = Audit(locations), arguments.new_dir
    scans, models = _chosen(audit, arguments.participant_label)
    _require_repeatable(scans + models, audit)
    _claim(new_dir, locations, scans + models)
    failures = Repetition(audit, new_dir, arguments.nprocs).run(scans, models)
    return _report(scans + models, failures, new_dir, arguments.tolerance)


def _chosen(audit: Audit, labels: list[str]) -> tuple[list[Unit], list[Unit]]:
    """The scans and models that have results."""
    subjects = {label.removeprefix("sub-") for label in labels}
    if unknown := subjects - {unit.scan.person for unit in audit.scans}:
        raise InputError(f"the study has no subject {some_of(sorted(unknown))}.")
    scans = [unit for unit in audit.scans if not subjects or unit.scan.person in subjects]
    asked = scans if subjects else scans + audit.models
    if damaged := [unit.status_file for unit in asked if not audit.statuses[unit.label]]:
        raise InputError(
            f"{some_of(damaged, 3)} cannot be read. Restore it, or remove it to repeat the rest."
        )
    done = {label for label, status in audit.statuses.items() if is_complete(status)}
    if lacking := [unit.label for unit in asked if unit.label not in done]:
        print(f"No results to repeat for {some_of(lacking)}.")
    scans, models = ([u for u in units if u.label in done] for units in (scans, audit.models))
    if subjects:
        present = {unit.label for unit in scans}
        for model in models:  # Those that are made from others come last.
            if audit.units_behind(model, recorded_sources(model))[0] <= present:
                present.add(model.label)
        models = [model for model in models if model.label in present]
    if not scans:
        raise InputError("there is no complete scan to repeat.")
    return scans, models


def _require_repeatable(units: list[Unit], audit: Audit) -> None:
    """Refuse what would fail for everyone, before hours of work."""
    recipes = {u.label: recipe_file(u).relative_to(u.out_dir).as_posix() for u in units}
    if early := [label for label, name in recipes.items() if name not in audit.owners]:
        raise InputError(
            f"the provenance of {some_of(early, 3)} is from release 0.1, which did not record how "
            "its steps were connected. Run the study's own commands into a new folder."
        )
    sources = {uri for unit in units for uri in unit.status().get("SourceFiles", ())}
    if lost := set(filter(None, map(audit.locations.lost_folder, sources))):
        raise InputError(" ".join(sorted(lost)[:3]))


def _claim(new_dir: Path, locations: Locations, units: list[Unit]) -> None:
    """Take an empty folder, or that of an earlier rerun of this study, which then goes on."""
    out_dir, marker = locations.datasets[""].resolve(), new_dir / "logs" / "rerun.json"
    if new_dir.resolve().is_relative_to(out_dir):
        raise InputError(f"{new_dir} must lie outside {out_dir}, which is never written to.")
    original = {"Original": out_dir.as_uri()}
    if any(new_dir.glob("*")) and not (marker.is_file() and read_json(marker) == original):
        raise InputError(f"{new_dir} holds other files. Choose a new folder for the rerun.")
    if others := [old.label for old in units if _is_made_otherwise(old, Unit(new_dir, old.label))]:
        raise InputError(
            f"{new_dir} holds other results for {some_of(others)}, from other inputs or settings. "
            "Choose a new folder for the rerun."
        )
    links = {name: folder for name, folder in locations.datasets.items() if name}
    bids_dir = locations.path("bids:raw:")
    check_apart(links.values(), new_dir)
    write_json(marker, original)
    describe_dataset(new_dir, bids_dir, links)


def _is_made_otherwise(old: Unit, new: Unit) -> bool:
    """Either folder may have been worked in since the last rerun, or hold another study by now."""
    if not is_complete(new.status()):
        return False
    try:
        then, now = (read_recipe(unit)["Steps"] for unit in (old, new))
    except InputError:  # The rerun reports a damaged original, and mends its own files.
        return False
    # A later release may have added parameters.
    is_alike = then.keys() == now.keys() and all(
        step["Parameters"].items() <= now[name]["Parameters"].items() for name, step in then.items()
    )
    read = [
        {seen["SHA-256"] for uri, seen in files.items() if not uri.startswith(OWN_FILES)}
        for files in (old.status()["SourceFiles"], new.status()["SourceFiles"])
    ]
    return not is_alike or read[0] != read[1]


def _report(units: list[Unit], failures: dict[str, str], new_dir: Path, tolerance: float) -> int:
    pairs = [(unit, Unit(new_dir, unit.label)) for unit in units if unit.label not in failures]
    verdicts = [verdict for pair in pairs for verdict in compare_units(*pair, tolerance)]
    verdicts += [
        Verdict(name, NOT_REPEATED, detail=failures[unit.label])
        for unit in units
        if unit.label in failures
        for name in data_files(unit)
    ]
    verdicts.sort(key=lambda v: (-VERDICTS.index(v.result), v.file.endswith((".png", ".pdf"))))
    table = write_table(new_dir / "logs" / "rerun.tsv", Verdict._fields, verdicts)
    differences = environment_differences(pairs)
    write_table(
        table.with_name("rerun_environment.tsv"), ("what", "original", "rerun"), differences
    )
    for what, before, after in differences:
        print(f"Environment: {what}: {before}, now {after}")
    if pairs and not differences:
        print("The environment is as recorded.")
    for file, result, difference, detail in [
        verdict for verdict in verdicts if verdict.result in (DIFFERENT, CLOSE)
    ][:_MOST_PRINTED]:
        size = f"by {difference:.1e} in " if difference else ""
        print(f"{result}: {file}" + (f" ({size}{detail})" if detail else ""))
    counts = Counter(verdict.result for verdict in verdicts)
    print(f"{len(verdicts)} files: " + ", ".join(f"{counts[v]} {v}" for v in VERDICTS) + ".")
    print(f"Every file is listed in {table}", flush=True)
    for label, error in sorted(failures.items()):
        print(f"NOT REPEATED {label}: {error}", file=sys.stderr)
    return int(counts[IDENTICAL] + counts[CLOSE] < len(verdicts))
