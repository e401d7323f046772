"""What an analysis can say of a scan's quality, from its status alone."""

from collections.abc import Callable, Collection, Iterable
from typing import Literal, NamedTuple

from morphosphere.pipelines.store.status import Status, is_complete
from morphosphere.stats.people import Visit


class Column(NamedTuple):
    """``name`` heads the TSV and ``title`` the page. ``bad`` is the side on which outliers lie."""

    name: str
    title: str
    decimals: int
    bad: Literal["low", "high", "either"] = "either"


# A scan may have several of one column, for its structures or series; the worst counts.
Reading = tuple[Column, float | None]


class Fault(NamedTuple):
    """Something that is known to be wrong with a scan; ``text`` follows the scan's label.

    It spoils only a model that uses one of ``parts``, which are structures, series' steps or an
    atlas. Without any, it spoils every model.
    """

    code: str
    text: str
    parts: tuple[str, ...] = ()

    def spoils(self, used: Collection[str]) -> bool:
        """Whether it matters to a model that uses these parts."""
        return not self.parts or any(part in used for part in self.parts)


Judge = Callable[[Iterable[tuple[Visit, Status]]], dict[Visit, list[Fault]]]


class Quality(NamedTuple):
    """Checks of finished scans: numbers to compare, reasons to look, and what is known to be wrong.

    ``faults`` is given a whole cohort, and returns the scans that have any. Being unusual is none.
    """

    readings: Callable[[Status], Iterable[Reading]]
    warnings: Callable[[Status], Iterable[str]]
    faults: Judge

    def warnings_of(self, status: Status) -> list[str]:
        """A scan without results has none."""
        return list(self.warnings(status)) if is_complete(status) else []


def one_by_one(faults: Callable[[Status], Iterable[Fault]]) -> Judge:
    """For faults that show in a scan without a look at the others."""
    return lambda statuses: {
        scan: own for scan, status in statuses if (own := list(faults(status)))
    }


def failure(status: Status) -> str | None:
    """Why a scan has no result, if it has none."""
    if is_complete(status):
        return None
    verb = "was withdrawn" if status.get("Status") == "withdrawn" else "failed"
    return f"{verb} at the participant level: {status.get('Error') or 'it did not finish.'}"
