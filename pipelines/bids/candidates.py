"""What every kind of source folder reports about one scan, and the plan made of those."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from morphosphere.core.errors import some_of
from morphosphere.pipelines.bids.names import Scan
from morphosphere.workflows.cortex import Hemisphere
from morphosphere.workflows.diffusion import Series
from morphosphere.workflows.subcortex import Structure

SIDES = {"L": "left", "R": "right"}
_INPUTS = {"cortex": "surfaces", "subcortex": "label maps", "odf": "diffusion scans"}


@dataclass
class Candidate:
    """One reconstruction of one scan. ``problems`` stop it; ``notes`` are only told.

    With a segmentation ``model``, ``origin`` is the raw image that it will label.
    """

    scan: Scan
    root: Path
    origin: Path
    entities: dict[str, str]
    stream: str = "cross-sectional"
    program: str = ""
    white_surface: str = "white"
    hemispheres: list[Hemisphere] = field(default_factory=list)
    label_maps: list[Path] = field(default_factory=list)
    model: Path | None = None
    structures: dict[str, Structure] = field(default_factory=dict)
    series: list[Series] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def analysis(self) -> str:
        if self.label_maps or self.model:
            return "subcortex"
        return "odf" if self.series else "cortex"

    @property
    def label(self) -> str:
        """What this analysis of the scan is published and reported as."""
        label = self.scan.label
        return label if self.analysis == "cortex" else f"{label}_desc-{self.analysis}"


@dataclass
class Plan:
    """One analysis's scans, those with problems included, and what was passed over and why."""

    analysis: str
    roots: list[Path]
    model: Path | None = None
    scans: list[Candidate] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)

    @cached_property
    def none_found(self) -> str:
        where = f" in {some_of(self.roots)}" if self.analysis == "odf" else ""
        return f"no {'T1w images' if self.model else _INPUTS[self.analysis]} were found{where}."
