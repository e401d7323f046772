"""Check a hemisphere's files before anything is computed from them."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.io import surfaces
from morphosphere.io.files import require_content
from morphosphere.workflows.cortex import Hemisphere


def quick_problems(inputs: Hemisphere) -> list[str]:
    """From headers and sizes alone, so that it can run on every subject before the first starts."""
    counts: dict[Path, int | None] = {}

    def count(path: Path) -> None:
        counts[path] = surfaces.vertex_count(path, inputs.hemi)

    arrays = (inputs.white, inputs.pial, inputs.registered_sphere, inputs.thickness, inputs.sulc)
    checks = [partial(count, path) for path in arrays if path]
    checks += [partial(require_content, path) for path in inputs.atlases.values()]
    if inputs.cortex:
        checks.append(partial(require_content, inputs.cortex, text=True))
    problems = list(_complaints(checks))
    if expected := counts.get(inputs.white):
        problems += [
            f"{path} has {found} vertices, but {inputs.white.name} has {expected}. "
            "They come from different reconstructions."
            for path, found in counts.items()
            if found not in (None, expected)
        ]
    return problems


def deep_problems(inputs: Hemisphere) -> list[str]:
    """From the full content: topology, vertex order and lengths."""
    try:
        white = surfaces.read_surface(inputs.white)
    except InputError as error:
        return [str(error)]

    size = white.n_vertices
    readers: list[tuple[Path | None, Callable[[Path], object]]] = [
        (inputs.pial, partial(surfaces.read_partner, first_path=inputs.white, first=white)),
        (inputs.registered_sphere, partial(surfaces.read_sphere, of=white)),
        (inputs.thickness, partial(surfaces.read_single_map, n_vertices=size)),
        (inputs.sulc, partial(surfaces.read_single_map, n_vertices=size)),
        (inputs.cortex, partial(surfaces.read_mask, n_vertices=size)),
        *(
            (path, partial(surfaces.read_labels, n_vertices=size))
            for path in inputs.atlases.values()
        ),
    ]
    return list(_complaints([partial(read, path) for path, read in readers if path]))


def _complaints(checks: list[partial[object]] | list[partial[None]]) -> Iterator[str]:
    for check in checks:
        try:
            check()
        except InputError as error:
            yield str(error)
