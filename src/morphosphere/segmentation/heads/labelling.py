"""Label one hemisphere: the network's evidence, and then each structure's shape prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.boxes import bounding_box
from morphosphere.segmentation.heads.layout import GREY, block_means
from morphosphere.segmentation.heads.network import run_network
from morphosphere.segmentation.heads.shapes import Refined, StructureShape

# Keeps the probabilities from being zero, or so small that arithmetic on them is slow.
_LEAST_LOGIT = -30
_FAINT, _USUAL, _NEARLY_ALWAYS = 0.01, 0.02, 0.8


class LabelledSide(NamedTuple):
    """``probabilities`` are (structures, x, y, z), and ``refined`` has the prior's details.

    ``blank_mm3`` is how much has no signal where a grey structure nearly always lies.
    """

    probabilities: Floats
    refined: list[Refined]
    blank_mm3: int


@dataclass(frozen=True, eq=False)
class HemisphereLabeller:
    """``atlas`` (x, y, z, classes) says how often each class lies where, at half resolution."""

    weights: Mapping[str, Floats]
    atlas: Floats
    shapes: Sequence[StructureShape]

    def evidence(self, image: Floats) -> Floats:
        """The network's probabilities (classes, x, y, z), for an image with white matter at 1."""
        logits = run_network(self.weights, network_input(image), hints_from(self.atlas))
        found = np.ascontiguousarray(np.moveaxis(logits, -1, 0))
        found -= found.max(axis=0)
        np.exp(np.maximum(found, _LEAST_LOGIT, out=found), out=found)
        found /= found.sum(axis=0)
        for index in range(1, len(found) - 1):
            found[0] += _take_strays(found[index], self.atlas[..., index] > _USUAL)
        return found

    def label(self, image: Floats) -> LabelledSide:
        """What a grey structure gains or loses by its prior, the other classes lose or gain."""
        found, pairs = self.evidence(image), list(zip(GREY, self.shapes, strict=False))
        refined = [shape.refined(found[index], image) for index, shape in pairs]
        others = found[[0, 1, -1]].sum(axis=0)
        for (index, _), one in zip(pairs, refined, strict=True):
            found[index] = 0
            found[index][one.box] = one.probabilities
        grey = found[GREY.start : GREY.stop].sum(axis=0)
        found[GREY.start : GREY.stop] /= np.maximum(grey, 1)
        found[1] *= np.maximum(1 - grey, 0) / np.maximum(others, 0.01)
        cores = self.atlas[..., GREY].sum(axis=-1) > _NEARLY_ALWAYS
        blank_mm3 = 8 * int((block_means(image)[cores] == 0).sum())
        return LabelledSide(np.minimum(found[1:-1], 1), refined, blank_mm3)


def _take_strays(probabilities: Floats, usual: Booleans) -> Floats:
    """Remove and return the islands that touch no place where the structure usually is."""
    strays = np.zeros_like(probabilities)
    box = bounding_box(probabilities >= min(_FAINT, probabilities.max()))
    islands, count = ndimage.label(probabilities[box] >= _FAINT)
    kept = np.zeros(count + 1, bool)
    kept[islands[usual[np.ix_(*(np.arange(s.start, s.stop) // 2 for s in box))]]] = kept[0] = True
    strays[box] = probabilities[box] * ~kept[islands]
    probabilities -= strays
    return strays


def hints_from(atlas: Floats) -> Floats:
    """What the network is told of where each class usually lies."""
    return np.sqrt(atlas[..., 1:], dtype=np.float32)


def network_input(image: Floats) -> Floats:
    """From an image whose white matter is 1."""
    return np.ascontiguousarray(2 * (np.clip(image, 0, 1.6) - 0.7), np.float32)
