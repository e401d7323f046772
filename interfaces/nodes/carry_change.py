from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.geometry import ManifoldName, PointArray


class Carried(NamedTuple):
    """Arrays, with the people in the order of the input."""

    template: Path
    changes: Path
    changed: Path


def carry_change(
    before: PointArray,
    after: Annotated[Path, "The same people later, in the same order."],
    *,
    out_dir: Path,
    manifold: ManifoldName,
    template: Annotated[Path | None, "One point; the mean of BEFORE if omitted."] = None,
    rungs: Annotated[int, "Steps of the ladder."] = 8,
) -> Carried:
    """Carry each person's change to a template, by the pole ladder.

    changes.npy holds tangent vectors at the template, and changed.npy the template after each.
    """
    from morphosphere.core.arrays import Floats
    from morphosphere.core.errors import InputError
    from morphosphere.io import read_array, write_array
    from morphosphere.io.files import naming
    from morphosphere.manifolds import carry_change, frechet_mean
    from morphosphere.studies.points.sets import named_manifold, usable

    shape = read_array(before).shape
    with naming(before):
        space = named_manifold(manifold, shape[1:], 1.0)

    def read(path: Path, wanted: tuple[int, ...]) -> Floats:
        with naming(path):
            if (array := read_array(path)).shape != wanted:
                raise InputError(f"has shape {array.shape}, where {wanted} is needed.")
            return space.checked(array)

    first, last = read(before, shape), read(after, shape)
    target = read(template, shape[1:]) if template else usable(frechet_mean(space, first)).point
    changes = carry_change(space, first, last, target, rungs)
    return Carried(
        write_array(out_dir / "template.npy", target),
        write_array(out_dir / "changes.npy", changes),
        write_array(out_dir / "changed.npy", space.exp(target, changes)),
    )
