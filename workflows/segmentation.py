"""From a raw scan to the label map that the subcortical graph starts with."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from morphosphere.interfaces.engine.signature import MODEL_FOLDER
from morphosphere.interfaces.nodes.segment import segment
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.subcortex import LabelUnion

SEGMENT = "segment"


class SegmentationSteps:
    """Adds one scan's segmentation to a graph."""

    def __init__(self, graph: Graph, image: Path, model: Path, *, both_sides: bool = False) -> None:
        self.segment = graph.add(
            SEGMENT, segment, image=image, model=MODEL_FOLDER.first(model), both_sides=both_sides
        )

    def structures(self, numbers: Mapping[str, Sequence[int]]) -> dict[str, LabelUnion]:
        """Unions of the model's labels, by name, as ``SubcortexSteps`` takes them."""
        return {name: (self.segment["labels"], union, None) for name, union in numbers.items()}
