"""The learned intensity term: small neural networks that classify a voxel from its features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.threads import in_blocks
from morphosphere.segmentation.features import Features
from morphosphere.segmentation.simplex import softmax


class Network(NamedTuple):
    """Layers with ReLU between them, and softmax after the last."""

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]

    def probabilities(self, features: Floats) -> Floats:
        """Of each region (n, R), for rows (n, features)."""
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            features = features @ weights
            features += biases
            np.maximum(features, 0, out=features)
        return softmax(features @ self.weights[-1] + self.biases[-1])


Stages = tuple[tuple[Network, ...], ...]


def classify(stages: Stages, features: Features) -> Floats:
    """Probabilities (n, R). Each stage averages its networks, and the next one sees the result."""
    found = mean_probabilities(stages[0], features)
    for networks in stages[1:]:
        found = mean_probabilities(networks, features.with_context(found))
    return found


def mean_probabilities(networks: Sequence[Network], features: Features) -> Floats:
    """Each region's probability (voxels, R), averaged over the networks."""
    found = np.empty((len(features.voxels), len(networks[0].biases[-1])), np.float32)

    def block(start: int, stop: int) -> None:
        rows = features.of(slice(start, stop)).joined()
        found[start:stop] = np.mean([network.probabilities(rows) for network in networks], axis=0)

    in_blocks(block, len(found), block=2048)
    return found
