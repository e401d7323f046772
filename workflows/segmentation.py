"""From a raw scan to the label map that the subcortical graph starts with."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from morphosphere.interfaces.nodes.segment import segment
from morphosphere.interfaces.signature import MODEL_FOLDER
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.subcortex import Structure

SEGMENT = "segment"


class SegmentationSteps:
    """Adds one scan's segmentation to a graph."""

    def __init__(self, graph: Graph, image: Path, model: Path) -> None:
        self.segment = graph.add(SEGMENT, segment, image=image, model=MODEL_FOLDER.first(model))

    def structures(self, numbers: Mapping[str, Sequence[int]]) -> dict[str, Structure]:
        """Unions of the model's labels, by name, as ``SubcortexSteps`` takes them."""
        labels: Any = self.segment["labels"]
        return {name: Structure(labels, union) for name, union in numbers.items()}
