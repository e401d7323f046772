"""What a training run can be told."""

import math
from dataclasses import dataclass

from morphosphere.core.errors import InputError
from morphosphere.parcellation.architectures import Network, Pooling

HELD_OUT = 0.1
_HEMISPHERES_SHOWN = 6000
_EPOCHS = (20, 200)


@dataclass(frozen=True)
class Settings:
    """``rotation`` and ``warp`` are the root mean square angles of the augmentation, in degrees.

    ``bend`` is that of each coordinate's move, as a share of the hemisphere's radius. ``mixing``
    is the share of lessons that are patchworks of two hemispheres.

    ``members`` networks are trained, and their answers averaged. Training stops once
    ``patience`` epochs, or else half of all, have not improved the validation score.
    """

    network: Network = "reduced"
    pooling: Pooling = "mean"
    members: int = 4
    epochs: int | None = None
    patience: int | None = None
    batch: int = 2
    learning_rate: float = 0.005
    rotation: float = 3.0
    warp: float = 3.0
    bend: float = 0.03
    mixing: float = 0.7
    seed: int = 0
    device: str = "cpu"

    def __post_init__(self) -> None:
        ranges = {
            "members": (1, 32),
            "epochs": (1, 100_000),
            "patience": (1, 100_000),
            "batch": (1, 256),
            "learning_rate": (1e-8, 1),
            "rotation": (0, 180),
            "warp": (0, 10),
            "bend": (0, 0.2),
            "mixing": (0, 1),
            "seed": (0, 2**32),
        }
        for name, (least, most) in ranges.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise InputError(f"{name} must be from {least} to {most}, not {value}.")

    def epochs_for(self, examples: int) -> int:
        """As set, or else enough to show 6,000 hemispheres, within 20 to 200."""
        fewest, most = _EPOCHS
        return self.epochs or min(max(math.ceil(_HEMISPHERES_SHOWN / examples), fewest), most)
