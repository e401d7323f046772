"""The networks that can be asked for by name. This module loads without torch."""

from typing import Literal, NamedTuple

Pooling = Literal["mean", "max"]
Network = Literal[
    "reduced", "full", "deformable", "patch", "segnet-index", "segnet-interpolation", "no-pooling"
]


class Architecture(NamedTuple):
    """``channels`` are those of each stage. With no ``upsampling`` there is no pooling either."""

    channels: tuple[int, ...]
    filter: Literal["ring", "patch", "deformable"] = "ring"
    upsampling: Literal["transposed", "interpolation", "index"] | None = "transposed"


_REDUCED = (16, 32, 64, 128)
ARCHITECTURES = {
    "full": Architecture((32, 64, 128, 256, 512)),
    "reduced": Architecture(_REDUCED),
    "patch": Architecture(_REDUCED, "patch"),
    "deformable": Architecture(_REDUCED, "deformable"),
    "segnet-index": Architecture(_REDUCED, upsampling="index"),
    "segnet-interpolation": Architecture(_REDUCED, upsampling="interpolation"),
    "no-pooling": Architecture((32,) * 7, upsampling=None),
}
