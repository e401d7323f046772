"""The built-in model's parts, and the plain arrays in which they are stored."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.segmentation.heads.finding import HeadFinder
from morphosphere.segmentation.heads.labelling import HemisphereLabeller
from morphosphere.segmentation.heads.layout import GREY
from morphosphere.segmentation.heads.shapes import StructureShape


@dataclass(frozen=True, eq=False)
class HeadModel:
    """``usual_volumes`` (3, structures) are the least, the median and the largest, in mm^3."""

    finder: HeadFinder
    labeller: HemisphereLabeller
    usual_volumes: Floats

    def arrays(self) -> dict[str, Any]:
        """By name. Large arrays are kept in 16 bits."""
        parts = {
            "finder": {
                field.name: getattr(self.finder, field.name) for field in fields(HeadFinder)
            },
            "finder-network": self.finder.weights,
            "labeller-network": self.labeller.weights,
            "model": {"atlas": self.labeller.atlas, "usual_volumes": self.usual_volumes},
            **{
                f"shape{k}": vars(shape)
                for k, shape in zip(GREY, self.labeller.shapes, strict=True)
            },
        }
        return {
            f"{part}:{name}": _packed(np.asarray(values))
            for part, own in parts.items()
            for name, values in own.items()
            if name != "weights"
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "HeadModel":
        """The inverse of ``arrays``."""
        parts: dict[str, dict[str, Any]] = {}
        for key, values in arrays.items():
            part, _, name = key.partition(":")
            unpacked = values.astype(np.float32) if values.dtype == np.float16 else values
            parts.setdefault(part, {})[name] = unpacked
        shapes = [StructureShape(**parts[f"shape{k}"]) for k in GREY]
        return cls(
            HeadFinder(parts["finder-network"], **parts["finder"]),
            HemisphereLabeller(parts["labeller-network"], parts["model"]["atlas"], shapes),
            parts["model"]["usual_volumes"],
        )


def _packed(values: Any) -> Any:
    return values.astype(np.float16) if values.dtype.kind == "f" and values.size > 1000 else values
