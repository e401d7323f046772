"""Remove the half-written files that a killed run left under hidden names.

They are listed first, and removed only if nobody holds their lock afterwards. A file of a live
run is then either still locked, or already under its final name.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from morphosphere.io.files import meant_name
from morphosphere.pipelines.store.locks import is_busy

_SHARED_FOLDERS = ("group", "qc", "logs")


def sweep_subject(out_dir: Path, subject: str, *, with_report: bool) -> None:
    """The report lies among everyone's, so a job array's task looks there only with reason."""
    owner = f"sub-{subject}"
    found = [*_partial(out_dir / owner), *_partial(out_dir / "prov" / owner)]
    if with_report:
        found += (path for path in _at_top(out_dir) if _owner(path) == owner)
    _remove(found, [out_dir / "prov" / owner])


def sweep_shared(out_dir: Path) -> None:
    """All but the subjects' own folders."""
    prov = out_dir / "prov"
    models = list(prov.glob("model-*"))
    folders = (*(out_dir / name for name in _SHARED_FOLDERS), *models)
    for path in [*_at_top(out_dir), *(path for folder in folders for path in _partial(folder))]:
        _remove([path], [prov / _owner(path), prov, *prov.glob("model-*")])


def _owner(path: Path) -> str:
    return (meant_name(path.name) or "").partition(".")[0].partition("_")[0]


def _at_top(out_dir: Path) -> list[Path]:
    return [out_dir / name for name in os.listdir(out_dir) if meant_name(name)]  # noqa: PTH208


def _partial(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names if meant_name(name))


def _remove(paths: list[Path], guarded_by: Iterable[Path]) -> None:
    if paths and not any(map(is_busy, guarded_by)):
        for path in paths:
            path.unlink(missing_ok=True)
