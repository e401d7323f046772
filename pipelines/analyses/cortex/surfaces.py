"""What the cortical analysis takes from one scan."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from morphosphere.pipelines.analyses.cortex.checks import deep_problems
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.workflows.cortex import Hemisphere


@dataclass
class Surfaces(Candidate):
    """``white_surface`` says which kind of file stands for it.

    ``statistics`` are the files of its global values, as arguments of that node.
    """

    white_surface: str = "white"
    hemispheres: list[Hemisphere] = field(default_factory=list)
    statistics: dict[str, Any] = field(default_factory=dict)

    def files(self) -> list[Path]:
        """Its folder, and each hemisphere's files and atlases."""
        values = (v for h in self.hemispheres for v in (*vars(h).values(), *h.atlases.values()))
        return [self.origin, *(value for value in values if isinstance(value, Path))]

    def deep_problems(self) -> list[str]:
        """Of topology, vertex order, lengths and values."""
        return [problem for inputs in self.hemispheres for problem in deep_problems(inputs)]

    def described(self) -> str:
        """Its hemispheres, and their folder."""
        return ", ".join([*(inputs.hemi for inputs in self.hemispheres), f"from {self.origin}"])
