"""A trained network as plain arrays, and the same ready to run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.parcellation.architectures import Pooling
from morphosphere.parcellation.layers import VertexLinear
from morphosphere.parcellation.networks import Block, SphericalNetwork

# In standard deviations: one stray vertex must not swamp a channel's normalisation.
_FEATURE_LIMIT = 6.0
# Added to each class's frequency, so that evidence can put it where training never saw it.
_LEAST_PRIOR = 0.003
_STEM_CHANNELS = 32
_WEIGHTS = "weights."


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    """``means`` and ``deviations`` normalise the features.

    ``prior`` (vertices, outputs) is the training cohort's atlas: each class's frequency, or the
    mean target. The network sees it, and learns what to add to it. For regression, targets are
    in units of ``target_deviation`` from ``target_mean``.
    """

    name: str
    pooling: Pooling
    members: int
    level: int
    classifies: bool
    means: Floats
    deviations: Floats
    prior: Floats
    target_mean: float
    target_deviation: float
    weights: Mapping[str, Floats]

    def arrays(self) -> dict[str, Any]:
        """Every field by name, with the weights flattened into the same mapping."""
        own = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "weights"}
        return own | prefixed(_WEIGHTS, self.weights)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "TrainedNetwork":
        """The inverse of ``arrays``, for values that were stored as arrays."""
        own = {f.name: arrays[f.name] for f in fields(cls) if f.name != "weights"}
        plain = {name: value if value.ndim else value.item() for name, value in own.items()}
        return cls(**plain, weights=under(_WEIGHTS, arrays))


class MemberNetwork(nn.Module):
    """One network. Its normalisation hides a hemisphere's own level, which a shortcut restores."""

    def __init__(self, trained: TrainedNetwork) -> None:
        super().__init__()
        level, inputs, outputs = trained.level, len(trained.means), trained.prior.shape[1]
        self.stem = Block(VertexLinear, level, inputs + outputs, _STEM_CHANNELS)
        self.network = SphericalNetwork(
            trained.name, level, _STEM_CHANNELS, outputs, trained.pooling
        )
        self.shortcut = VertexLinear(level, inputs, outputs, bias=False)
        for layer in (self.network.head, self.shortcut):
            nn.init.zeros_(layer.weight)

    def forward(self, inputs: Tensor, hint: Tensor) -> Tensor:
        """What to add to the prior (vertices, outputs), which the network sees as ``hint``."""
        seen = self.stem(torch.cat([inputs, hint], 1))
        change: Tensor = self.network(seen) + self.shortcut(inputs)
        return change


class Predictor(nn.Module):
    """From raw features (vertices, channels) to probabilities, or to standardised values."""

    def __init__(self, trained: TrainedNetwork, device: str = "cpu", seed: int = 0) -> None:
        super().__init__()
        self._trained = trained
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            self.members = nn.ModuleList(MemberNetwork(trained) for _ in range(trained.members))
        if trained.weights:
            load_weights(self, trained.weights)
        self.to(usable_device(device))
        prior = torch.tensor(trained.prior, dtype=torch.float32, device=device)
        self._hint = 2 * prior.sqrt() if trained.classifies else prior
        self._start = (prior + _LEAST_PRIOR).log() if trained.classifies else prior

    def forward(self, features: Floats, members: Sequence[nn.Module] = ()) -> Tensor:
        """The mean answer of some members, or else of all."""
        scaled = (features - self._trained.means) / self._trained.deviations
        inputs = torch.as_tensor(scaled).to(self._hint).clamp(-_FEATURE_LIMIT, _FEATURE_LIMIT)
        answers: list[Tensor] = [
            self._start + one(inputs, self._hint) for one in members or self.members
        ]
        first, *others = (one.softmax(1) if self._trained.classifies else one for one in answers)
        return sum(others, first) / len(answers) if others else first


def weights_of(network: nn.Module) -> dict[str, Floats]:
    """A copy of the network's state as arrays, by name."""
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, Floats]) -> None:
    """Refuses weights that are missing, extra, of another shape or not finite."""
    shapes = {name: tuple(value.shape) for name, value in network.state_dict().items()}
    given = {name: value.shape for name, value in weights.items() if np.isfinite(value).all()}
    if wrong := sorted({name for name, _ in shapes.items() ^ given.items()}):
        raise InputError(
            f"the model is damaged: its weights {wrong[0]} do not fit its network. Train again."
        )
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def prefixed(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The same arrays with a prefix on each name, so that several sets can share a file."""
    return {prefix + name: value for name, value in arrays.items()}


def under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The arrays whose names have this prefix, without it."""
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def usable_device(device: str) -> str:
    """The device's name, after refusing cuda where torch finds no GPU."""
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "device is cuda, but torch finds no GPU. Use cpu, or a CUDA build of torch."
        )
    return device


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """torch's sums depend on its threads. Whole hemispheres are shared among ours instead."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
