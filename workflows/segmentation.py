"""From raw scans to the labels and probabilities that the subcortical graph starts with."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from morphosphere.interfaces.engine.signature import MODEL_FOLDER
from morphosphere.interfaces.nodes.average_runs import average_runs
from morphosphere.interfaces.nodes.segment import segment
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.steps import Output
from morphosphere.workflows.subcortex import LabelUnion

SEGMENT = "segment"


class SegmentationSteps:
    """Adds the segmentation of one scan, or of the average of its runs, to a graph.

    Without a ``model`` it takes the built-in one, and stops at a scan which that cannot label.
    """

    def __init__(
        self,
        graph: Graph,
        images: Path | Sequence[Path],
        model: Path | None = None,
        *,
        both_sides: bool = False,
    ) -> None:
        runs = [images] if isinstance(images, Path) else list(images)
        self.average = graph.add("average", average_runs, images=runs) if runs[1:] else None
        self.segment = graph.add(
            SEGMENT,
            segment,
            image=self.average["average"] if self.average else runs[0],
            model=model and MODEL_FOLDER.first(model),
            both_sides=both_sides,
            strict=model is None,
        )
        self.probabilities = self.segment["probabilities"]

    @property
    def statistics(self) -> dict[str, Output]:
        """Of the built-in model: the arguments of ``global_values``."""
        found = self.segment
        return {
            "model_volumes": found["volumes"],
            "intracranial": found["intracranial_mm3"],
            "skull_stripped": found["skull_stripped"],
        }

    def structures(self, numbers: Mapping[str, Sequence[int]]) -> dict[str, LabelUnion]:
        """Unions of the model's labels, by name, as ``SubcortexSteps`` takes them."""
        found = self.segment
        return {name: (found["labels"], union, found["lookup"]) for name, union in numbers.items()}
