"""What every kind of source folder reports about one scan."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from morphosphere.pipelines.registry import label_ending
from morphosphere.stats.people import Visit


@dataclass
class Candidate:
    """One version of one scan's inputs. ``problems`` stop it; ``notes`` are only told.

    An analysis adds the files that it needs in a subclass. ``deciding_options`` change the scan's
    results, although they are not that analysis's own.
    """

    deciding_options: ClassVar[tuple[str, ...]] = ()

    scan: Visit
    root: Path
    origin: Path
    entities: dict[str, str]
    stream: str = "cross-sectional"
    program: str = ""
    analysis: str = ""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        """What this analysis of the scan is published and reported as."""
        return self.scan.label + label_ending(self.analysis)

    def files(self) -> list[Path]:
        """Its inputs, as far as their names alone tell."""
        return [self.origin]

    def deciding_files(self) -> list[Path]:
        """Those whose content decides which steps there are, even if no step then reads them."""
        return []

    def deep_problems(self) -> list[str]:
        """What only its files' whole content shows, which is read when the scan's turn comes."""
        return []

    def plan_notes(self) -> list[str]:
        """What the plan says of it."""
        return self.notes

    def described(self) -> str:
        """Its inputs, for a dry run."""
        return f"from {self.origin}"
