"""The participant level's maps that one model may use."""

from dataclasses import dataclass, field

from morphosphere.core.errors import some_of
from morphosphere.pipelines.analyses.quality import Quality
from morphosphere.pipelines.bids.names import first_named
from morphosphere.pipelines.store.status import MapEntry, Status
from morphosphere.stats.people import Visit


@dataclass(frozen=True)
class Cohort:
    """The statuses of usable scans, and why the others are left out.

    ``parts`` are the hemispheres or structures that all of them have. ``excluded`` has the
    reasons that --exclude gave. Among those left out, ``lacking`` have no result, and ``awaited``
    may yet get one. ``faults`` has the codes of what is known to be wrong with a scan, whether
    it was left out or kept. ``unfit`` has the ``origin_digest`` of those that have results, but
    none that the model can use.
    """

    analysis: str
    measure: str
    parts: list[str]
    scans: dict[Visit, Status]
    left_out: dict[str, str]
    rare_parts: list[str]
    excluded: dict[str, str]
    lacking: list[str] = field(default_factory=list)
    awaited: list[Visit] = field(default_factory=list)
    faults: dict[str, list[str]] = field(default_factory=dict)
    unfit: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def entry(self, scan: Visit, part: str) -> MapEntry:
        """The file of a scan's part that holds this measure."""
        return self.scans[scan]["Maps"][part][self.measure]

    def file(self, scan: Visit, ending: str, **entities: str) -> str | None:
        """Another of a scan's outputs, by the end of its name and some of its entities."""
        return first_named(self.scans[scan]["Files"], ending, **entities)

    def warnings(self, quality: Quality) -> list[str]:
        """Each reason to look at a scan, with the scans that it concerns."""
        rare = [
            f"{some_of(self.rare_parts)}: most scans lack it or have it wrong, so it is not tested."
        ]
        concerned: dict[str, list[str]] = {}
        for scan, status in self.scans.items():
            for warning in quality.warnings_of(status):
                concerned.setdefault(warning, []).append(scan.label)
        own = [f"{some_of(labels, 30)}: {warning}" for warning, labels in concerned.items()]
        return [*self.notes, *(rare if self.rare_parts else []), *own]
