"""The command ``verify``. Every file is read, whatever its size and time."""

from collections import Counter

from morphosphere.core.errors import some_of
from morphosphere.pipelines.options.arguments import Parser
from morphosphere.pipelines.reproduce.audit import Audit
from morphosphere.pipelines.store.locations import add_location_arguments, locations_of


def command(parser: Parser, words: list[str]) -> int:
    add_location_arguments(parser)
    audit = Audit(locations_of(parser.parse_args(words)))
    faults = list(dict.fromkeys(audit.faults()))
    for kind, what in faults:
        print(f"{kind}: {what}")
    if failed := [label for label, status in audit.statuses.items() if status.get("Error")]:
        print(f"No current results for {some_of(failed)}. `morphosphere status` says why.")
    if audit.dropped:
        print(f"{len(audit.dropped)} sources were dropped; their git-annex keys are as recorded.")
    counts = ", ".join(f"{n} {kind}" for kind, n in Counter(f.kind for f in faults).items())
    print(
        f"Checked {len(audit.owners)} derivative files and {len(audit.sources)} sources of "
        f"{len(audit.statuses)} scans and models: {counts or 'all are as recorded'}."
    )
    return int(bool(faults))
