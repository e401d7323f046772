"""What every kind of source folder reports about one scan."""

from dataclasses import dataclass, field
from pathlib import Path

from morphosphere.pipelines.names import Scan
from morphosphere.workflows.cortex import Hemisphere

SIDES = {"L": "left", "R": "right"}


@dataclass
class Candidate:
    """One reconstruction of one scan. ``problems`` stop it; ``notes`` are only told."""

    scan: Scan
    root: Path
    origin: Path
    entities: dict[str, str]
    stream: str = "cross-sectional"
    program: str = ""
    white_surface: str = "white"
    hemispheres: list[Hemisphere] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
