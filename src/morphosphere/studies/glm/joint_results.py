"""Write a model's maps and tables of p again, corrected over a family of models."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.io.files import reading
from morphosphere.io.gifti import write_map
from morphosphere.io.images import is_volume, read_image, write_image
from morphosphere.io.surfaces import hemisphere, read_map, vertex_order
from morphosphere.io.tables import read_table, write_table
from morphosphere.stats.joint import Family, joint_p
from morphosphere.studies.glm.resamples import read_family, stored_p

_COLUMN = "p_corrected"


class Written(NamedTuple):
    """A file, with its p-values before and after, in one row."""

    path: Path
    alone: Floats
    joint: Floats


@dataclass(frozen=True, eq=False)
class JointFamily:
    """The resamples of several models. The first model is the one to correct."""

    members: list[Family]

    @classmethod
    def read(cls, own: Path, others: Sequence[Path]) -> Self:
        """From each model's resamples.json."""
        paths, members = [own, *others], []
        if not others or len({path.resolve() for path in paths}) < len(paths):
            raise InputError("--others needs each other model of the family, once.")
        for path in paths:
            with reading(path, "a model's resamples.json", text=True):
                members.append(read_family(path, np.empty(0)))
        return cls(members)

    @property
    def resampled_alike(self) -> int:
        """How many models, the first included, share the first one's resamples."""
        own, *others = self.members
        alike = [m for m in others if m.draws == own.draws and m.null_p is not None]
        return 1 if own.null_p is None else 1 + len(alike)

    def correct_map(self, path: Path, stem: Path) -> Written:
        """Writes an image or a GIFTI map, as the input is."""
        image = read_image(path) if is_volume(path) else None
        alone = read_map(path) if image is None else image.values
        joint = stored_p(self._corrected(alone, path))
        if image is None:
            side, order = hemisphere(path), vertex_order(path)
            written = write_map(stem.with_suffix(".func.gii"), joint, side, "p value", order=order)
        else:
            written = write_image(stem.with_suffix(".nii.gz"), Volume(joint, image.affine))
        return Written(written, alone.ravel(), joint.ravel())

    def correct_table(self, path: Path, target: Path) -> Written:
        """Adds the column p_joint. A row that was not tested has no value there."""
        with reading(path, "a table of glm", text=True):
            columns = read_table(path, _COLUMN).columns
            alone = np.array([float(cell or 1) for cell in columns[_COLUMN]])
        joint = self._corrected(alone, path)
        added = [cell and float(p) for cell, p in zip(columns[_COLUMN], joint, strict=True)]
        cells = columns | {"p_joint": added}
        return Written(
            write_table(target, list(cells), zip(*cells.values(), strict=True)), alone, joint
        )

    def _corrected(self, p: Floats, source: Path) -> Floats:
        if not ((p > 0) & (p <= 1) | (p == 0) & (self.members[0].null_p is None)).all():
            raise InputError(
                f"{source} holds values from {p.min():.3g} to {p.max():.3g}, so they are not this "
                "model's corrected p. Give the map of its correction, such as p_fwe."
            )
        return joint_p([self.members[0]._replace(p=p), *self.members[1:]])[0]
