"""The spherical U-Net of Zhao et al. (2019), and the networks that it is compared with."""

import torch
from torch import Tensor, nn

from morphosphere.core.errors import InputError
from morphosphere.parcellation import layers
from morphosphere.parcellation.architectures import ARCHITECTURES, Architecture, Pooling
from morphosphere.parcellation.normalisation import normalised_and_rectified


class Block(nn.Module):
    """A filter, normalisation of each channel over the sphere, and a leaky rectifier.

    That is batch normalisation with one hemisphere a batch, kept the same after training.
    """

    def __init__(self, kind: type[layers.Filter], level: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.filter = kind(level, inputs, outputs, bias=False)
        self.scale = nn.Parameter(torch.ones(outputs))
        self.shift = nn.Parameter(torch.zeros(outputs))

    def forward(self, values: Tensor) -> Tensor:
        """From (vertices, inputs) to (vertices, outputs) on the same icosphere."""
        return normalised_and_rectified(self.filter(values), self.scale, self.shift)


class SphericalNetwork(nn.Module):
    """From values (vertices, inputs) on the icosphere of a level to (vertices, outputs).

    ``name`` is a key of ``ARCHITECTURES``. Only the U-Nets have skip connections.
    """

    def __init__(
        self, name: str, level: int, inputs: int, outputs: int, pooling: Pooling = "mean"
    ) -> None:
        super().__init__()
        design = _design(name, level)
        self.upsampling, widths = design.upsampling, design.channels
        levels = [level - depth if self.upsampling else level for depth in range(len(widths))]
        self.encoder = nn.ModuleList(
            _stage(design, at, level, before, width)
            for at, before, width in zip(levels, (inputs, *widths), widths, strict=False)
        )
        self.pools, self.rises, self.decoder = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        by_maximum = pooling == "max" or self.upsampling == "index"
        lower_widths = widths[1:] if self.upsampling else ()
        for at, width, below in zip(levels, widths, lower_widths, strict=False):
            self.pools.append(layers.MaxPooling(at) if by_maximum else layers.MeanPooling(at))
            self.rises.append(_rise(design, at, below, width))
            joined = width if self.upsampling == "index" else below
            self.decoder.append(_stage(design, at, level, joined, width))
        self.head = layers.VertexLinear(level, widths[0], outputs)

    def forward(self, values: Tensor) -> Tensor:
        """Raw outputs for one hemisphere, before any softmax."""
        passed = []
        for depth, stage in enumerate(self.encoder):
            values = stage(values)
            if depth < len(self.pools):
                pooled = self.pools[depth](values)
                pooled, sources = pooled if isinstance(pooled, tuple) else (pooled, None)
                passed.append((values, sources))
                values = pooled
        for depth in reversed(range(len(passed))):
            values = self.decoder[depth](self._risen(self.rises[depth], values, *passed.pop()))
        result: Tensor = self.head(values)
        return result

    def _risen(self, rise: nn.Module, values: Tensor, skipped: Tensor, sources: Tensor) -> Tensor:
        if self.upsampling == "transposed":
            return torch.cat([rise(values), skipped], 1)
        risen: Tensor = rise(values, sources) if self.upsampling == "index" else rise(values)
        return risen


class _NarrowingUnpooling(nn.Module):
    """Index upsampling needs as many channels as were pooled."""

    def __init__(self, level: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.narrow = layers.VertexLinear(level - 1, inputs, outputs)
        self.unpool = layers.IndexUpsampling(level)

    def forward(self, values: Tensor, sources: Tensor) -> Tensor:
        result: Tensor = self.unpool(self.narrow(values), sources)
        return result


def _design(name: str, level: int) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(f"network must be one of {', '.join(ARCHITECTURES)}, not {name!r}.")
    design = ARCHITECTURES[name]
    if design.upsampling and level < (poolings := len(design.channels) - 1):
        raise InputError(
            f"the {name} network pools {poolings} times, so it needs an icosphere of level "
            f"{poolings} or more, not {level}."
        )
    return design


def _stage(design: Architecture, level: int, finest: int, inputs: int, outputs: int) -> nn.Module:
    first: type[layers.Filter] = layers.RingConvolution
    second = first
    if design.filter == "patch":
        first = second = layers.PatchConvolution
    if design.filter == "deformable" and level < finest:
        second = layers.DeformableConvolution
    return nn.Sequential(
        Block(first, level, inputs, outputs), Block(second, level, outputs, outputs)
    )


def _rise(design: Architecture, level: int, inputs: int, outputs: int) -> nn.Module:
    if design.upsampling == "transposed":
        return layers.TransposedConvolution(level, inputs, outputs)
    if design.upsampling == "index":
        return _NarrowingUnpooling(level, inputs, outputs)
    return layers.InterpolatingUpsampling(level)
