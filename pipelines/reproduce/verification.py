"""The command ``verify``. Every file is read, whatever its size and time."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from morphosphere.core.errors import some_of
from morphosphere.pipelines.options.arguments import Parser, full_path
from morphosphere.pipelines.run.claims import read_claims
from morphosphere.pipelines.store.audit import Audit, Finding, unfinished
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.locations import located
from morphosphere.pipelines.store.status import has_ended_badly


def command(parser: Parser, words: list[str]) -> int:
    """Returns 1 if anything is not as recorded."""
    add_location_arguments(parser)
    asked = parser.parse_args(words)
    audit = Audit(located(asked.out_dir, asked.bids_dir, asked.moved))
    found = (*audit.unit_faults(), *_awaited(audit, asked.out_dir), *audit.unrecorded())
    faults = list(dict.fromkeys(found))
    for kind, what in faults:
        print(f"{kind}: {what}")
    if failed := [label for label, status in audit.statuses.items() if status.get("Error")]:
        print(f"No current results for {some_of(failed)}. `morphosphere status` says why.")
    if audit.dropped:
        print(f"{len(audit.dropped)} sources were dropped; their git-annex keys are as recorded.")
    counts = ", ".join(f"{n} {kind}" for kind, n in Counter(f.kind for f in faults).items())
    print(
        f"Checked {audit.file_count} derivative files and {len(audit.sources)} sources of "
        f"{len(audit.statuses)} scans and models: {counts or 'all are as recorded'}."
    )
    return int(bool(faults))


def add_location_arguments(parser: Parser) -> None:
    """The output folder, and where its inputs have moved."""
    parser.add_argument("out_dir", type=full_path, metavar="OUT_DIR", help="The app's outputs.")
    parser.add_argument(
        "--bids-dir", type=full_path, metavar="DIR", help="Where the dataset is, if it has moved."
    )
    parser.add_argument(
        "--moved",
        type=full_path,
        nargs=2,
        action="append",
        default=[],
        metavar=("OLD", "NEW"),
        help="Another folder of inputs that has moved. May be repeated.",
    )


def _awaited(audit: Audit, out_dir: Path) -> Iterator[Finding]:
    """A scan whose job was cancelled before it began has a claim, and nothing else."""
    for label in sorted({*read_claims(out_dir, "run"), *read_claims(out_dir, "job")}):
        if Unit(out_dir, label).is_scan and not has_ended_badly(audit.statuses.get(label, {})):
            yield unfinished(label)
